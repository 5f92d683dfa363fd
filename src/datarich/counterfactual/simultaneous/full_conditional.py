"""One outcome given all the rest (eqs. 3.9 and 3.23): its mean, its variance and a draw.

Gauss-Legendre nodes stand in for a continuous outcome, which keeps every moment of the joint
distribution to about four digits.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous.variables import Range

_DROP = 14.0  # in the log density, past which a tail is left out
_CELLS = 256  # of the histogram from which a smooth draw comes
# Nodes for four digits: a least number, and more by the root of each power's coefficient.
_LEAST_NODES = 3.5
_NODES_BY_POWER = (1.0, 3.0, 4.0)

Field = Array | float


@dataclass(frozen=True)
class Site:
    mean: Array
    variance: Array
    draw: Array | None


@functools.cache
def _legendre(count: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return nodes, np.log(weights)


def _window(where: Range, linear: Array, square: Field, cube: Field) -> tuple[Field, Field]:
    """The middle and half the width of the part of the range that matters."""
    lower: Field = where.lower
    upper: Field = where.upper
    width = where.upper - where.lower
    if (
        not where.levels
        and (np.abs(linear).max() + np.abs(square).max() * width) * width > 4 * _DROP
        and np.all(square < 0)
        and not np.any(cube)
    ):
        peak = np.clip(linear / (-2 * square), lower, upper)
        slope = np.abs(linear + 2 * square * peak)
        distance = 2 * _DROP / (slope + np.sqrt(slope**2 - 4 * _DROP * square))
        lower = np.maximum(lower, peak - distance)
        upper = np.minimum(upper, peak + distance)
    return (lower + upper) / 2, (upper - lower) / 2


def site(
    where: Range,
    linear: Array,
    square: Field,
    cube: Field,
    uniform: Array | None = None,
    *,
    smooth: bool = False,
) -> Site:
    """For log densities linear y + square y^2 + cube y^3. The draws are quantiles at `uniform`.

    A continuous outcome's draws fall on nodes unless they are to be `smooth`.
    """
    if np.isinf([where.lower, where.upper]).all():
        variance = np.full_like(linear, -0.5) / square
        noise = None if uniform is None else np.sqrt(variance) * ndtri(uniform + 1e-17)
        return Site(
            linear * variance, variance, None if noise is None else linear * variance + noise
        )

    middle, half = _window(where, linear, square, cube)
    powers = np.ones((4, len(linear)), np.float32)  # of the coordinate that runs from -1 to 1
    np.multiply(linear + (2 * square + 3 * cube * middle) * middle, half, out=powers[1])
    powers[2] = (square + 3 * cube * middle) * half**2
    powers[3] = cube * half**3
    if where.levels:
        nodes = (np.array(where.levels) - middle) / half
        logs = np.zeros(len(where.levels))
    elif smooth:
        nodes = np.arange(1 - _CELLS, _CELLS, 2) / _CELLS
        logs = np.zeros(_CELLS)
    else:
        needed = _LEAST_NODES + np.sqrt(np.abs(powers[1:]).max(axis=1)) @ _NODES_BY_POWER
        nodes, logs = _legendre(int(min(needed, _CELLS)))
    table = np.array([logs, nodes, nodes**2, nodes**3], np.float32)
    mass = table.T @ powers
    mass -= mass.max(axis=0)
    np.exp(mass, out=mass)
    table[0] = 1
    total, first, second = table[:3] @ mass
    first /= total
    variance = (second / total - first**2).clip(min=1e-7) * half**2
    if uniform is None:
        return Site(middle + half * first, variance, None)
    for below, row in itertools.pairwise(mass[:-1]):
        row += below
    target = uniform.astype(np.float32) * total
    index = (mass[:-1] < target).sum(axis=0, dtype=np.int16)
    draw = nodes[index]
    if smooth and not where.levels:
        edges = np.vstack([0 * total, mass[:-1], total])
        units = np.arange(len(total))
        low = edges[index, units]
        high = edges[index + 1, units]
        draw += (2 * ((target - low) / (high - low).clip(min=1e-30)).clip(0, 1) - 1) / _CELLS
    return Site(middle + half * first, variance, middle + half * draw)
