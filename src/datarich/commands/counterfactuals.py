"""`datarich counterfactuals`: each unit's outcomes under a table of planned treatments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datarich.commands import options
from datarich.commands.counterfactuals_report import report_files
from datarich.commands.output import Results, Track, labelled_csv
from datarich.commands.specifications import read_fields, to_yaml
from datarich.core.arrays import Array, check_count
from datarich.core.errors import EstimationError, InputError, listing
from datarich.core.words import counted, digits_within, number
from datarich.counterfactual.answers import IGNORED, WITHHELD, extrapolation_note
from datarich.counterfactual.dynamic.fit import fit_dynamic_panel
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.counterfactual.dynamic.specification import Specification
from datarich.counterfactual.simultaneous.fit import fit_counterfactuals
from datarich.counterfactual.simultaneous.patterns import cosines
from datarich.counterfactual.simultaneous.result import CounterfactualFit
from datarich.data.io.codes import Stated
from datarich.data.io.columns import normal
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.io.plans import place_plan
from datarich.data.io.reading import read_table
from datarich.data.panel import Panel
from datarich.data.source import PanelSource, inside

TABLES = ("what_if", "by_unit", "by_measurement", "overall", "affected", "parameters", "comparison")
_FILES = ("report.html", "figure.pdf", "table.tex", "specification.yaml")
_DYNAMIC_ONLY = (
    "cluster",
    "weights",
    "exposure",
    "average_rows",
    "allow",
    "link",
    "slopes",
    "specification",
)
_NO_SPECIFICATION = "# Only the dynamic model has a specification.\n"


@dataclass(frozen=True, kw_only=True)
class Analysis(options.Counterfactuals, PanelSource):
    outputs = (*(f"{name}.csv" for name in TABLES), *_FILES)

    @property
    def inputs(self) -> Sequence[str]:
        return list(filter(None, [self.file, self.plan, self.specification]))

    def planned(self, panel: Panel) -> Array:
        sheet = self.plan_sheet
        encoding = self.plan_encoding or self.encoding
        try:
            frame = read_table(
                self.plan,
                [self.measurement, self.treatment],
                sheet=sheet,
                encoding=encoding,
                others=True,
            )
        except InputError as error:
            raise InputError(re.sub(r"`(sheet|encoding)`", r"--plan-\1", str(error))) from None
        names = {normal(name) for name in frame.columns} - {""}
        with inside(self.plan):
            given = [name for name in self.covariates if normal(name) in names]
            if given:
                raise InputError(f"a plan cannot change covariates; remove {listing(given)}")
            return place_plan(
                frame,
                panel,
                unit=self.unit,
                measurement=self.measurement,
                treatment=self.treatment,
                decimal=self.decimal,
                stated=Stated.of(self),
            )

    def fit(self, panel: Panel) -> CounterfactualFit | DynamicFit:
        check_count(self.drift or 0, "drift", 0)
        if (self.drift or 0) >= max(panel.shape[1] - 1, 1):
            raise InputError(f"--drift must be well under the {panel.shape[1]} measurements")
        simultaneous = bool(self.bounds or self.drift)
        if self.model is None and not (simultaneous or panel.ordered):
            raise InputError(
                f"{self.file}: the measurements {listing(panel.measurements, 4)} have no order in "
                f"time; {HOW_TO_ORDER}. If they are not periods, pass --model simultaneous"
            )
        if self.model == "simultaneous" or (self.model is None and simultaneous):
            return self._simultaneous(panel)
        if self.bounds:
            raise InputError("--bounds is for --model simultaneous")
        return fit_dynamic_panel(
            panel,
            link=self.link,
            lags=self._lags(self.outcome_lags),
            treatment_lags=self._lags(self.treatment_lags),
            covariate_lags=self._lags(self.covariate_lags),
            slopes=self.slopes,
            allow=self.allow,
            basis=self._basis(panel),
            method=read_fields(self.specification, Specification.names()),
            ignore_checks=self.ignore_checks,
        )

    def _lags(self, own: int | None) -> int | None:
        return self.lags if own is None else own

    def _basis(self, panel: Panel) -> Array | None:
        return None if self.drift is None else cosines(panel.shape[1], 1 + self.drift)

    def _simultaneous(self, panel: Panel) -> CounterfactualFit:
        given = [f"--{name.replace('_', '-')}" for name in _DYNAMIC_ONLY if getattr(self, name)]
        if given:
            raise InputError(f"{listing(given)}: only for --model dynamic")
        if self.drift or self.lags or self.outcome_lags or self.treatment_lags:
            panel.require_even_steps()
        lacking = panel.missing.any(axis=1)
        if lacking.any():
            raise InputError(
                f"{self.file}: the simultaneous model needs every cell, but some are missing for "
                f"{listing(panel.units[lacking])}; complete or remove these, or use --model dynamic"
            )
        y, a, *layers = (
            pd.DataFrame(values, panel.units, panel.measurements)
            for values in (panel.outcomes, panel.treatments, *panel.covariates)
        )
        y.attrs["name"] = self.outcome
        a.attrs["name"] = self.treatment
        return fit_counterfactuals(
            y,
            a,
            pd.concat(layers, axis=1, keys=panel.covariate_names) if layers else None,
            basis=self._basis(panel) if self.drift else None,
            bounds=(self.bounds[0], self.bounds[1]) if self.bounds else None,
            intervention_pattern=self._lags(self.treatment_lags),
            outcome_pattern=self._lags(self.outcome_lags),
            covariate_pattern=self._lags(self.covariate_lags) if layers else None,
            ordered=panel.ordered,
            ignore_checks=self.ignore_checks,
        )

    def run(self, track: Track) -> Results:
        steps = iter(track(["reading", "fitting", "predicting", "drawing"]))
        next(steps)
        panel = self.panel()
        plan = self.planned(panel)
        next(steps)
        try:
            fit = self.fit(panel)
        except EstimationError as error:
            raise EstimationError(_in_options(str(error))) from None
        next(steps)
        tables = _tables(fit, plan, self.level)
        alerts = _alerts(fit, tables["what_if"]) + [n for n in panel.notes if n not in fit.notes]
        headline = self._headline(tables)
        next(steps)
        settings = vars(self) | {key: Path(getattr(self, key)).name for key in ("file", "plan")}
        files: dict[str, str | bytes] = {
            f"{name}.csv": labelled_csv(tables[name]) for name in TABLES
        }
        files["specification.yaml"] = (
            to_yaml(fit.specification) if isinstance(fit, DynamicFit) else _NO_SPECIFICATION
        )
        doubts = list(map(_in_options, fit.doubts))
        report = report_files(settings, fit, tables, headline, [*alerts, *doubts])
        next(steps, None)
        lines = [_in_options(repr(fit)), headline, *alerts, report.summary]
        return Results({**files, **report.files}, "\n".join(filter(None, lines)))

    def _headline(self, tables: dict[str, pd.DataFrame]) -> str:
        row = tables["affected"].iloc[0]
        if row["note"].startswith(WITHHELD):
            return (
                "The plan's effect is withheld, since a check of the model fails. With "
                "--ignore-checks it is given, and marked."
            )
        overall = tables["overall"].iloc[0]
        if np.isnan(overall["estimate"]):
            raise EstimationError(f"no cell has an answer: {overall['note']}")
        if np.isnan(row["estimate"]):
            return "The plan changes no treatment."
        digits = digits_within(row["estimate"], row["upper"] - row["lower"], 4)
        interval = f"no interval, as there are {row['note']}"
        if not np.isnan(row["se"]):
            ends = " to ".join(number(row[end], digits) for end in ("lower", "upper"))
            interval = f"{self.level * 100:g}% interval {ends}"
        text = (
            f"The plan changes {self.outcome} by {number(row['estimate'], digits)} on average over "
            f"the {counted(row['cells'], 'cell')} that it can affect ({interval})."
        )
        plain = tables["comparison"]["estimate"].get("two-way fixed effects", np.nan)
        if not np.isnan(plain):
            text += f" Two-way fixed effects give {number(plain, 4)}."
        return f"{text} Checks that fail were ignored." if IGNORED in row["note"] else text


def _in_options(message: str) -> str:
    """Advice that names Python's arguments, with the command's options in their place."""
    message = message.replace("fit_dynamic_panel", "--model dynamic").replace("`allow`", "--allow")
    message = message.replace("ordered=False", "--order none")
    message = message.replace("state the patterns", "state the patterns with --lags")
    return message.replace("add vectors to the basis", "add vectors to the basis with --drift")


def _tables(fit: CounterfactualFit | DynamicFit, plan: Array, level: float) -> dict[str, Any]:
    dynamic = isinstance(fit, DynamicFit)
    effects = partial(fit.effects, plan, None, level=level, from_history=dynamic)
    affected = effects("affected")
    comparison = affected.set_axis(pd.Index(["datarich"], name="method"))
    if isinstance(fit, DynamicFit):
        comparison = fit.compare(plan, None, level=level, from_history=True)
    return {
        "what_if": fit.beside_observed(plan, level=level),
        "parameters": fit.table(level=level),
        "by_unit": effects("unit"),
        "by_measurement": effects("measurement"),
        "overall": effects("overall"),
        "affected": affected,
        "comparison": comparison,
    }


def _alerts(fit: CounterfactualFit | DynamicFit, cells: pd.DataFrame) -> list[str]:
    """What the answer leaves out of the plan, and where the plan leaves the data."""
    changed = cells["planned"].notna() & (cells["planned"] != cells["treatment"])
    changed &= ~cells["note"].str.startswith(WITHHELD)
    ignored = cells["note"][changed & cells["estimate"].isna()]
    if 0 < len(ignored) == changed.sum():
        raise EstimationError(f"the plan changes only cells without an answer: {ignored.iloc[0]}")
    alerts = [
        f"{count:,} of the {changed.sum():,} cells that the plan changes have no answer: {reason}."
        for reason, count in ignored.value_counts().items()
    ]
    outside = extrapolation_note(fit.interventions.to_numpy())
    count = cells["note"].str.contains(outside, regex=False).sum()
    return [*alerts, f"In {counted(count, 'cell')} {outside}."] if count else alerts
