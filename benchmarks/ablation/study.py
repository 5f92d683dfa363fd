"""Each mechanism of the defaults, on and off. It is turned off through the public specification."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import datarich as dr
from benchmarks.ablation.designs import DESIGNS, Sample
from datarich.effects.lagged.specification import LaggedSpecification


@dataclass(frozen=True)
class Data:
    mechanism: str
    design: str


@dataclass(frozen=True)
class Method:
    enabled: bool = True


def _panel(sample: Sample) -> dr.Panel:
    """Outcomes with a third axis are the rows of each cell."""
    y, a = sample["outcomes"], sample["treatments"]
    if y.ndim == 2:
        return dr.Panel(y, a, covariates={"x": sample["x"]} if "x" in sample else None)
    unit, period, _ = np.indices(y.shape).reshape(3, -1)
    frame = pd.DataFrame({"unit": unit, "period": period, "a": a[unit, period], "y": y.ravel()})
    roles = {"unit": "unit", "measurement": "period", "treatment": "a", "outcome": "y"}
    return dr.Panel.from_frame(frame, **roles, average_rows=True)


def _effects(sample: Sample, enabled: bool, **off: Any) -> tuple[pd.Series, float]:
    """The ATT, and its truth over the cells that have their lags."""
    panel = _panel(sample)
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(**({} if enabled else off)))
    row = fit.table("overall", "att").iloc[0]
    cells = (panel.treatments == 1) & ~panel.missing & (np.arange(panel.shape[1]) >= fit.lags)
    if fit.design == "staggered" and row["note"].startswith("averages the"):
        answered = fit.paths().query("treated").dropna(subset="gap").index
        cells = answered.get_level_values(0), answered.get_level_values(1)
    return row, sample["effects"][cells].mean()


def _overall(sample: Sample, enabled: bool, **off: Any) -> tuple[pd.Series, float]:
    """The fit's own estimand, where the effect in a cell's own period is the same in all."""
    panel = _panel(sample)
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(**({} if enabled else off)))
    return fit.table("overall").iloc[0], sample["effects"].mean()


def _lagged(sample: Sample, enabled: bool, **off: Any) -> tuple[pd.Series, float]:
    """The effect on the last outcome of treating always, against never."""
    method = LaggedSpecification(**({} if enabled else off))
    return dr.lagged_effects(_panel(sample), method=method).table().iloc[0], sample[
        "effects"
    ].item()


def _second_half(fit: Any, sample: Sample, **options: Any) -> tuple[pd.Series, float]:
    """The mean effect of a dose of 1 against 0 throughout the second half, and its truth."""
    periods = sample["outcomes"].shape[1]
    late = np.arange(periods) >= periods // 2
    plans = np.where(late, 1, np.nan), np.where(late, 0, np.nan)
    row = fit.effects(*plans, "overall", measurements=late, **options).iloc[0]
    return row, sample["effects"].mean()


def _dynamic(sample: Sample, enabled: bool, **off: Any) -> tuple[pd.Series, float]:
    """With the mechanism off, so is the check that would ask for it."""
    panel = _panel(sample)
    fit = dr.fit_dynamic_panel(panel, method=None if enabled else off, ignore_checks=not enabled)
    return _second_half(fit, sample, from_history=True)


def _check(sample: Sample, enabled: bool, name: str, ordered: bool) -> tuple[pd.Series, float]:
    """The simultaneous model, which is refused if any check fails, or any other."""
    y, a = sample["outcomes"], sample["treatments"]
    fit = dr.fit_counterfactuals(y, a, ordered=ordered, ignore_checks=True)
    passed = fit.checks()["passed"]
    if not passed.drop([] if enabled else name, errors="ignore").all():
        raise dr.EstimationError("a check fails")
    return _second_half(fit, sample)


MECHANISMS: dict[str, Callable[[Sample, bool], tuple[pd.Series, float]]] = {
    "staggered: rank": partial(_effects, rank=0),
    "staggered: serial_correlation": partial(_effects, serial_correlation=0.0),
    "staggered: weighted_share": partial(_effects, weighted_share=0.0),
    "staggered: anticipation": partial(_effects, anticipation=0),
    "staggered: drop_short_cohorts": partial(_effects, drop_short_cohorts=False),
    "staggered: later_cells": partial(_effects, later_cells=False),
    "staggered: factor_periods": partial(_effects, factor_periods=0),
    "staggered: equalize_noise": partial(_effects, equalize_noise=False),
    "staggered: correct_noise": partial(_effects, correct_noise=False),
    "staggered: link": partial(_effects, link="identity"),
    "staggered: errors_from_rows": partial(_effects, errors_from_rows=False),
    "switching: link": partial(_effects, link="identity"),
    "switching: estimator": partial(_effects, estimator="pooled"),
    "switching: rank": partial(_effects, rank=0),
    "switching: assignment_rank": partial(_effects, assignment_rank=0),
    "switching: correct_noise": partial(_effects, correct_noise=False),
    "switching: lags": partial(_effects, lags=0),
    "switching: varying_effect": partial(_effects, varying_effect=False),
    "switching: modifiers": partial(_effects, modifiers=()),
    "switching: average_cells": partial(_effects, average_cells=False),
    "switching: omitted": partial(_overall, omitted=()),
    "doses: lags": partial(_overall, lags=0),
    "doses: rank": partial(_overall, rank=0),
    "doses: outcome_lags": partial(_overall, outcome_lags=False),
    "doses: serial_correlation": partial(_overall, serial_correlation=0.0),
    "lagged: rank": partial(_lagged, rank=0),
    "lagged: serial": partial(_lagged, serial=False),
    "lagged: pooled": partial(_lagged, pooled=True),
    "lagged: period_rank": partial(_lagged, period_rank=0),
    "lagged: assignment_rank": partial(_lagged, assignment_rank=0),
    "dynamic: link": partial(_dynamic, link="linear"),
    "dynamic: lags": partial(_dynamic, lags=0),
    "dynamic: treatment_lags": partial(_dynamic, lags=1, treatment_lags=0),
    "dynamic: covariate_lags": partial(_dynamic, covariate_lags=0, lags=0, treatment_lags=0),
    "dynamic: adoption": partial(_dynamic, adoption=False),
    "dynamic: serial_correlation": partial(_dynamic, serial_correlation=0.0),
    "dynamic: allow": partial(_dynamic, allow="neither"),
    "dynamic: drift": partial(_dynamic, allow="feedback"),
    "dynamic: unit_slopes": partial(_dynamic, unit_slopes=False),
    "dynamic: basis": partial(_dynamic, basis=()),
    **{
        f"simultaneous: {name}": partial(_check, name=name, ordered=True)
        for name in ("next treatment", "drift", "effect over time", "memory")
    },
    **{
        f"simultaneous: {name}": partial(_check, name=name, ordered=False)
        for name in ("equal slopes", "basis", "residuals", "sparsity")
    },
}


def cost(data: Data, method: Method) -> dr.Cost:
    return dr.Cost(0.1 if data.mechanism.startswith("staggered") else 0.4)


def generate(data: Data, truth: Sample, rng: np.random.Generator) -> Sample:
    return DESIGNS[data.design](rng)


def estimate(
    sample: Sample, data: Data, method: Method, truth: Sample, rng: np.random.Generator
) -> dict[str, float]:
    """The `error` is NaN if there is no interval."""
    try:
        row, effect = MECHANISMS[data.mechanism](sample, method.enabled)
    except dr.EstimationError:
        return {"error": np.nan, "missed": 0.0}
    missed = row["lower"] > effect or row["upper"] < effect
    return {"error": row["estimate"] - effect + 0 * row["se"], "missed": float(missed)}
