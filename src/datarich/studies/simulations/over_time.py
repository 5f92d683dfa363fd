"""Treatments that come in spells, effects that carry over, and treatment that follows outcomes.

Unless a design says otherwise, the outcome is two factors L, the effect of 1 and standard normal
noise. A unit keeps its last treatment with chance 0.7, and otherwise draws it with chance
expit(0.7 L).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.core.errors import suggestion
from datarich.data.panel import Panel
from datarich.effects.fit import treatment_effects
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations.scoring import judge

_BURN_IN = 20  # unobserved periods, so that a panel starts in mid-course
_LAGS = 3  # of the effect, that are scored


@dataclass(frozen=True)
class Process:
    factors: int = 2
    levels: float = 0.0  # the spread of unit effects, which are part of L
    keep: float = 0.7
    log_odds: float = 0.0
    carried: tuple[float, ...] = ()  # the shares of the effect in the next periods
    persistence: float = 0.0  # the share of each outcome that carries over
    serial: float = 0.0  # the noise's autocorrelation
    feedback: float = 0.0  # of the last period's noise, on the log odds
    outcome: Literal["normal", "heavy-tailed", "counts", "binary"] = "normal"
    unequal: float = 0.0  # the effect's slope on a unit's level
    growth: float = 0.0  # of the effect, from the first period to the last
    novelty: float = 0.0  # added to the effect in the first period of a spell
    error: float = 0.0  # the spread of further noise, which does not carry over
    widening: float = 1.0  # the noise's spread in the last period, over that in the first
    missing: float = 0.0


DESIGNS = {
    "spells": Process(),
    "carry-over": Process(carried=(0.6,)),
    "lagged-outcome": Process(persistence=0.5),
    "feedback": Process(keep=0, serial=0.6, feedback=-0.7),
    "random-walk": Process(keep=0.9, serial=1),
    "one-factor": Process(factors=1),
    "counts": Process(keep=0, outcome="counts"),
    "persistent": Process(factors=0, levels=1, persistence=0.8),
    "binary": Process(keep=0, outcome="binary"),
    "rare": Process(keep=0, log_odds=-3.5),
    "unequal-units": Process(levels=1.5, unequal=0.5, log_odds=-1),
    "growing": Process(growth=2, log_odds=-1),
    "counts-in-spells": Process(outcome="counts"),
    "feedback-in-spells": Process(levels=1, persistence=0.5, feedback=0.7),
    "mismeasured": Process(serial=0.9, error=1),
    # The estimator was not tuned on those below.
    "novelty": Process(novelty=1),
    "late": Process(carried=(0, 0, 0.8)),
    "widening": Process(factors=1, levels=1, widening=3, persistence=0.4),
    "heavy-gaps": Process(outcome="heavy-tailed", carried=(0.6,), missing=0.15),
}


@dataclass(frozen=True)
class Data:
    design: str = "spells"
    units: int = 300
    periods: int = 40


@dataclass(frozen=True)
class Method:
    pass


HIDDEN = ("effects",)


def check(data: Data, method: Method) -> None:
    require(data.design in DESIGNS, "design", suggestion(data.design, DESIGNS))
    require(data.units >= 20, "units", "must be at least 20")
    require(data.periods >= 6, "periods", "must be at least 6")


def cost(data: Data, method: Method) -> Cost:
    cells = data.units * data.periods
    return Cost(0.05 + 2e-5 * cells, 24 * cells, 2e8 + 3e3 * cells)


def _discrete(process: Process, hidden: Array, rng: np.random.Generator) -> Callable[..., Any]:
    """A function of the period and the treatments, which gives the outcomes and the effects."""
    if process.outcome == "counts":  # Treatment adds a fifth to very unequal means.
        means = np.exp(1 + 0.5 * hidden)
        return lambda t, a: (rng.poisson(means[t] * (1 + 0.2 * a)), 0.2 * means[t])
    chances = expit(hidden), expit(hidden + 1)
    return lambda t, a: (
        rng.random(len(a)) < np.where(a, chances[1][t], chances[0][t]),
        chances[1][t] - chances[0][t],
    )


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """With each cell's true effect, which the estimator does not see."""
    process = DESIGNS[data.design]
    shape = _BURN_IN + data.periods, data.units
    levels = process.levels * rng.standard_normal(data.units)
    loadings = rng.standard_normal((shape[0], process.factors))
    hidden = levels + loadings @ rng.standard_normal((process.factors, data.units))
    elapsed = np.r_[np.zeros(_BURN_IN), np.linspace(0, 1, data.periods)]
    shocks = (
        rng.standard_t(3, shape) if process.outcome == "heavy-tailed" else rng.normal(size=shape)
    )
    shocks *= process.widening ** elapsed[:, None]
    discrete = _discrete(process, hidden, rng)
    y, a, effects, noise = np.zeros((4, *shape))
    for t in range(shape[0]):
        chance = expit(process.log_odds + 0.7 * hidden[t] + process.feedback * noise[t - 1])
        kept = (rng.random(data.units) < process.keep) & (t > 0)
        a[t] = np.where(kept, a[t - 1], rng.random(data.units) < chance)
        if process.outcome in ("counts", "binary"):
            y[t], effects[t] = discrete(t, a[t])
            continue
        noise[t] = process.serial * noise[t - 1] + shocks[t]
        effects[t] = 1 + process.unequal * levels + process.growth * elapsed[t]
        effects[t] += process.novelty * (1 - a[t - 1])
        y[t] = hidden[t] + effects[t] * a[t] + process.persistence * y[t - 1] + noise[t]
        y[t] += sum(share * a[t - lag] for lag, share in enumerate(process.carried, 1))
    y += process.error * rng.normal(size=shape)
    y[rng.random(shape) < process.missing] = np.nan
    parts = {"outcomes": y, "treatments": a, "effects": effects}
    return {name: values[_BURN_IN:].T for name, values in parts.items()}


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The mean effect of a period's treatment on its outcome, in the observed treated cells."""
    return sample["effects"][(sample["treatments"] == 1) & ~np.isnan(sample["outcomes"])].mean()


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    fit = treatment_effects(Panel(sample["outcomes"], sample["treatments"]))
    return fit.table("overall", "att")


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    process = DESIGNS[data.design]
    fit = treatment_effects(Panel(sample["outcomes"], sample["treatments"]))
    first = 0 if fit.link == "log" else fit.lags  # A ratio stands for the cells without lags too.
    cells = ~np.isnan(sample["outcomes"]) & (np.arange(data.periods) >= first)
    effects = np.ma.array(sample["effects"], mask=~cells)
    results: Arrays = {"lags": fit.lags, "fitted_rank": fit.ranks.get("outcome", 0)}
    results |= judge("overall", fit.table("overall", "ate"), effects.mean())
    treated = effects[sample["treatments"] == 1].mean()
    results |= judge("overall_att", fit.table("overall", "att"), treated)
    results |= judge("ate", fit.table("measurement", "ate"), effects.mean(axis=0).filled(np.nan))
    if not (process.novelty or process.growth):  # whose later effects depend on when they come
        direct = np.r_[1, process.carried, np.zeros(_LAGS)]
        by_lag = np.convolve(direct, process.persistence ** np.arange(_LAGS))[:_LAGS]
        table = fit.table("lag", "ate")[:_LAGS]
        results |= judge("by_lag", table, effects.mean() * by_lag[: len(table)])
        sustained = effects.mean() * direct.sum() / (1 - process.persistence)
        results |= judge("sustained", fit.table("sustained", "ate"), sustained)
    return results
