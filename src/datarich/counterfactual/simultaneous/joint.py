"""The thesis's estimator: eq. 3.12, over Theta and every unit's parameters at once.

The units' parameters are minimised out for each Theta, which leaves a convex problem in Theta.
"""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.core.errors import EstimationError, InputError
from datarich.core.newton import Local, largest_entry, newton
from datarich.core.solvers import minimize_exponential_sums, projected_gradient
from datarich.counterfactual.loss import exponents
from datarich.counterfactual.simultaneous.fitted import Fitted
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.posterior import Posterior
from datarich.counterfactual.simultaneous.terms import Term, distinct, pairs, triples
from datarich.counterfactual.simultaneous.variables import Range, Variables
from datarich.distributions.norms import l1_support, project_l1
from datarich.panel_models.absorption import summing

_MOST_VALUES = 50_000_000  # of third-order statistics, which is 400 MB
_NEWTON_STEPS = 8  # A unit that needs more has its minimum on the boundary.


def on_unit_box(variables: Variables) -> Variables:
    """Outcomes from -1 to 1, and the other variables scaled down to that if they exceed it."""
    if not all(where.bounded for where in variables.ranges):
        raise InputError("the loss of eq. 3.11 needs finite bounds on the outcomes")
    lower, upper = np.array([[where.lower, where.upper] for where in variables.ranges]).T
    others = np.abs(variables.values[variables.p_y : -1]).max(axis=1).clip(min=1)
    return variables.shifted(
        np.r_[lower + upper, 0 * others] / 2, np.r_[(upper - lower) / 2, others]
    )


def _uniform_moments(where: Range) -> tuple[float, float]:
    """The means of y and its square that centre the statistics (section 3.5.2)."""
    levels = np.array(where.levels)
    return (levels.mean(), np.mean(levels**2)) if where.levels else (0, 1 / 3)


def _third_order(variables: Variables, terms: list[Term]) -> tuple[Array, Array, Array]:
    """Eq. 3.23's statistics, as (entries, units), and each entry's term and outcome.

    A term has an entry for each outcome in it, whose power is centred.
    """
    entries = [(j, t) for j, rows in enumerate(terms) for t in set(rows) if t < variables.p_y]
    if len(entries) * variables.n > _MOST_VALUES:
        raise InputError(f"{len(terms):,} third-order terms are too many; state the patterns")
    statistics = np.empty((len(entries), variables.n))
    for row, (j, t) in zip(statistics, entries, strict=True):
        power = terms[j].count(t)
        levels = np.array(variables.ranges[t].levels)
        centre = np.mean(levels**power) if len(levels) else (power == 2) / 3
        others = variables.values[[u for u in terms[j] if u != t]]
        row[:] = (variables.values[t] ** power - centre) * others.prod(axis=0)
    of_term, of_outcome = np.array(entries, int).reshape(-1, 2).T
    return statistics, of_term, of_outcome


def project(interactions: Array, allowed: Array, alpha: float, beta: float) -> Array:
    """The nearest Theta in the set of eq. 3.8 that is zero where not `allowed`, by Dykstra."""
    p = len(interactions)
    point = interactions * allowed
    correction = 0.0
    for _ in range(500):
        point[:, :p] = (point[:, :p] + point[:, :p].T) / 2
        bounded = project_l1(point + correction, beta, alpha)
        correction = point + correction - bounded
        moved = bounded - point
        point = bounded
        if np.abs(moved).max() < 1e-10:
            break
    point[:, :p] = (point[:, :p] + point[:, :p].T) / 2
    return point


def _dense_units(offsets: Array, y: Array, basis: Array, start: Array, alpha: float) -> Array:
    """Each unit's minimiser with |Dc| at most alpha: Newton's, unless that leaves the set."""
    k = basis.shape[1]
    products = pairs_of(basis)

    def local(points: Array, rows: Array) -> Local:
        terms = np.exp(offsets[rows] - y[rows] * (points @ basis.T)) * y[rows]
        return Local(
            -terms @ basis, (terms * y[rows] @ products).reshape(-1, k, k) + 1e-12 * np.eye(k)
        )

    def largest_field(points: Array) -> Array:
        return largest_entry(points @ basis.T)

    solution = newton(
        local, start, tolerance=1e-8, max_iterations=_NEWTON_STEPS, length=largest_field
    )
    point = solution.point
    hard = ~solution.converged | (largest_field(point) > alpha)
    if hard.any():
        point[hard] = minimize_exponential_sums(
            offsets[hard],
            -y[hard],
            basis,
            np.vstack([basis, -basis]),
            np.full(2 * len(basis), alpha),
            radius=alpha * np.abs(np.linalg.pinv(basis)).sum(axis=1).max(),
            tolerance=1e-9,
        ).point
    return point


