"""The default estimator where treatment switches on and off, on designs that strain it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, ndtr

from datarich.data.panel import Panel
from datarich.effects.fit import treatment_effects
from datarich.effects.specification import FactorAdjustment
from datarich.effects.thesis.doubly_robust import true_standard_errors
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive
from datarich.studies.simulations.designs import autoregressive, strong_design, thesis_design
from datarich.studies.simulations.scoring import average, score


@dataclass(frozen=True)
class Data:
    design: Literal["thesis", "strong"] = "strong"
    units: int = 300
    measurements: int = 200
    rank: int = 3
    confounded: bool = True
    outcome: Literal["normal", "heavy-tailed", "binary"] = "normal"  # the second is t(3)
    level: float = 0.0  # added to every outcome
    missing: float = 0.0  # the share of cells
    serial: float = 0.0  # the autocorrelation of the noise, and of what decides treatment


@dataclass(frozen=True)
class Method:
    fit_rank: int | None = None  # unset: chosen from the data
    by_unit: bool = False  # also measure the effects of single units


TRUTH = ("design", "units", "measurements", "rank", "confounded", "outcome")


def check(data: Data, method: Method) -> None:
    require_positive(data, "rank")
    for name in ("units", "measurements"):
        require(
            getattr(data, name) >= max(30, 4 * data.rank),
            name,
            "must be 30 or more, and 4 times the rank",
        )
    for name in ("missing", "serial"):
        require(0 <= getattr(data, name) < 1, name, "must be from 0 to below 1")
    require((method.fit_rank or 0) >= 0, "fit_rank", "must be at least 0")


def cost(data: Data, method: Method) -> Cost:
    cells = data.units * data.measurements
    return Cost(0.03 + 6e-7 * cells * data.rank * (1 + 2 * method.by_unit), 9 * cells, 250 * cells)


def draw_truth(
    rng: np.random.Generator,
    design: str,
    units: int,
    measurements: int,
    rank: int,
    confounded: bool,
    outcome: str,
) -> Arrays:
    if design == "thesis":
        truth = thesis_design(rng, units, measurements, rank, rank)
    else:
        truth = strong_design(rng, units, measurements, rank)
    if not confounded:
        truth["propensity"] = np.full((units, measurements), 0.5)
    centre = truth["control"].mean()
    spread = truth["control"].std()
    for arm in ("control", "treated"):
        truth[f"{arm}_sd"] = truth[arm].std()
        if outcome == "binary":
            truth[arm] = expit((truth[arm] - centre) / spread)
            truth[f"{arm}_sd"] = np.sqrt(truth[arm] * (1 - truth[arm]))
    return truth


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    shape = data.units, data.measurements
    treated = np.less(ndtr(autoregressive(rng, shape, data.serial)), truth["propensity"])
    means: Any = np.where(treated, truth["treated"], truth["control"])
    noise = autoregressive(rng, shape, data.serial)
    if data.outcome == "heavy-tailed":
        noise /= np.sqrt(rng.chisquare(3, shape))
    if data.outcome == "binary":
        outcomes = data.level + (ndtr(noise) < means)
    else:
        outcomes = (
            means + noise * np.where(treated, truth["treated_sd"], truth["control_sd"]) + data.level
        )
    if data.missing:
        outcomes[rng.random(shape) < data.missing] = np.nan
    return {"outcomes": outcomes, "treatments": treated}


def _fit(sample: Arrays, method: Method) -> Any:
    return treatment_effects(Panel(**sample), method=FactorAdjustment(method.fit_rank))


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """Each measurement's ATE, over its observed cells."""
    return average(truth["treated"] - truth["control"], ~np.isnan(sample["outcomes"]), 0)


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return _fit(sample, method).table("measurement", "ate")


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    fit = _fit(sample, method)
    effects = truth["treated"] - truth["control"]
    observed = ~np.isnan(sample["outcomes"])
    oracle = true_standard_errors(truth["propensity"], truth["control_sd"], truth["treated_sd"])
    results = {
        "oracle_variance": np.mean(oracle**2) / (1 - data.missing),
        "fitted_rank": fit.ranks["outcome"],
    }
    results |= score("ate", fit.table("measurement", "ate"), target(sample, data, truth))
    results |= score("overall", fit.table("overall", "ate"), average(effects, observed, None))
    treated = observed & sample["treatments"]
    results |= score("att", fit.table("measurement", "att"), average(effects, treated, 0))
    results |= score("overall_att", fit.table("overall", "att"), average(effects, treated, None))
    if method.by_unit:
        results |= score("unit", fit.table("unit", "ate"), average(effects, observed, 1))
    return results
