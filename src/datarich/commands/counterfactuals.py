"""`datarich counterfactuals`: each unit's outcomes under a table of planned treatments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from datarich.commands.output import Track, check_folder, labelled_csv, write_all
from datarich.commands.source import PanelSource, inside
from datarich.core.arrays import Array, check_count, listing
from datarich.core.errors import EstimationError, InputError
from datarich.counterfactual.dynamic.fit import fit_dynamic_panel
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.counterfactual.simultaneous.fit import fit_counterfactuals
from datarich.counterfactual.simultaneous.patterns import cosines
from datarich.counterfactual.simultaneous.result import CounterfactualFit
from datarich.data.columns import normal
from datarich.data.panel import Panel
from datarich.data.plans import place_plan
from datarich.data.reading import read_table
from datarich.figures.counterfactuals import render

TABLES = ("what_if", "by_unit", "by_measurement", "overall", "parameters")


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

    def planned(self, panel: Panel) -> Array:
        sheet, encoding = self.plan_sheet, self.plan_encoding or self.encoding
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
                "time; number them if they are periods, or else pass --model simultaneous"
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
        y.attrs["name"], a.attrs["name"] = self.outcome, self.treatment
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


def run(analysis: Analysis, out: Path, track: Track = iter) -> str:
    """Write all of the files or none, and return a summary."""
    files = [*(f"{name}.csv" for name in TABLES), "report.html"]
    check_folder(out, files, analysis.file, analysis.plan)
    steps, level = iter(track(["reading", "fitting", "predicting", "drawing"])), analysis.level
    next(steps)
    panel = analysis.panel()
    plan = analysis.planned(panel)
    next(steps)
    try:
        fit = analysis.fit(panel)
    except EstimationError as error:
        flags = (
            ". Here --drift adds cosines, --lags states the patterns, and --model picks the model"
        )
        raise EstimationError(f"{error}{flags * ('basis' in str(error))}") from None
    next(steps)
    tables: dict[str, Any] = {
        "what_if": _cells(fit, plan, level),
        "parameters": fit.table(level=level),
    }
    for name, by in (
        ("by_unit", "unit"),
        ("by_measurement", "measurement"),
        ("overall", "overall"),
    ):
        tables[name] = fit.effects(plan, None, by, level=level)  # type: ignore[arg-type]
    overall = tables["overall"].iloc[0]
    if np.isnan(overall["estimate"]):
        raise EstimationError(f"no cell has an answer: {overall['note']}")
    cells = tables["what_if"]
    changed = cells["planned"].notna() & (cells["planned"] != cells["treatment"])
    ignored = cells["note"][changed & cells["estimate"].isna()]
    if 0 < len(ignored) == changed.sum():
        raise EstimationError(f"the plan changes only cells without an answer: {ignored.iloc[0]}")
    summary = [
        f"The plan changes {analysis.outcome} by {overall['estimate']:.4g} on average over "
        f"all {overall['cells']:,} cells that have an answer, changed or not ({level * 100:g}% "
        f"interval {overall['lower']:.4g} to {overall['upper']:.4g})."
    ]
    alerts = [
        f"{count:,} of the {changed.sum():,} cells that the plan changes have no answer: {reason}."
        for reason, count in ignored.value_counts().items()
    ]
    answered = cells["planned"][cells["estimate"].notna()]
    alerts += _extrapolation(fit.interventions.to_numpy(), answered.to_numpy())
    doubts = fit.doubts if isinstance(fit, DynamicFit) else ()
    next(steps)
    settings = vars(analysis) | {key: Path(getattr(analysis, key)).name for key in ("file", "plan")}
    page = render(settings, fit, tables, summary[0], [*alerts, *doubts])
    write_all(
        out, dict(zip(files, [*(labelled_csv(tables[n]) for n in TABLES), page], strict=True))
    )
    next(steps, None)
    return "\n".join([repr(fit), *summary, *alerts])


def _cells(fit: CounterfactualFit | DynamicFit, plan: Array, level: float) -> pd.DataFrame:
    table, effects = fit.what_if(plan, level=level), fit.effects(plan, level=level)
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
    low, high = np.nanmin(observed), np.nanmax(observed)
    if not (beyond := np.count_nonzero((plan < low) | (plan > high))):
        return []
    return [
        f"In {beyond:,} cells the plan is outside the treatments observed ({low:g} to {high:g}), "
        "so the answer there rests on the model's form alone."
    ]
