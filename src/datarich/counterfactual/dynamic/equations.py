"""Solving estimating equations, and each unit's share in the solution's error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.sandwich import standard_errors

DIVERGED = 50  # A standardised coefficient this large is on its way to infinity.
_REFRESH = 6  # steps, after which the updated derivative is measured afresh
_TOLERANCE = 1e-4  # of a standard error, for the last step
_LEAST_CURVATURE = 0.05  # below which Broyden's update would nearly divide by zero


@dataclass(frozen=True)
class Solved:
    """Coefficients, zero where not `free`, and the (units, coefficients) parts of their error."""

    beta: Array
    free: Array
    influence: Array


def solve(
    scores: Callable[[Array], Array],
    information: Callable[[Array, Array], Array],
    start: Array,
    free: Array,
    measured: Array,
    *,
    longest: float,
    failure: str,
) -> Solved:
    """Find where the (units, coefficients) `scores` sum to zero, by Broyden's method.

    `information(beta, scores)` is about minus their derivative. That is measured by differences for
    the coefficients marked `measured`. No step is larger than `longest`.
    """

    def slope(beta: Array, now: Array) -> Array:
        matrix = information(beta, now).copy()
        for j in np.flatnonzero(measured & free):
            step = 1e-6 * max(abs(beta[j]), 1)
            matrix[:, j] = (now - scores(beta + step * (np.arange(len(beta)) == j))).sum(
                axis=0
            ) / step
        return matrix[np.ix_(free, free)]

    beta = start.copy()
    now = scores(start)
    try:
        for iteration in range(100):
            if iteration % _REFRESH == 0:
                bread = np.linalg.inv(slope(beta, now))
            total = now.sum(axis=0)[free]
            step = bread @ total
            if (np.abs(step) <= _TOLERANCE * standard_errors(now[:, free] @ bread.T) + 1e-12).all():
                influence = np.zeros_like(now)
                influence[:, free] = np.linalg.solve(slope(beta, now), now[:, free].T).T
                return Solved(beta, free, influence)
            step /= max(np.abs(step).max() / longest, 1)
            beta[free] += step
            now = scores(beta)
            guess = bread @ (total - now.sum(axis=0)[free])
            if np.abs(beta).max() > DIVERGED or not np.isfinite(guess).all():
                break
            if step @ guess > _LEAST_CURVATURE * step @ step:
                bread += np.outer(step - guess, step @ bread) / (step @ guess)
    except np.linalg.LinAlgError:
        pass
    raise EstimationError(failure)
