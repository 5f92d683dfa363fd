"""The logistic models with common slopes: the likelihood given each unit's count of ones.

Without lagged outcomes the count removes the unit effect exactly (Chamberlain, 1980). With them a
trace remains, and is evaluated at the effect that the count itself implies, much as by Bartolucci
and Nigro (2012).
"""

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.core.newton import Local, largest_entry, newton
from datarich.counterfactual.dynamic.design import Design
from datarich.panel_models.equations import Solved, solve

_BLOCK_VALUES = 2_000_000  # of the forward recursion, held at a time
SEPARATED = (
    "the regressors predict some outcomes perfectly, so the coefficients have no finite value; "
    "use common slopes, fewer covariates or the linear link"
)


def histories(lags: int) -> Array:
    """(states, lags) recent outcomes. After outcome y, state s is (2s + y) mod 2^lags."""
    return (np.arange(2**lags)[:, None] >> np.arange(lags)) & 1


def _expected_residuals(chances: Array, y: Array, used: Array) -> Array:
    """The (periods, states, units) means of y - chance in each state, given the count of ones.

    `chances` has that shape too. Cells that are not `used` keep their outcomes, and do not count.
    """
    periods, states, n = chances.shape
    totals = (y * used).sum(axis=0).astype(int)
    width = periods + 1
    one = np.where(used[:, None], chances, y[:, None])[:, :, None]
    zero = 1 - one
    after = [(2 * np.arange(states) + outcome) % states for outcome in (0, 1)]
    forward = np.zeros((periods + 1, states, width + 1, n))
    forward[0, 0, 0] = 1
    for t in range(periods):
        now = forward[t, :, : t + 1]
        following = forward[t + 1]
        for state in range(states):
            raised = now[state] * one[t, state]
            following[after[0][state], : t + 1] += now[state] * zero[t, state]
            following[after[1][state], : t + 1] += raised * ~used[t]
            following[after[1][state], 1 : t + 2] += raised * used[t]
    backward = np.zeros((states, width + 1, n))
    found = np.zeros_like(chances)
    backward[:, totals, np.arange(n)] = 1 / forward[-1].sum(axis=0)[totals, np.arange(n)]
    for t in range(periods - 1, -1, -1):
        low = backward[after[0], : t + 1]
        high = backward[after[1], : t + 2]
        high = np.where(used[t], high[:, 1:], high[:, :-1])
        found[t] = (one[t] * zero[t])[:, 0] * (forward[t, :, : t + 1] * (high - low)).sum(axis=1)
        backward = zero[t] * low + one[t] * high
    return found


def _implied_effects(index: Array, used: Array, totals: Array) -> Array:
    """The unit effects at which the chances add up to the counts."""
    share = totals / used.sum(axis=1)
    start = np.log(share / (1 - share)) - (index * used).sum(axis=1) / used.sum(axis=1)

    def local(effects: Array, rows: Array) -> Local:
        chances = expit(index[rows] + effects) * used[rows]
        curvature = (chances * (1 - chances)).sum(axis=1) + 1e-9
        return Local((chances.sum(axis=1) - totals[rows])[:, None], curvature[:, None, None])

    # They are differentiated by differences, and so must be exact.
    solution = newton(
        local, start[:, None], tolerance=1e-16, max_iterations=20, length=largest_entry
    )
    return solution.point[:, 0]


def informative(design: Design) -> Array:
    """The units whose outcome changes, or all if there are no unit effects."""
    totals = (design.y * design.used).sum(axis=1)
    return (totals > 0) & (totals < design.used.sum(axis=1)) | (not design.spec.unit_effects)


def logit_scores(design: Design, beta: Array) -> Array:
    """Each unit's gradient of the likelihood, given its count of ones if it has an effect."""
    if not design.spec.unit_effects:
        return design.collect(design.x * (design.y - expit(design.predict(beta))))
    lag_rows = design.lag_rows
    states = histories(design.spec.lags)
    moving = np.flatnonzero(informative(design))
    size = max(_BLOCK_VALUES // (design.used.shape[1] ** 2 * len(states)), 8)
    cells = np.zeros_like(design.x)
    carried = beta[design.index[lag_rows]]
    for start in range(0, len(moving), size):
        rows = moving[start : start + size]
        x = design.x[:, rows]
        y = design.y[rows]
        used = design.used[rows]
        index = design.predict(beta, x[: lag_rows.start])
        totals = (y * used).sum(axis=1)
        typical = np.outer(totals / used.sum(axis=1), carried.sum(axis=0))
        index += _implied_effects(index + typical, used, totals)[:, None]
        chances = expit(index.T[:, None] + (states @ carried).T[..., None])
        expected = _expected_residuals(chances, y.T, np.ascontiguousarray(used.T))
        observed = used * (y - expit(index + np.einsum("jit,jt->it", x[lag_rows], carried)))
        cells[:, rows] = x * (observed - expected.sum(axis=1).T)
        by_lag = x[lag_rows] * observed - np.einsum("tsi,sj->jit", expected, states)
        cells[lag_rows.start :, rows] = by_lag
    return design.collect(cells)


def fit_logit(design: Design, free: Array) -> Solved:
    def information(beta: Array) -> Array:
        chances = expit(design.predict(beta))
        return design.gram(design.used * chances * (1 - chances))

    return solve(
        lambda beta: logit_scores(design, beta),
        free,
        information=None if design.spec.unit_effects else information,
        failure=SEPARATED,
    )
