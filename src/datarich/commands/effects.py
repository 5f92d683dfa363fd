"""`datarich effects`, which the pipeline's analyses run too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from datarich.commands import effects_words
from datarich.commands.effects_report import report_files
from datarich.commands.files import EFFECTS_FILES, EFFECTS_TABLES
from datarich.commands.labels import relabel, with_columns
from datarich.commands.output import Results, Track, labelled_csv
from datarich.commands.specifications import read_fields, to_yaml
from datarich.core.choices import explained
from datarich.core.errors import EstimationError, InputError
from datarich.data.source import PanelSource, inside
from datarich.effects.cells import Estimand
from datarich.effects.choose import named
from datarich.effects.fit import treatment_effects
from datarich.effects.result import EffectsFit
from datarich.effects.specification import FactorAdjustment

_THREADED_CELLS = 1_000_000  # With fewer, further threads only wait for each other.
_MOST_PATHS = 1_000_000  # cells, which is about what a spreadsheet holds


def _with_modifiers(spec: FactorAdjustment, names: dict[str, str]) -> FactorAdjustment:
    """Under other names. A file has the columns' own, since a label changes only words."""
    if not spec.modifiers:
        return spec
    modifiers = tuple(names.get(name, name) for name in spec.modifiers)
    return explained(spec, spec.reasons()["modifiers"], modifiers=modifiers)


@dataclass(frozen=True, kw_only=True)
class Analysis(PanelSource):
    estimand: Estimand | None = None
    rank: int | None = None
    lags: int | None = None
    leads: int | None = None
    anticipation: int | None = None
    specification: str | None = None
    method: str | None = None
    backtest: bool = False
    label: Sequence[str] = ()
    window: Sequence[int] | None = None
    outputs = EFFECTS_FILES

    @property
    def inputs(self) -> Sequence[str]:
        return list(filter(None, [self.file, self.specification]))

    def _stated(self) -> FactorAdjustment:
        """The options take precedence over the file."""
        fields = read_fields(self.specification, FactorAdjustment.names())
        with inside(str(self.specification)):
            method = FactorAdjustment(**fields)
        options = FactorAdjustment(self.rank, self.lags, anticipation=self.anticipation)
        return replace(method, **options.values())

    def _tables(self, fit: EffectsFit) -> dict[str, Callable[[], pd.DataFrame]]:
        level = self.level

        def table(by: Any) -> Callable[[], pd.DataFrame]:
            return lambda: fit.table(by, self.estimand, level=level)

        def by_lag() -> pd.DataFrame:
            """A fit that has no lags has one row, with the reason."""
            lags = table("lag")()
            return pd.concat([lags, table("sustained")()]) if len(lags) > 1 else lags

        def paths() -> pd.DataFrame:
            if len(fit.panel.observations()) > _MOST_PATHS:
                raise EstimationError("the panel is too large for this file; use fit.paths()")
            return fit.paths(level=level)

        def placebos() -> pd.DataFrame:
            if not fit.few_adopters:
                raise EstimationError("this is for staggered adoption by a few units")
            return fit.placebo_distribution()

        def scales() -> pd.DataFrame:
            names: list[Any] = ["relative", "total"]
            tables = {name: fit.table("overall", level=level, scale=name) for name in names}
            return pd.concat(tables, names=["scale"]).droplevel(1)

        def backtest() -> pd.DataFrame:
            if not self.backtest:
                raise EstimationError("pass --backtest to have this table")
            return fit.backtest(level=level)

        sensitivity = partial(fit.sensitivity, None, self.estimand, leads=self.leads, level=level)
        return {
            "overall": table("overall"),
            **{
                f"by_{by}": table(by)
                for by in ("measurement", "unit", "event_time", "cohort", "arm")
            },
            "by_lag": by_lag,
            "event_study": lambda: fit.event_study(self.leads, level=level),
            "paths": paths,
            "placebos": placebos,
            "checks": lambda: fit.checks(level=level, leads=self.leads),
            "sensitivity": sensitivity,
            "relative_magnitudes": partial(sensitivity, restriction="relative-magnitudes"),
            "scales": scales,
            "control_weights": fit.control_weights,
            "backtest": backtest,
            "comparison": lambda: fit.compare(self.estimand, level=level),
            "by_rank": lambda: fit.by_rank(None, self.estimand, level=level),
        }

    def run(self, track: Track) -> Results:
        published = None if self.method == "default" else self.method
        if published and self.specification:
            raise InputError("a --specification names its own estimator, so leave out --method")
        if self.window and self.window[0] > self.window[1]:
            raise InputError("--window takes the first event time and then the last")
        steps = iter(track(["reading", "fitting", *EFFECTS_TABLES, "by_rank", "drawing"]))
        next(steps)
        method = self._stated()
        panel = self.panel()
        covariates = panel.covariate_names
        columns = relabel(panel, self.label, self.adopted)
        labelled = dict(zip(covariates, panel.covariate_names, strict=True))
        method = _with_modifiers(method, labelled)
        if published:
            method = replace(named(published), **method.values())
        next(steps)
        with threadpool_limits(1 if panel.shape[0] * panel.shape[1] < _THREADED_CELLS else None):
            return self._results(treatment_effects(panel, method=method), steps, columns, labelled)

    def _results(
        self,
        fit: EffectsFit,
        steps: Iterator[str],
        columns: dict[str, str],
        labelled: dict[str, str],
    ) -> Results:
        makers = self._tables(fit)
        tables = {}
        refusals = {}
        while (name := next(steps)) in makers:
            try:
                tables[name] = makers[name]()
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
        verdicts = [text for text, _ in effects_words.verdicts(fit, tables)]
        lines = [fit.summary(self.estimand, self.level), *verdicts, report.summary]
        return Results({**files, **report.files}, "\n".join(filter(None, lines)))
