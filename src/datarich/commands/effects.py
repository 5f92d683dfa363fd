"""`datarich effects`, which the pipeline's analyses run too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from datarich.commands import effects_answer, effects_checks, options
from datarich.commands.effects_report import report_files
from datarich.commands.labels import relabel, with_columns
from datarich.commands.output import Results, Track, labelled_csv
from datarich.commands.outputs import EFFECTS_FILES, EFFECTS_TABLES, REPORTED_TABLES
from datarich.commands.specifications import read_fields, to_yaml
from datarich.core.choices import explained
from datarich.core.errors import EstimationError, InputError
from datarich.data.source import PanelSource, inside
from datarich.effects import registry
from datarich.effects.estimator import Estimator
from datarich.effects.fit import treatment_effects
from datarich.effects.result import EffectsFit
from datarich.effects.specification import FactorAdjustment
from datarich.effects.subgroups import read_labels

_THREADED_CELLS = 1_000_000  # With fewer, further threads only wait for each other.


def _with_modifiers(spec: FactorAdjustment, names: dict[str, str]) -> FactorAdjustment:
    """Under other names. A file has the columns' own, since a label changes only words."""
    reasons = spec.reasons()
    for field in {"modifiers", "omitted"} & set(reasons):
        renamed = tuple(names.get(name, name) for name in getattr(spec, field))
        spec = explained(spec, reasons[field], **{field: renamed})
    return spec


def _require_event_study(method: str, option: str) -> None:
    if registry.estimator(method).event_study is Estimator.event_study:
        raise InputError(f'"{method}" has no event study, so leave out {option} or the method')


@dataclass(frozen=True, kw_only=True)
class Analysis(options.Effects, PanelSource):
    outputs = EFFECTS_FILES

    @property
    def inputs(self) -> Sequence[str]:
        return list(filter(None, [self.file, self.specification]))

    def _stated(self) -> FactorAdjustment:
        """The options take precedence over the file."""
        fields = read_fields(self.specification, FactorAdjustment.names())
        with inside(str(self.specification)):
            method = FactorAdjustment(**fields)
        stated = FactorAdjustment(
            self.rank, self.lags, link=self.link, anticipation=self.anticipation
        )
        return replace(method, **stated.values())

    def run(self, track: Track) -> Results:
        published = None if self.method == "default" else self.method
        if published and self.specification:
            raise InputError("a --specification names its own estimator, so leave out --method")
        if self.treatment is None and self.adopted is None:
            raise InputError("name the column of either --treatment or --adopted")
        if self.window and self.window[0] > self.window[1]:
            raise InputError("--window takes the first event time and then the last")
        steps = iter(track(["reading", "fitting", *EFFECTS_TABLES, *REPORTED_TABLES, "drawing"]))
        next(steps)
        method = self._stated()
        if published:
            method = replace(method, estimator=published)
        if method.estimator and (self.leads or self.window):
            _require_event_study(method.estimator, "--leads" if self.leads else "--window")
        panel, subgroups = self.panel_and_labels(self.by)
        covariates = panel.covariate_names
        columns = relabel(panel, self.label, self.adopted, subgroups)
        if subgroups is not None:
            read_labels(panel, subgroups)  # which refuses too many, before any work
        labelled = dict(zip(covariates, panel.covariate_names, strict=True))
        method = _with_modifiers(method, labelled)
        next(steps)
        with threadpool_limits(1 if panel.shape[0] * panel.shape[1] < _THREADED_CELLS else None):
            fit = treatment_effects(panel, method=method)
            return replace(self, by=subgroups)._results(fit, steps, columns, labelled)

    def _results(
        self,
        fit: EffectsFit,
        steps: Iterator[str],
        columns: dict[str, str],
        labelled: dict[str, str],
    ) -> Results:
        makers = EFFECTS_TABLES | REPORTED_TABLES
        tables = {}
        refusals = {}
        while (name := next(steps)) in makers:
            try:
                tables[name] = makers[name](fit, self)
            except EstimationError as error:
                refusals[name] = pd.DataFrame({"note": [str(error)]}).rename_axis("row")
                tables[name] = refusals[name].assign(estimate=np.nan, se=np.nan, breakdown=False)
        files: dict[str, str | bytes] = {
            f"{n}.csv": labelled_csv(with_columns(refusals.get(n, tables[n]), columns))
            for n in EFFECTS_TABLES
        }
        unlabelled = {text: name for name, text in labelled.items()}
        files["specification.yaml"] = to_yaml(_with_modifiers(fit.specification, unlabelled))
        report = report_files(vars(self) | {"file": Path(self.file).name}, fit, tables)
        next(steps, None)
        verdicts = [text for text, _ in effects_checks.verdicts(fit, tables)]
        further = effects_answer.subgroups_in_words(fit, tables)
        lines = [fit.summary(self.estimand, self.level), further, *verdicts, report.summary]
        return Results({**files, **report.files}, "\n".join(filter(None, lines)))
