"""Score matching for polynomials on a continuous support, with extra moment conditions.

Integration by parts gives, for any smooth psi and any matrix W(x) with no flux through the
support's boundary, E[div(W grad psi) + (grad psi)' W grad log f] = 0. That is linear in theta and
free of the partition function. With the statistics as psi it is score matching. Adding every
monomial that divides one, and weighting the conditions optimally, brings it close to the MLE.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.core.sandwich import sandwich
from datarich.distributions.basis import Basis
from datarich.distributions.supports import Region, monomials

ROWS_PER_CONDITION = 50  # below this, estimated weights do more harm than good
_ROWS = 2048  # at a time


def divisors(exponents: Array) -> Array:
    ranges = (itertools.product(*(range(a + 1) for a in row)) for row in exponents.tolist())
    return np.array(sorted({divisor for product in ranges for divisor in product})[1:])


def _derivative(x: Array, exponents: Array, *coordinates: int) -> tuple[Array, Array]:
    """The monomials whose derivative by these coordinates is not zero, and its values."""
    lowered = exponents.copy()
    factor = np.ones(len(exponents))
    for i in coordinates:
        factor *= lowered[:, i]
        lowered[:, i] -= 1
    rows = np.flatnonzero(factor)
    return rows, factor[rows, None] * monomials(x, lowered[rows])


class _Direction(NamedTuple):
    """One rank-one part of W: its weight, and the derivatives along it that are not zero."""

    weight: Array | float
    test_rows: Array
    tests: Array
    statistic_rows: Array
    statistics: Array


class Stein:
    """The loss is quadratic: the conditions' mean, offsets + slopes @ coordinates, weighted."""

    def __init__(self, x: Array, basis: Basis, efficient: bool) -> None:
        self._x = x
        self._basis = basis
        self._exponents = cast(Array, basis.exponents)
        self._tests = divisors(self._exponents)
        # The divisors span the same functions about any centre, and are best conditioned here.
        self._centre = x.mean(axis=0)
        self._scale = x.std(axis=0).clip(min=1e-100)
        m = len(self._tests)
        k = len(basis)
        offsets = np.zeros(m)
        slopes = np.zeros((m, k))
        energy = np.zeros((m, m))
        for own, directions in self._parts():
            offsets += own.sum(axis=1) / len(x)
            for weight, rows, tests, columns, statistics in directions:
                slopes[np.ix_(rows, columns)] += (weight * tests) @ statistics.T / len(x)
                energy[np.ix_(rows, rows)] += (weight * tests) @ tests.T / len(x)

        def weigh(covariance: Array) -> None:
            self._weighted = slopes.T @ inverse(covariance)
            self._hessian = self._weighted @ slopes
            self._linear = self._weighted @ offsets

        weigh(energy)  # This is score matching.
        self._spread = self._second_moment(-inverse(self._hessian) @ self._linear)
        if efficient and len(x) >= ROWS_PER_CONDITION * m:
            weigh(self._spread)

    def _parts(self) -> Iterator[tuple[Array, list[_Direction]]]:
        """For a chunk of rows: div(W grad psi), and W's directions."""
        exponents = self._exponents
        tests = self._tests
        scale = self._scale
        for x in np.array_split(self._x, -(-len(self._x) // _ROWS)):
            x = np.asfortranarray(x)
            z = (x - self._centre) / scale
            own = np.zeros((len(tests), len(x)))
            directions = []
            for at, part in self._basis.support.blocks():
                diagonal, outer, divergence = cast(Region, part).diffusion(x[:, at])
                coordinates = list(enumerate(range(at.start, at.stop)))
                for a, i in coordinates:
                    rows, first = _derivative(z, tests, i)
                    columns, statistics = _derivative(x, exponents, i)
                    statistics *= self._basis.scale[columns, None]
                    directions.append(
                        _Direction(diagonal[a], rows, first / scale[i], columns, statistics)
                    )
                    own[rows] += divergence[a] * first / scale[i]
                    rows, second = _derivative(z, tests, i, i)
                    own[rows] += diagonal[a] * second / scale[i] ** 2
                if outer is None:
                    continue
                along = np.zeros_like(own), np.zeros((len(exponents), len(x)))
                for u, direction in zip(outer, directions[-len(outer) :], strict=True):
                    along[0][direction.test_rows] += u * direction.tests
                    along[1][direction.statistic_rows] += u * direction.statistics
                for (a, i), (b, j) in itertools.product(coordinates, repeat=2):
                    rows, second = _derivative(z, tests, i, j)
                    own[rows] -= outer[a] * outer[b] * second / (scale[i] * scale[j])
                every = np.arange(len(tests)), np.arange(len(exponents))
                directions.append(_Direction(-1.0, every[0], along[0], every[1], along[1]))
            yield own, directions

    def _second_moment(self, point: Array) -> Array:
        total = np.zeros((len(self._tests),) * 2)
        for values, directions in self._parts():
            for weight, rows, tests, columns, statistics in directions:
                values[rows] += tests * (weight * (point[columns] @ statistics))
            total += values @ values.T
        return total / len(self._x)

    def evaluate(self, point: Array) -> tuple[float, Array]:
        bend = self._hessian @ point
        return float(point @ (self._linear + bend / 2)), self._linear + bend

    def hessian(self) -> Array:
        return self._hessian

    def covariance(self) -> Array:
        return sandwich(inverse(self._hessian) @ self._weighted, self._spread / len(self._x))

    def unbounded(self) -> bool:
        return False
