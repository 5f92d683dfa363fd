"""Theorem 2.2, for the statistics sin(f x) and cos(f x) on [-1, 1], with f = pi and 2 pi.

The theorem's covariance B^-1 A B^-1 and the Fisher information are found by quadrature. With the
centred statistics F and w = exp(-theta' F), A = E[w^2 F F'] and B = E[w F F'].
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.distributions.statistics import Trigonometric
from datarich.distributions.supports import Box
from datarich.family.fit import fit_family
from datarich.family.model import Family
from datarich.studies.engine.protocol import Arrays, Cost, require

_FREQUENCIES = np.pi * np.array([[1], [2]])
_THETA = np.array([[0.8, -0.5], [0.4, 0.6]])
_ESTIMATORS: tuple[Any, ...] = ("screening", "likelihood")
_NODES = 200  # of Gauss and Legendre's rule, which is exact here to rounding


@dataclass(frozen=True)
class Data:
    n: int = 4000


@dataclass(frozen=True)
class Method:
    pass


TRUTH = ()


def check(data: Data, method: Method) -> None:
    require(data.n >= 100, "n", "must be at least 100")


def cost(data: Data, method: Method) -> Cost:
    return Cost(0.02 + 1e-6 * data.n, 24 * data.n, 1e8 + 200 * data.n)


def _family() -> Family:
    return Family(Box(-1, 1, 1), Trigonometric(_FREQUENCIES))


def _statistics(x: Array) -> Array:
    angles = _FREQUENCIES * x
    return np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(-1, len(x))


def draw_truth(rng: np.random.Generator) -> Arrays:
    """Whole periods have a mean of 0, so these statistics are centred."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    statistics = _statistics(nodes)
    w = np.exp(-_THETA.ravel() @ statistics)
    density = weights / w / np.sum(weights / w)
    a, b = (statistics * (density * w**power) @ statistics.T for power in (2, 1))
    information = np.cov(statistics, aweights=density, ddof=0)
    covariance = np.linalg.solve(b, np.linalg.solve(b, a).T)
    return {"covariance": covariance, "bound": np.linalg.inv(information)}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """By rejection from the uniform, under the bound that each frequency's amplitude gives."""
    peak = np.linalg.norm(_THETA, axis=1).sum()
    kept = np.empty(0)
    while len(kept) < data.n:
        x = rng.uniform(-1, 1, 2 * data.n)
        kept = np.r_[kept, x[rng.random(len(x)) < np.exp(_THETA.ravel() @ _statistics(x) - peak)]]
    return {"x": kept[: data.n, None]}


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    """The moments of the errors, whitened by the theorem's covariance, and their size."""
    screening, mle = (
        np.sqrt(data.n) * (fit_family(sample["x"], _family(), method=name).theta - _THETA).ravel()
        for name in _ESTIMATORS
    )
    z = np.linalg.solve(np.linalg.cholesky(truth["covariance"]), screening)
    bound = np.trace(truth["bound"])
    return {
        "variance_over_theorem": np.mean(z**2),
        "third_moment": np.mean(z**3),
        "fourth_cumulant": np.mean(z**4 - 6 * z**2 + 3),
        "error_beyond_mle": (screening @ screening - mle @ mle) / bound,
    }
