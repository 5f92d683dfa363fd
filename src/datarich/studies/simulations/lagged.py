"""The design of appendix 4.H inside the autoregression of eq. 4.89."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.data.panel import Panel
from datarich.effects.fit import lagged_effects
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations.designs import autoregressive, thesis_design
from datarich.studies.simulations.scoring import score


@dataclass(frozen=True)
class Data:
    units: int = 500
    periods: int = 300
    alpha_control: float = 0.3
    alpha_treated: float = 0.6
    serial: float = 0.0  # the noise's autocorrelation


@dataclass(frozen=True)
class Method:
    fit_rank: int | None = None  # unset: chosen from the data


ADDED = ("serial",)
TRUTH = ("units", "periods")


def check(data: Data, method: Method) -> None:
    require(data.units >= 50, "units", "must be at least 50")
    require(data.periods >= 10, "periods", "must be at least 10")
    for name in ("alpha_control", "alpha_treated"):
        require(abs(getattr(data, name)) <= 1, name, "must lie between -1 and 1")
    require(0 <= data.serial < 1, "serial", "must be from 0 to below 1")


def cost(data: Data, method: Method) -> Cost:
    return Cost(
        0.05 + 4e-6 * data.units * data.periods,
        16 * data.units * data.periods,
        400 * data.units * data.periods,
    )


def draw_truth(rng: np.random.Generator, units: int, periods: int) -> Arrays:
    return thesis_design(rng, units, periods)


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """The first column is the initial outcome, zero."""
    treated = rng.random(truth["propensity"].shape) < truth["propensity"]
    noise = rng.standard_normal(treated.shape)
    if data.serial:
        noise = autoregressive(rng, treated.shape, data.serial)
    arms = [truth[arm] + truth[arm].std() * noise for arm in ("treated", "control")]
    outcomes = np.pad(np.where(treated, *arms), ((0, 0), (1, 0)))
    for t, now in enumerate(treated.T):
        outcomes[:, t + 1] += np.where(now, data.alpha_treated, data.alpha_control) * outcomes[:, t]
    return {"outcomes": outcomes, "treatments": np.pad(treated, ((0, 0), (1, 0)))}


def _final_mean(data: Data, truth: Arrays, chances: np.ndarray) -> float:
    """The last outcome's mean, if each period is treated with its chance."""
    alpha = np.array([data.alpha_control, data.alpha_treated])
    means = np.array([truth["control"].mean(axis=0), truth["treated"].mean(axis=0)])
    mean = 0.0
    for chance, arms in zip(chances, means.T, strict=True):
        mean = (alpha * mean + arms) @ [1 - chance, chance]
    return mean


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The effect on the last outcome of treating always, against never."""
    ones = np.ones(data.periods)
    return _final_mean(data, truth, ones) - _final_mean(data, truth, 0 * ones)


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return lagged_effects(Panel(**sample), rank=method.fit_rank).table()


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    mixed = np.arange(data.periods) % 2, np.full(data.periods, 0.3)  # alternating, against a coin
    alternating, coin = (_final_mean(data, truth, chances) for chances in mixed)
    fit = lagged_effects(Panel(**sample), rank=method.fit_rank)
    table = fit.table({"mixed": mixed})
    return (
        score("always", table[:1], target(sample, data, truth))
        | score("mixed", table[1:], alternating - coin)
        | score("alpha", fit.alpha(), np.array([data.alpha_control, data.alpha_treated]))
    )
