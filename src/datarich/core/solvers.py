"""Convex solvers. Each stops on a bound on the distance to the least value, and returns it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, pairs_of

_MEMORY = 10  # recent values, the worst of which a step may not exceed
SUFFICIENT_DECREASE = 1e-4  # Armijo's share of the gain that the gradient promises
_BACKTRACKS = 40  # each of which quarters the step
_TO_BOUNDARY = 0.99  # the share of the way there that an interior step may go
_MOST_GROWTH = 2  # of a term's logarithm in a step, past which Newton's model of it fails
_FIRST_SLACK = 0.1  # at the least, as a share of the polytope's radius
_LEAST_CENTRING = 0.03  # the share of the duality gap that a step may aim for
_AHEAD = 0.1  # how far the barrier may run ahead of the residual, or of the tolerance


@dataclass(frozen=True)
class Solution:
    """One problem a row. `gap` bounds how far each row's value is above its minimum."""

    point: Array
    gap: Array
    converged: Array
    iterations: int


def projected_gradient(
    objective: Callable[[Array, Array], tuple[Array, Array]],
    project: Callable[[Array], Array],
    support: Callable[[Array], Array] | None,
    start: Array,
    *,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Minimise many smooth convex functions over one convex set, a row each.

    Spectral steps with a non-monotone line search (Birgin, Martinez and Raydan, 2000).
    `objective(points, rows)` returns the values and gradients of the problems numbered `rows`.
    `support(directions)` is the set's support function, which gives the Frank-Wolfe gap. Without
    it the gap is no bound, but the gain that a unit step promises.
    """
    solution = project(start)
    gaps = np.full(len(start), np.inf)
    rows: Array = np.arange(len(start))
    point = solution.copy()
    value, gradient = objective(point, rows)
    recent = np.tile(value[:, None], _MEMORY)
    step = np.ones_like(value)
    for iteration in range(max_iterations + 1):
        best = support(-gradient) if support else -np.vecdot(gradient, project(point - gradient))
        solution[rows] = point
        gaps[rows] = np.vecdot(gradient, point) + best
        unsolved = ~(gaps[rows] <= tolerance)
        if iteration == max_iterations or not unsolved.any():
            break
        if not unsolved.all():
            rows, point, gradient, recent, step = (
                array[unsolved] for array in (rows, point, gradient, recent, step)
            )
        move = project(point - step[:, None] * gradient) - point
        ceiling = recent.max(axis=1)
        ceiling += 1e-13 * np.abs(ceiling)
        value, moved = objective(point + move, rows)
        for _ in range(_BACKTRACKS):
            worse = ~(value <= ceiling + SUFFICIENT_DECREASE * np.vecdot(gradient, move))
            if not worse.any():
                break
            move[worse] /= 4
            value[worse], moved[worse] = objective(point[worse] + move[worse], rows[worse])
        change = moved - gradient
        curvature = np.vecdot(move, change)
        # Alternating the two Barzilai-Borwein lengths copes with ill conditioning.
        above, below = (
            (np.vecdot(move, move), curvature)
            if iteration % 2
            else (curvature, np.vecdot(change, change))
        )
        np.divide(above, below, out=step, where=curvature > 1e-100)
        point = point + move
        gradient = moved
        recent[:, iteration % _MEMORY] = value
    return Solution(solution, gaps, gaps <= tolerance, iteration)


def minimize_exponential_sums(
    offsets: Array,
    slopes: Array,
    design: Array,
    constraints: Array,
    limits: Array,
    *,
    radius: float,
    tolerance: float,
    max_iterations: int = 100,
) -> Solution:
    """For each row i, minimise sum_t exp(offsets_it + slopes_it (design z)_t) over a polytope.

    The polytope is constraints @ z <= limits, and no coordinate exceeds `radius` in it. This is a
    primal-dual interior-point method; the gap is relative to the row's value.
    """
    n = len(offsets)
    k = design.shape[1]
    solution = np.zeros((n, k))
    gaps = np.full(n, np.inf)
    design_pairs = pairs_of(design)
    constraint_pairs = pairs_of(constraints)
    rows: Array = np.arange(n)
    point: Array = solution.copy()
    length: Array = np.full((n, 1), 0.5)
    offsets = offsets - offsets.max(axis=1, keepdims=True)
    slack = np.tile(np.maximum(limits, _FIRST_SLACK * radius), (n, 1))
    dual = np.exp(offsets).sum(axis=1, keepdims=True) / (len(limits) * slack)
    for iteration in range(max_iterations + 1):
        terms = np.exp(offsets + slopes * (point @ design.T))
        gradient = (terms * slopes) @ design
        excess = point @ constraints.T + slack - limits
        duality = np.vecdot(slack, dual)
        residual = np.abs(gradient + dual @ constraints).sum(axis=1)
        solution[rows] = point
        gaps[rows] = np.maximum(
            (duality + 2 * radius * residual) / terms.sum(axis=1), np.abs(excess).max(axis=1)
        )
        unsolved = ~(gaps[rows] <= tolerance)
        if iteration == max_iterations or not unsolved.any():
            break
        if not unsolved.all():
            state = (rows, point, length, offsets, slopes, slack, dual)
            rows, point, length, offsets, slopes, slack, dual = (a[unsolved] for a in state)
            terms, gradient, excess, duality, residual = (
                a[unsolved] for a in (terms, gradient, excess, duality, residual)
            )
        # Aim the barrier lower after a long step, but not below what the residual can follow.
        target = np.maximum((1 - length[:, 0]) ** 2, _LEAST_CENTRING) * duality
        target = np.maximum(target, np.minimum(_AHEAD * residual, duality))
        target = np.maximum(target, _AHEAD * tolerance * terms.sum(axis=1))[:, None] / len(limits)
        stiffness = dual / slack
        centring = target / slack + stiffness * excess
        hessian = (terms * slopes**2) @ design_pairs + stiffness @ constraint_pairs
        right = -(gradient + centring @ constraints)
        move = np.linalg.solve(hessian.reshape(-1, k, k), right[..., None])[..., 0]
        toward = move @ constraints.T
        slack_move = -excess - toward
        dual_move = centring + stiffness * toward - dual
        strain = np.maximum(-slack_move / slack, -dual_move / dual).max(axis=1) / _TO_BOUNDARY
        strain = np.maximum(strain, (slopes * (move @ design.T)).max(axis=1) / _MOST_GROWTH)
        length = 1 / np.maximum(strain, 1)[:, None]
        point = point + length * move
        slack += length * slack_move
        dual += length * dual_move
    return Solution(solution, gaps, gaps <= tolerance, iteration)
