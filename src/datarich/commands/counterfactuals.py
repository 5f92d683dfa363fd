"""`datarich counterfactuals`: each unit's outcomes under a table of planned treatments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from datarich.commands.counterfactuals_report import render
from datarich.commands.output import Results, Track, labelled_csv
from datarich.commands.source import PanelSource, inside
from datarich.core.arrays import Array, check_count
from datarich.core.errors import EstimationError, InputError, listing
from datarich.counterfactual.dynamic.fit import fit_dynamic_panel
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.counterfactual.simultaneous.fit import fit_counterfactuals
from datarich.counterfactual.simultaneous.patterns import cosines
from datarich.counterfactual.simultaneous.result import CounterfactualFit
from datarich.data.io.columns import normal
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.io.plans import place_plan
from datarich.data.io.reading import read_table
from datarich.data.panel import Panel

TABLES = ("what_if", "by_unit", "by_measurement", "overall", "parameters")
_OPTIONS = ". Here --drift adds cosines, --lags states the patterns, and --model picks the model"


@dataclass(frozen=True, kw_only=True)
class Analysis(PanelSource):
    plan: str
    plan_sheet: str | None = None
    plan_encoding: str | None = None
    model: Literal["dynamic", "simultaneous"] | None = None
    lags: int | None = None
    allow: Literal["serial-correlation", "feedback"] | None = None
    bounds: Sequence[float] | None = None
    drift: int = 0
    outputs = (*(f"{name}.csv" for name in TABLES), "report.html")

    @property
    def inputs(self) -> Sequence[str]:
        return [self.file, self.plan]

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
            if given := [name for name in self.covariates if normal(name) in names]:
                raise InputError(f"a plan cannot change covariates; remove {listing(given)}")
            # A column that is neither known nor like the unit's, such as remarks, is not read.
            others = names - {normal(self.measurement), normal(self.treatment)}
            units = set(map(normal, panel.units.get_level_values(0)))
            by_unit = any(get_close_matches(normal(key), others) for key in self.unit) or any(
                normal(name) in others and len(column) and set(map(normal, column)) <= units
                for name, column in frame.items()
            )
            roles = {"measurement": self.measurement, "treatment": self.treatment}
            unit = self.unit if by_unit else []
            return place_plan(frame, panel, unit=unit, decimal=self.decimal, **roles)

    def fit(self, panel: Panel) -> CounterfactualFit | DynamicFit:
        check_count(self.drift, "drift", 0)
        simultaneous = bool(self.bounds or self.drift)
        if self.model is None and not (simultaneous or panel.ordered):
            raise InputError(
                f"{self.file}: the measurements {listing(panel.measurements, 4)} have no order in "
                f"time; {HOW_TO_ORDER}. If they are not periods, pass --model simultaneous"
            )
        if self.model == "simultaneous" or (self.model is None and simultaneous):
            return self._simultaneous(panel)
        if simultaneous:
            raise InputError("--bounds and --drift are for --model simultaneous")
        lags = 1 if self.lags is None else self.lags
        binary = np.isin(np.nan_to_num(panel.outcomes), (0, 1)).all()
        return fit_dynamic_panel(
            panel,
            link="logit" if binary else "linear",
            fixed_effects="both",
            lags=lags,
            treatment_lags=lags,
            covariate_lags=lags,
            allow=self.allow,
        )

    def _simultaneous(self, panel: Panel) -> CounterfactualFit:
        if self.cluster or self.allow:
            raise InputError("--cluster and --allow are for --model dynamic")
        if self.drift or self.lags:
            panel.require_even_steps()
        if (lacking := panel.missing.any(axis=1)).any():
            raise InputError(
                f"{self.file}: the simultaneous model needs every cell, but some are missing for "
                f"{listing(panel.units[lacking])}; complete or remove these, or use --model dynamic"
            )
        y, a, *layers = (
            pd.DataFrame(values, panel.units, panel.measurements)
            for values in (panel.outcomes, panel.treatments, *panel.covariates)
        )
        if self.drift >= y.shape[1] - 1:
            raise InputError(f"--drift must be well under the {y.shape[1]} measurements")
        y.attrs["name"] = self.outcome
        a.attrs["name"] = self.treatment
        return fit_counterfactuals(
            y,
            a,
            pd.concat(layers, axis=1, keys=panel.covariate_names) if layers else None,
            basis=cosines(y.shape[1], 1 + self.drift) if self.drift else None,
            bounds=(self.bounds[0], self.bounds[1]) if self.bounds else None,
            intervention_pattern=self.lags,
            outcome_pattern=self.lags,
            covariate_pattern=self.lags if layers else None,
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
            raise EstimationError(f"{error}{_OPTIONS * ('basis' in str(error))}") from None
        next(steps)
        tables = _tables(fit, plan, self.level)
        overall = tables["overall"].iloc[0]
        if np.isnan(overall["estimate"]):
            raise EstimationError(f"no cell has an answer: {overall['note']}")
        headline = (
            f"The plan changes {self.outcome} by {overall['estimate']:.4g} on average over all "
            f"{overall['cells']:,} cells that have an answer, changed or not "
            f"({self.level * 100:g}% interval {overall['lower']:.4g} to {overall['upper']:.4g})."
        )
        alerts = _alerts(fit, tables["what_if"]) + [n for n in panel.notes if n not in fit.notes]
        doubts = fit.doubts if isinstance(fit, DynamicFit) else ()
        next(steps)
        settings = vars(self) | {key: Path(getattr(self, key)).name for key in ("file", "plan")}
        files = {f"{name}.csv": labelled_csv(tables[name]) for name in TABLES}
        files["report.html"] = render(settings, fit, tables, headline, [*alerts, *doubts])
        next(steps, None)
        return Results(files, "\n".join([repr(fit), headline, *alerts]))


def _tables(fit: CounterfactualFit | DynamicFit, plan: Array, level: float) -> dict[str, Any]:
    return {
        "what_if": _cells(fit, plan, level),
        "parameters": fit.table(level=level),
        "by_unit": fit.effects(plan, None, "unit", level=level),
        "by_measurement": fit.effects(plan, None, "measurement", level=level),
        "overall": fit.effects(plan, None, "overall", level=level),
    }


def _alerts(fit: CounterfactualFit | DynamicFit, cells: pd.DataFrame) -> list[str]:
    """What the answer leaves out of the plan, and where the plan leaves the data."""
    changed = cells["planned"].notna() & (cells["planned"] != cells["treatment"])
    ignored = cells["note"][changed & cells["estimate"].isna()]
    if 0 < len(ignored) == changed.sum():
        raise EstimationError(f"the plan changes only cells without an answer: {ignored.iloc[0]}")
    alerts = [
        f"{count:,} of the {changed.sum():,} cells that the plan changes have no answer: {reason}."
        for reason, count in ignored.value_counts().items()
    ]
    answered = cells["planned"][cells["estimate"].notna()]
    return alerts + _extrapolation(fit.interventions.to_numpy(), answered.to_numpy())


def _cells(fit: CounterfactualFit | DynamicFit, plan: Array, level: float) -> pd.DataFrame:
    table = fit.what_if(plan, level=level)
    effects = fit.effects(plan, level=level)
    observed = fit.interventions.to_numpy()
    given = {
        "treatment": observed,
        "planned": np.where(np.isnan(plan), observed, plan),
        "observed": fit.outcomes.to_numpy(),
        "fitted": fit.expected_outcomes(),
    }
    parts = {name: values.ravel() for name, values in given.items()}
    parts |= {name: table[name].to_numpy() for name in ("estimate", "se", "lower", "upper")}
    parts["effect"] = effects["estimate"].to_numpy()
    parts |= {f"effect_{name}": effects[name].to_numpy() for name in ("se", "lower", "upper")}
    return pd.DataFrame(parts | {"note": effects["note"].to_numpy()}, table.index)


def _extrapolation(observed: Array, plan: Array) -> list[str]:
    low = np.nanmin(observed)
    high = np.nanmax(observed)
    if not (beyond := np.count_nonzero((plan < low) | (plan > high))):
        return []
    return [
        f"In {beyond:,} cells the plan is outside the treatments observed ({low:g} to {high:g}), "
        "so the answer there rests on the model's form alone."
    ]
