"""Fitting a polynomial in standardised variables, where its terms are far from collinear."""

import math

import numpy as np

from datarich.core.arrays import Array
from datarich.distributions.discrete import FiniteSet, Product
from datarich.distributions.statistics import Monomials
from datarich.distributions.supports import Box, Support
from datarich.family.losses.stein import divisors
from datarich.family.model import Family


def standardise(family: Family, x: Array) -> tuple[Family, Array, Array]:
    """An equivalent family and sample, and the matrix that takes their coordinates back.

    Only a polynomial that has every divisor of its terms stays itself when its variables shift.
    """
    exponents = family.basis.exponents
    if exponents is None or family.log_base or len(divisors(exponents)) > len(exponents):
        return family, x, np.eye(len(family.basis))
    centre = x.mean(axis=0)
    scale = x.std(axis=0)
    scale[scale <= 1e-13 * np.abs(centre)] = 1
    parts: list[Support] = []
    for at, part in family.support.blocks():
        if isinstance(part, Box):
            part = Box(*((limit - centre[at]) / scale[at] for limit in (part.lower, part.upper)))
        elif isinstance(part, FiniteSet):
            part = FiniteSet((part.points - centre[at]) / scale[at])
        else:
            centre[at] = 0
            scale[at] = 1
        parts.append(part)

    # By the binomial theorem, back[b, a] is the coefficient of x^b in ((x - centre) / scale)^a.
    back = np.ones((len(exponents),) * 2)
    powers = range(exponents.max() + 1)
    for column, c, s in zip(exponents.T, centre, scale, strict=True):
        table = [[math.comb(a, b) * (-c) ** max(a - b, 0) / s**a for a in powers] for b in powers]
        back *= np.array(table)[np.ix_(column, column)]
    support = parts[0] if len(parts) == 1 else Product(*parts)
    return (
        Family(support, Monomials(exponents)),
        (x - centre) / scale,
        back / family.basis.scale[:, None],
    )
