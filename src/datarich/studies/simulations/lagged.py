"""The design of appendix 4.H inside the autoregression of eq. 4.89."""

from dataclasses import dataclass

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
    return Cost(0.05 + 4e-6 * data.units * data.periods, 0, 400 * data.units * data.periods)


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


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    alpha = np.array([data.alpha_control, data.alpha_treated])
    means = np.array([truth["control"].mean(axis=0), truth["treated"].mean(axis=0)])

    def final(chances: np.ndarray) -> float:
        mean = 0.0
        for chance, arms in zip(chances, means.T, strict=True):
            mean = (alpha * mean + arms) @ [1 - chance, chance]
        return mean

    ones = np.ones(data.periods)
    mixed = np.arange(data.periods) % 2, 0.3 * ones  # alternating, against a coin
    fit = lagged_effects(Panel(**sample), rank=method.fit_rank)
    table = fit.table({"mixed": mixed})
    return (
        score("always", table[:1], final(ones) - final(0 * ones))
        | score("mixed", table[1:], final(mixed[0]) - final(mixed[1]))
        | score("alpha", fit.alpha(), alpha)
    )
