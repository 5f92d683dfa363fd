"""Continuous variables that were rounded, and Sheppard's corrections for their moments.

Rounding to steps of h adds about h^2 / 12 to a variance. More generally, if the density is smooth
over a step, then h^k B_k(x / h + 1/2) has the mean that x^k had before, for Bernoulli's B_k.
"""

import math

import numpy as np

from datarich.core.arrays import Array
from datarich.distributions.basis import Basis
from datarich.distributions.supports import Region, Support

_OFF_GRID = 0.02  # of a step, which values written with few digits may be
_NEGLIGIBLE = 0.01  # the share of a variance that is due to rounding, and so a slope's bias
CORRECTABLE = 0.25  # Past this share, the density is no longer smooth over a step.


def _step(values: Array) -> float:
    levels = np.unique(values)
    if not 1 < len(levels) <= len(values) / 2:
        return 0.0
    gaps = np.diff(levels)
    steps = gaps / gaps.min()
    return gaps.min() * (np.abs(steps - steps.round()) < _OFF_GRID * steps).all()


def rounding_steps(support: Support, x: Array) -> Array:
    """Each continuous coordinate's, or zero if its values lie on no grid."""
    steps = np.zeros(support.dim)
    for at, part in support.blocks():
        if isinstance(part, Region):
            steps[at] = list(map(_step, x[:, at].T))
    return steps


def dithered(support: Support, x: Array) -> Array:
    """With each rounded value drawn anew within its step, since ties would pass for a misfit."""
    half = rounding_steps(support, x) / 2
    low, high = np.clip([x - half, x + half], support.lower, support.upper)
    drawn = low + (high - low) * np.random.default_rng(1).random(x.shape)
    return np.where(support.contains(drawn)[:, None] & (half > 0), drawn, x)


def coarse_rounding(support: Support, x: Array) -> tuple[Array, Array]:
    """Each coordinate's step, and its share of the coordinate's variance given the others.

    Both are zero where that is negligible.
    """
    steps = rounding_steps(support, x)
    if not steps.any():
        return steps, steps
    sd = x.std(axis=0).clip(min=1e-150)
    z = (x - x.mean(axis=0)) / sd
    precision = np.diag(np.linalg.inv(z.T @ z / len(z) + 1e-9 * np.eye(len(sd))))
    shares = (steps / sd) ** 2 / 12 * precision
    return steps * (shares > _NEGLIGIBLE), shares * (shares > _NEGLIGIBLE)


def unrounded_moments(basis: Basis, x: Array, steps: Array) -> tuple[Array, Array]:
    """As `Basis.moments`, for a polynomial's statistics before rounding."""
    from scipy.special import bernoulli

    exponents = basis.exponents
    assert exponents is not None
    powers = range(exponents.max() + 1)
    at_half = bernoulli(powers[-1]) * (2.0 ** (1 - np.array(powers)) - 1)
    values = basis.scale[:, None] * np.ones(len(x))
    for column, step, wanted in zip(x.T, steps, exponents.T, strict=True):
        table = [
            sum(math.comb(k, j) * at_half[j] * step**j * column ** (k - j) for j in range(k + 1))
            for k in powers
        ]
        values *= np.array(table)[wanted]
    return values.mean(axis=1), np.atleast_2d(np.cov(values, bias=True))
