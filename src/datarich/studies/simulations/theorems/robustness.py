"""Corollaries 4.1 and 4.2, Proposition 4.4 and Theorem 4.3, on square panels of appendix 4.H.

A spoiled propensity is 1/2 throughout, and spoiled mean outcomes are 0. With `alpha`, outcomes
follow eq. 4.89 from an initial 0, and the estimator is eq. 4.93 with alpha known.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.cells import Cells
from datarich.effects.thesis.crossfit import CrossFittedSVD
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations import effects


@dataclass(frozen=True)
class Data:
    size: int = 500  # N = M
    rank: int = 3  # of the propensities and of the mean outcomes
    alpha: float = 0.0


@dataclass(frozen=True)
class Method:
    estimator: Literal["dr", "oi", "ipw"] = "dr"
    spoiled: Literal["neither", "propensity", "outcomes", "both"] = "neither"
    terms: int | None = None  # J of eq. 4.93. Unset: log N / (2 log(1 / alpha)), as advised


TRUTH = ("size", "rank")


def check(data: Data, method: Method) -> None:
    require(data.size >= 50, "size", "must be at least 50")
    require(1 <= data.rank <= 4, "rank", "must be from 1 to 4")
    require(0 <= data.alpha < 0.9, "alpha", "must be from 0 to below 0.9")
    require(method.terms is None or 1 <= method.terms < 50, "terms", "must be from 1 to 49")


def cost(data: Data, method: Method) -> Cost:
    return Cost(
        0.01 + data.size**2 * (2e-7 + 3e-11 * data.size), 16 * data.size**2, 200 * data.size**2
    )


def draw_truth(rng: np.random.Generator, size: int, rank: int) -> Arrays:
    data = effects.Data(size, size, rank, rank)
    return effects.draw_truth(rng, **{name: getattr(data, name) for name in effects.TRUTH})


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """The outcomes are y_t - alpha y_t-1, which is all that eq. 4.93 uses when alpha is known."""
    return effects.generate(effects.Data(data.size, data.size), truth, rng)


def _completion_error(estimate: Array, truth: Array) -> float:
    """Eq. 4.16: the root mean square error of the worst column."""
    return float(np.sqrt(np.mean((estimate - truth) ** 2, axis=0).max()))


def _discounted(values: Array, alpha: float, terms: int) -> Array:
    """The sum of alpha^s values[t - s] over s < terms, with each period as the last."""
    return np.convolve(values, alpha ** np.arange(terms))[: len(values)]


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    cells = Cells.of(sample["outcomes"], sample["treatments"])
    ranks = data.rank, data.rank * (data.rank + 1), data.rank**2  # those of Proposition 4.4
    fitted = CrossFittedSVD(ranks).nuisances(cells)
    propensity = fitted.propensity
    outcomes = np.array([fitted.control, fitted.treated])
    if method.spoiled in ("propensity", "both"):
        propensity = np.full_like(propensity, 0.5)
    if method.spoiled in ("outcomes", "both"):
        outcomes[:] = 0
    columns = DoublyRobust(cells, Nuisances(propensity, *outcomes)).effects("ate", None)
    estimates = columns.details | {"dr": columns.means[1] - columns.means[0]}
    advised = np.ceil(np.log(data.size) / (-2 * np.log(data.alpha))) if data.alpha else 1
    errors = _discounted(estimates[method.estimator], data.alpha, method.terms or int(advised))
    errors -= _discounted(truth["effect"], data.alpha, data.size)
    arms = zip(outcomes, (truth["control"], truth["treated"]), strict=True)
    return {
        "error": np.sqrt(np.mean(errors**2)),
        "propensity_error": _completion_error(propensity, truth["propensity"]),
        "outcome_error": sum(_completion_error(*arm) for arm in arms),
    }
