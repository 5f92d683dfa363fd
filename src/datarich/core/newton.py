"""Damped Newton's method, for many small smooth convex problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from datarich.core.arrays import Array
from datarich.core.solvers import Solution

_ROUNDING = 1e-9  # the relative rise in a value that does not count as one


class Local(NamedTuple):
    """Each problem's (k,) gradient and (k, k) Hessian at a point and, if it is known, its value."""

    gradient: Array
    hessian: Array
    value: Array | None = None


def largest_entry(steps: Array) -> Array:
    return np.abs(steps).max(axis=1)


def newton(
    local: Callable[[Array, Array], Local],
    start: Array,
    *,
    tolerance: float,
    max_iterations: int,
    length: Callable[[Array], Array] | None = None,
) -> Solution:
    """Minimise each problem from its row of `start`, by steps x <- x - H^-1 g.

    `local(points, rows)` describes the problems numbered `rows`. A step is cut to a `length` of at
    most 1, and halved while it raises the value. A problem ends with the step at which its gap,
    the Newton decrement g' H^-1 g, is under `tolerance`.
    """
    point = start.copy()
    step = np.zeros_like(point)
    lowest = np.full(len(point), np.inf)
    gap = np.full(len(point), np.inf)
    rows: Array = np.arange(len(point))
    iterations = 0
    while len(rows) and iterations < max_iterations:
        iterations += 1
        gradient, hessian, value = local(point[rows] - step[rows], rows)
        moving = rows
        if value is not None:
            worse = value > lowest[rows] + _ROUNDING * np.abs(lowest[rows])
            step[rows[worse]] /= 2
            moving = rows[~worse]
            gradient = gradient[~worse]
            hessian = hessian[~worse]
            lowest[moving] = value[~worse]
        point[moving] -= step[moving]
        full = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        gap[moving] = np.vecdot(gradient, full)
        step[moving] = full if length is None else full / np.maximum(length(full), 1)[:, None]
        rows = rows[~(gap[rows] < tolerance)]
    return Solution(point - step, gap, gap < tolerance, iterations)
