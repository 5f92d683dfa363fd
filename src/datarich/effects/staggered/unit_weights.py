"""Weights that make the controls' history look like a cohort's, as in synthetic controls.

With s_j a unit's history less its own mean, and s the cohort's, the weights w minimise

    |s - sum_j w_j s_j|^2 / (2 k) + sum_j w_j log w_j,

so w_j is proportional to exp(s_j' t), for a tilt t that solves a small convex problem. The penalty
k grows as in synthetic difference-in-differences (Arkhangelsky et al., 2021).
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.newton import Local, newton
from datarich.panel_models.regression import shares

# Of their penalty, in the limit of nearly equal weights. Entropy keeps weights positive, and so
# spreads them more. From 0.1 to 0.3, errors on real outcomes differ by a few per cent.
_PENALTY_SHARE = 0.2
_LONGEST_STEP = 2  # in a log weight


def tilted(logs: Array, prior: Array) -> Array:
    """Weights in proportion to prior times exp(logs), in each row of the prior."""
    logs = np.where(np.atleast_2d(prior).any(axis=0), logs, -np.inf)
    return shares(prior * np.exp(logs - np.nan_to_num(logs.max(), neginf=0)))


def find_tilt(shapes: Array, prior: Array, goal: Array, cells: int) -> Array:
    """For the controls' (units, times) `shapes`, and a cohort that has so many treated `cells`."""
    times = shapes.shape[1]
    size = np.diff(shapes).std() if times > 1 else 0
    if not size:
        return np.zeros(times)
    shapes = (shapes - goal) / size
    penalty = _PENALTY_SHARE * np.sqrt(cells) * times / len(shapes)

    def local(points: Array, _: Array) -> Local:
        weights = tilted(shapes @ points[0], prior)
        mean = weights @ shapes
        rooted = shapes * np.sqrt(weights)[:, None]
        curvature = rooted.T @ rooted - np.outer(mean, mean) + penalty * np.eye(times)
        return Local((mean + penalty * points[0])[None], curvature[None])

    def length(steps: Array) -> Array:
        return np.ptp(steps @ shapes.T, axis=1) / (2 * _LONGEST_STEP)

    start = np.zeros((1, times))
    return newton(local, start, tolerance=1e-10, max_iterations=100, length=length).point[0] / size
