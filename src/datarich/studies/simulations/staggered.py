"""Staggered adoption where parallel trends fails: adopters load on a factor that trends."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.data.panel import Panel
from datarich.effects.fit import staggered_effects
from datarich.effects.specification import FactorAdjustment
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive
from datarich.studies.simulations.designs import autoregressive
from datarich.studies.simulations.scoring import average, score


@dataclass(frozen=True)
class Data:
    units: int = 500
    before: int = 10  # periods in which no unit is treated
    after: int = 10
    serial: float = 0.0  # the noise's autocorrelation
    missing: float = 0.0  # the share of cells
    absent: float = 0.0  # the share of cells that lack their treatment too


@dataclass(frozen=True)
class Method:
    estimator: Literal["default", "cross-fitted-regression", "parallel-trends"] = "default"


ADDED = ("absent",)
TRUTH = ("units", "before", "after")


def check(data: Data, method: Method) -> None:
    require_positive(data, "after")
    require(data.units >= 50, "units", "must be at least 50")
    require(data.before >= 3, "before", "must be at least 3")
    require(0 <= data.serial < 1, "serial", "must be from 0 to below 1")
    for name in ("missing", "absent"):
        require(0 <= getattr(data, name) < 0.3, name, "must be from 0 to below 0.3")
    complete = method.estimator != "cross-fitted-regression" or not data.missing + data.absent
    require(complete, "missing", "must be 0 for cross-fitted-regression")


def cost(data: Data, method: Method) -> Cost:
    cells = data.units * (data.before + data.after)
    return Cost(
        0.15 + 1.4e-5 * cells * (1 + 100 * (data.missing + data.absent)), 10 * cells, 400 * cells
    )


def draw_truth(rng: np.random.Generator, units: int, before: int, after: int) -> Arrays:
    u = rng.standard_normal((units, 2))
    v, z = rng.standard_normal((2, before + after, 2))
    v[:, 0] += np.linspace(0, 2, before + after)
    hazard = 1 / (1 + np.exp(2.5 - 0.8 * u[:, 0]))
    return {"control": 5 + u @ v.T, "treated": 6 + u @ (v + 0.3 * z).T, "hazard": hazard}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    start = data.before + rng.geometric(truth["hazard"], data.units) - 1
    treated = np.arange(data.before + data.after) >= start[:, None]
    outcomes = autoregressive(rng, treated.shape, data.serial)
    outcomes += np.where(treated, truth["treated"], truth["control"])
    outcomes[rng.random(treated.shape) < data.missing] = np.nan
    sample = {"outcomes": outcomes, "treatments": treated}
    if data.absent:
        sample["absent"] = rng.random(treated.shape) < data.absent
        outcomes[sample["absent"]] = np.nan
    return sample


def _recorded(sample: Arrays) -> Any:
    return np.where(sample.get("absent", False), np.nan, sample["treatments"])


def _fit(sample: Arrays, method: Method, rng: np.random.Generator) -> Any:
    methods: dict[str, FactorAdjustment | CrossFittedRegression | None] = {
        "default": None,
        "cross-fitted-regression": CrossFittedRegression(rank=3),  # two factors and the level
        "parallel-trends": FactorAdjustment(rank=0),
    }
    return staggered_effects(
        Panel(sample["outcomes"], _recorded(sample)), method=methods[method.estimator], seed=rng
    )


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The overall ATT."""
    treated = sample["treatments"] & ~np.isnan(sample["outcomes"])
    return average(truth["treated"] - truth["control"], treated, None)


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return _fit(sample, method, rng).table("overall", "att")


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    fit = _fit(sample, method, rng)
    observed = ~np.isnan(sample["outcomes"])
    effects = truth["treated"] - truth["control"]
    treated = sample["treatments"] & observed
    since = (np.maximum.accumulate(_recorded(sample) == 1, axis=1).cumsum(axis=1) - 1)[treated]

    results = score("overall", fit.table("overall", "att"), target(sample, data, truth))
    results |= score("period", fit.table("measurement", "att"), average(effects, treated, 0))
    results |= score("period_ate", fit.table("measurement", "ate"), average(effects, observed, 0))
    if method.estimator != "cross-fitted-regression":
        by_event = np.bincount(since, effects[treated]) / np.bincount(since).clip(min=1)
        results |= score("event", fit.table("event_time", "att"), by_event)
        results |= score("unit", fit.table("unit", "att"), average(effects, treated, 1))
        results |= score("leads", fit.event_study().loc[:-1], 0)
        results["pretrends_alarm"] = not fit.checks().loc["pre-trends", "passed"]
    return results
