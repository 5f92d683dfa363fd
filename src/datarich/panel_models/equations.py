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
    free: Array,
    *,
    information: Callable[[Array], Array] | None,
    failure: str,
) -> Solved:
    """Find where the (units, coefficients) `scores` sum to zero, by Broyden's method.

    Minus their derivative is `information(beta)`, or else is measured by differences.
    """

    def slope(beta: Array, now: Array) -> Array:
        if information is not None:
            return information(beta)[np.ix_(free, free)]
        matrix = np.zeros((len(free), len(free)))
        for j in np.flatnonzero(free):
            step = 1e-6 * max(abs(beta[j]), 1)
            moved = scores(beta + step * (np.arange(len(beta)) == j))
            matrix[:, j] = (now - moved).sum(axis=0) / step
        return matrix[np.ix_(free, free)]

    beta = np.zeros(len(free))
    now = scores(beta)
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
            step /= max(np.abs(step).max(), 1)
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
