"""The two stages of section 3.7: eq. 3.11 over the shared parameters, then over each unit's.

A unit is a row x = (y, a, v), with its p_y outcomes first. `interactions` is the thesis's
(p_y, p) matrix Theta, and `fields` are its theta: one p_y-vector, or one for each unit.
Outcomes lie in [-x_max, x_max].
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.solvers import Solution, minimize_exponential_sums, projected_gradient
from datarich.counterfactual.loss import exponents
from datarich.distributions.norms import l1_support, project_l1

_UNITS = 512  # at a time, to stay in the processor's cache


def fit_shared(
    x: Array, p_y: int, x_max: float, alpha: float, beta: float, tolerance: float
) -> Solution:
    """Minimise the loss over one shared field and the interactions, an outcome at a time.

    Row t of the solution is (Theta_t, theta_t), with every entry at most `alpha` in size and
    Theta_t at most `beta` in l1 norm (Assumption 3.1). The gap is that of the loss's logarithm.
    """
    # Centred regressors need a tenth of the steps, but move the field and so its bound. That
    # problem, with the bound loosened, supplies the start.
    y = np.ascontiguousarray(x[:, :p_y].T)
    means = x.mean(axis=0)
    loose = alpha + 2 * beta * np.abs(means).max()
    start = np.zeros((p_y, x.shape[1] + 1))
    start = _descend(y, x - means, x_max, start, alpha, beta, loose, tolerance / 4).point
    start[:, -1] -= 2 * (start[:, :-1] @ means - np.diag(start) * means[:p_y])
    return _descend(y, x, x_max, start, alpha, beta, alpha, tolerance)


def _descend(
    y: Array,
    x: Array,
    x_max: float,
    start: Array,
    alpha: float,
    beta: float,
    field_bound: float,
    tolerance: float,
) -> Solution:
    design = np.column_stack([2 * x, np.ones(len(x))])
    squares = y**2 - x_max**2 / 3

    def objective(points: Array, rows: Array) -> tuple[Array, Array]:
        own = np.arange(len(rows)), rows
        slopes = -points
        slopes[own] = 0
        totals = np.zeros(len(rows))
        gradient = np.zeros_like(points)
        diagonal = np.zeros(len(rows))
        for first in range(0, len(x), _UNITS):
            units = slice(first, first + _UNITS)
            outcome = y[rows, units]
            square = squares[rows, units]
            terms = slopes @ design[units].T
            terms *= outcome
            terms -= points[own][:, None] * square
            np.exp(np.minimum(terms, 500, out=terms), out=terms)
            totals += terms.sum(axis=1)
            diagonal -= np.vecdot(terms, square)
            terms *= outcome
            gradient -= terms @ design[units]
        gradient[own] = diagonal
        return np.log(totals), gradient / totals[:, None]

    return projected_gradient(
        objective,
        lambda points: np.column_stack(
            [project_l1(points[:, :-1], beta, alpha), points[:, -1].clip(-field_bound, field_bound)]
        ),
        lambda rows: l1_support(rows[:, :-1], beta, alpha) + field_bound * np.abs(rows[:, -1]),
        start,
        tolerance=tolerance,
        max_iterations=10_000,
    )


def fit_units(
    x: Array,
    field: Array,
    directions: Array,
    interactions: Array,
    x_max: float,
    alpha: float,
    tolerance: float,
    bound: float,
) -> Solution:
    """Minimise each unit's loss over its own field + directions @ c, and return the (n, k) c.

    Every entry of the unit's field is at most `alpha` in size, and every entry of c at most
    `bound`.
    """
    limits = np.r_[np.full(len(field), alpha), np.full(directions.shape[1], bound)]
    k = directions.shape[1]
    rows = np.vstack([directions, np.eye(k)])
    centre = np.r_[field, np.zeros(k)]
    parts = [
        minimize_exponential_sums(
            exponents(units, field, interactions, 0, x_max**2 / 3),
            -units[:, : len(field)],
            directions,
            np.vstack([rows, -rows]),
            np.r_[limits - centre, limits + centre],
            radius=bound,
            tolerance=tolerance,
        )
        for units in np.array_split(x, -(-len(x) // _UNITS))
    ]
    return Solution(
        np.concatenate([part.point for part in parts]),
        np.concatenate([part.gap for part in parts]),
        np.concatenate([part.converged for part in parts]),
        max(part.iterations for part in parts),
    )