def _pooled_field(offsets: Array, y: Array, start: Array, alpha: float) -> Array:
    """The one theta of all units. Each of its entries is a problem of its own."""

    def local(points: Array, rows: Array) -> Local:
        terms = np.exp(offsets[:, rows] - y[:, rows] * points.T) * y[:, rows]
        return Local(-terms.mean(axis=0)[:, None], (terms * y[:, rows]).mean(axis=0)[:, None, None])

    solution = newton(
        local, start[:, None], tolerance=1e-12, max_iterations=20, length=largest_entry
    )
    return solution.point[:, 0].clip(-alpha, alpha)


def _sparse_units(offsets: Array, y: Array, basis: Array, start: Array, alpha: float) -> Array:
    """Each unit's minimiser in the l1 ball that stands for sparsity (appendix 3.A.2)."""

    def objective(points: Array, rows: Array) -> tuple[Array, Array]:
        terms = np.exp(offsets[rows] - y[rows] * (points @ basis.T))
        return terms.sum(axis=1), -(terms * y[rows]) @ basis

    return projected_gradient(
        objective,
        lambda points: project_l1(points, alpha),
        lambda directions: l1_support(directions, alpha),
        start,
        tolerance=1e-7,
        max_iterations=1000,
    ).point


def fit_joint(
    variables: Variables,
    basis: Array,
    allowed: Array,
    *,
    alpha: float,
    beta: float,
    sparse: bool,
    pooled: bool,
    order: int = 2,
) -> Fitted:
    """If `pooled`, all units share one theta, as if nothing were hidden.

    Each of any third-order coefficients is at most `alpha` in size.
    """
    x = variables.values[:-1].T.copy()
    (p, k) = basis.shape
    n = variables.n
    first, second = np.array(list(map(_uniform_moments, variables.ranges))).T
    y = x[:, :p] - first
    squares = x[:, :p] ** 2 - second
    own = np.diag_indices(p)
    field = np.zeros(p)
    coefficients = np.zeros((n, k))

    higher = distinct(triples(pairs(allowed), p), variables.highest_powers()) if order == 3 else []
    statistics, of_term, of_outcome = _third_order(variables, higher)
    size = allowed.size

    def objective(points: Array, _: Array) -> tuple[Array, Array]:
        offsets = exponents(x, 0, points[0, :size].reshape(p, -1), first, second)
        if higher:
            offsets -= (summing(of_outcome, p, points[0, size:][of_term]) @ statistics).T
        if pooled:
            field[:] = _pooled_field(offsets, y, field, alpha)
        else:
            solve = _sparse_units if sparse else _dense_units
            coefficients[:] = solve(offsets, y, basis, coefficients, alpha)
        terms = np.exp(offsets - y * (field + coefficients @ basis.T)) / n
        gradient = -2 * (terms * y).T @ x
        gradient[own] = -(terms * squares).sum(axis=0)
        gradient[:, :p] = (gradient[:, :p] + gradient[:, :p].T) / 2
        further = -np.bincount(of_term, np.vecdot(statistics, terms.T[of_outcome]), len(higher))
        return terms.sum()[None], np.r_[(gradient * allowed).ravel(), further][None]

    def feasible(points: Array) -> Array:
        theta = project(points[0, :size].reshape(p, -1), allowed, alpha, beta)
        return np.r_[theta.ravel(), points[0, size:].clip(-alpha, alpha)][None]

    solution = projected_gradient(
        objective,
        feasible,
        None,
        np.zeros((1, size + len(higher))),
        tolerance=1e-7 * p,
        max_iterations=2000,
    )
    if not solution.converged.all():
        raise EstimationError("the minimisation of eq. 3.11 did not converge")
    objective(solution.point, np.zeros(1))
    theta, further = np.split(solution.point[0], [size])
    model = Model.from_matrix(variables, theta.reshape(p, -1), field, basis)
    if higher:  # Each needs its lower terms listed, to be put into the data's units.
        absent = [each for each in pairs(allowed) if each not in model.terms]
        values = np.r_[model.theta, np.zeros(len(absent)), further]
        model = replace(model, terms=[*model.terms, *absent, *higher], theta=values)
    note = (
        "All units share one theta, so hidden confounding is left in the effects."
        if pooled
        else "This is eq. 3.12, whose effects are biased however many units there are."
    )
    return Fitted(model, Posterior(coefficients, np.zeros((n, k, k)), np.eye(k)), None, (note,))
