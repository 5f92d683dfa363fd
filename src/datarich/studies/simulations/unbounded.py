"""Families with infinite limits, which section 2.8 leaves to future work.

"gaussian" has three correlated variables on all of space, "half-line" is a normal that is cut at
zero, and "double-well" has the log density x^2 - x^4 / 4 on the whole line.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.inference import critical_value
from datarich.distributions.statistics import Polynomial, Quadratic
from datarich.distributions.supports import Box
from datarich.family.fit import fit_family
from datarich.family.model import Family
from datarich.studies.engine.answers import LEVEL
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations.family import theta_answer

_PRECISION = np.eye(3) + 0.4 * (np.eye(3, k=1) + np.eye(3, k=-1))
_FAMILIES = {
    "gaussian": (Family(Box(-np.inf, np.inf, 3), Quadratic()), -_PRECISION / 2),
    "half-line": (Family(Box(0, np.inf), Polynomial(2)), np.array([1, -0.5])),
    "double-well": (Family(Box(-np.inf, np.inf), Polynomial(4)), np.array([0, 1, 0, -0.25])),
}
_NO_MASS = 12  # Beyond it, each density is below 1e-25 of its peak.


@dataclass(frozen=True)
class Data:
    model: Literal["gaussian", "half-line", "double-well"] = "gaussian"
    n: int = 1000


@dataclass(frozen=True)
class Method:
    pass


def check(data: Data, method: Method) -> None:
    require(data.n >= 50, "n", "must be at least 50")


def cost(data: Data, method: Method) -> Cost:
    return Cost(0.05 + 3e-6 * data.n, 24 * data.n, 2e8 + 400 * data.n)


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """In one dimension, by the inverse of the distribution function on a fine grid."""
    if data.model == "gaussian":
        return {"x": rng.multivariate_normal(np.zeros(3), np.linalg.inv(_PRECISION), data.n)}
    family, theta = _FAMILIES[data.model]
    edges = np.linspace(max(family.support.lower[0], -_NO_MASS), _NO_MASS, 20_001)
    density = np.exp(np.polynomial.polynomial.polyval((edges[1:] + edges[:-1]) / 2, [0, *theta]))
    below = np.r_[0, density.cumsum()] / density.sum()
    return {"x": np.interp(rng.random((data.n, 1)), below, edges)}


def target(sample: Arrays, data: Data, truth: Arrays) -> Array:
    """Theta."""
    return _FAMILIES[data.model][1]


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return theta_answer(fit_family(sample["x"], _FAMILIES[data.model][0]))


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    try:
        found = answer(sample, data, method, truth, rng)
    except EstimationError:
        return {"error": np.nan, "coverage": np.nan, "converged": False}
    errors = found["estimate"] - target(sample, data, truth)
    return {
        "error": np.linalg.norm(errors),
        "coverage": np.mean(np.abs(errors) <= critical_value(LEVEL) * found["se"]),
        "converged": True,
    }
