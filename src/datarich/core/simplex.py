"""Least squares over weights that are not negative and sum to one."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError

_FEW = 300  # columns, for which an active set takes a few milliseconds
_MAX_STEPS = 200  # of Newton's method at one ridge, which seldom needs 30
_EASING = 30.0  # Each ridge is so many times the next, whose solver starts from its solution.
_TOLERANCE = 1e-8  # of the objective, or of the rows' number if that is more
_UNCONVERGED = "the solver for the weights did not converge"


def _project(points: Array) -> Array:
    """The nearest weights: the points less one level, or zero where they are below it."""
    points = points - points.max()
    falling = -np.sort(-points)
    levels = (falling.cumsum() - 1) / np.arange(1, len(points) + 1)
    return (points - levels[falling > levels][-1]).clip(min=0)


def _on_support(columns: Array, ridge: float) -> Array:
    """The minimiser over weights of any sign that sum to one."""
    mean = columns.mean(axis=1)
    left, sizes, right = np.linalg.svd(columns - mean[:, None], full_matrices=False)
    change = (sizes / (sizes**2 + ridge) * (mean @ left)) @ right
    return 1 / columns.shape[1] - (change - change.mean())


def _by_active_set(columns: Array, ridge: float) -> Array:
    """The u >= 0 that minimises |A u|^2 + ridge |u|^2 + (sum u - 1)^2 is a multiple of w."""
    from scipy.optimize import nnls

    count = columns.shape[1]
    stacked = np.vstack([columns, np.sqrt(ridge) * np.eye(count), np.ones(count)])
    try:
        multiple = nnls(stacked, np.eye(1, len(stacked), len(stacked) - 1)[0], maxiter=50 * count)[
            0
        ]
    except RuntimeError:
        raise EstimationError(_UNCONVERGED) from None
    return multiple / multiple.sum()


def _gains(columns: Array, ridge: float, weights: Array) -> Array:
    """How fast the objective falls toward each column, as a share. At a minimum none is above 0."""
    residuals = columns @ weights
    value = residuals @ residuals + ridge * weights @ weights
    return (value - residuals @ columns - ridge * weights) / max(value, len(columns))


def _newton(columns: Array, ridge: float, residuals: Array) -> tuple[Array, Array]:
    """Newton's method on r = A w, where w is the projection of -A' r / ridge. It gives r and w."""

    def at(residuals: Array) -> tuple[Array, float]:
        weights = _project(-residuals @ columns / ridge)
        fitted = columns @ weights
        return weights, residuals @ (residuals - 2 * fitted) - ridge * weights @ weights

    weights, value = at(residuals)
    for _ in range(_MAX_STEPS):
        support = weights > 0
        step = columns[:, support] @ _on_support(columns[:, support], ridge) - residuals
        for length in 0.5 ** np.arange(20):
            moved, lower = at(residuals + length * step)
            if lower < value:
                break
        else:
            break
        residuals = residuals + length * step
        weights = moved
        value = lower
        if length == 1 and np.array_equal(weights > 0, support):
            break
    return residuals, weights


def _by_dual(columns: Array, ridge: float) -> Array:
    """For weights that are spread over many columns. Its time is linear in their number."""
    residuals = np.zeros(len(columns))
    size = max(np.median((columns**2).sum(axis=0)), ridge)
    for easing in range(int(np.log(size / ridge) / np.log(_EASING)), -1, -1):
        residuals, weights = _newton(columns, ridge * _EASING**easing, residuals)
    if _gains(columns, ridge, weights).max() > np.sqrt(_TOLERANCE):
        raise EstimationError(_UNCONVERGED)
    return weights


def simplex_least_squares(columns: Array, goal: Array, ridge: float) -> Array:
    """The w that minimises |columns w - goal|^2 + ridge |w|^2, for noise of about size one.

    It starts from the columns nearest the goal, and adds others until none would gain. The ridge
    must be above zero.
    """
    columns = columns - goal[:, None]
    working = np.argsort((columns**2).sum(axis=0), kind="stable")[:_FEW]
    while len(working) <= 2 * _FEW:
        weights = np.bincount(working, _by_active_set(columns[:, working], ridge), columns.shape[1])
        gains = _gains(columns, ridge, weights)
        gains[working] = 0
        best = np.argsort(-gains)[:_FEW]
        if gains[best[0]] <= _TOLERANCE:
            return weights
        working = np.r_[np.flatnonzero(weights), best[gains[best] > _TOLERANCE]]
    return _by_dual(columns, ridge)
