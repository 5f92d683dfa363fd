"""Natural statistics, and the minimal coordinates in which they are fitted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.core.supports import Support, monomials


def monomial_name(exponent: Array) -> str:
    """Such as "x0^2 x3", with columns counted from 0."""
    return " ".join(f"x{i}^{a}" if a > 1 else f"x{i}" for i, a in enumerate(exponent) if a)


class Statistics(ABC):
    """An array of monomials, Phi(x). The parameter theta has the same shape."""

    @abstractmethod
    def exponents(self, dim: int) -> Array:
        """The (*shape, dim) exponents of the entries."""


@dataclass(frozen=True)
class Quadratic(Statistics):
    """Phi_ij(x) = x_i x_j, so that the density is proportional to exp(x' theta x)."""

    def exponents(self, dim: int) -> Array:
        unit = np.eye(dim, dtype=int)
        return unit[:, None] + unit[None, :]


class Monomials(Statistics):
    """Any vector or matrix of monomials, given by its (*shape, dim) exponents."""

    def __init__(self, exponents: ArrayLike) -> None:
        table = np.asarray(exponents)
        if table.ndim not in (2, 3) or table.dtype.kind not in "iu" or (table < 0).any():
            raise InputError(
                "exponents must be whole numbers from 0, shaped (k, dim) or (k1, k2, dim)"
            )
        if (table.sum(axis=-1) == 0).any():
            raise InputError("a constant is not a statistic, but one row of exponents is all zero")
        self._exponents = table.astype(int)

    def __repr__(self) -> str:
        return f"Monomials({self._exponents.tolist()})"

    def exponents(self, dim: int) -> Array:
        if self._exponents.shape[-1] != dim:
            raise InputError(
                f"the exponents have {self._exponents.shape[-1]} coordinates, the support {dim}"
            )
        return self._exponents


class Basis:
    """Each distinct monomial once.

    A symmetric matrix of statistics holds its off-diagonal entries twice. Scaling those by
    sqrt(2) makes the map from coordinates to theta preserve the Frobenius norm.
    """

    def __init__(self, statistics: Statistics, dim: int) -> None:
        table = statistics.exponents(dim)
        self.shape = table.shape[:-1]
        self.exponents, index, counts = np.unique(
            table.reshape(-1, dim), axis=0, return_inverse=True, return_counts=True
        )
        self._index, self.scale = index.ravel(), np.sqrt(counts)
        symmetric = table.ndim == 3 and np.array_equal(table, table.swapaxes(0, 1))
        if len(counts) != (len(table) * (len(table) + 1) // 2 if symmetric else index.size):
            repeated = monomial_name(self.exponents[counts.argmax()])
            raise InputError(f"the statistic {repeated} is listed more than once")

    def __len__(self) -> int:
        return len(self.exponents)

    def to_theta(self, coordinates: Array) -> Array:
        return (coordinates / self.scale)[self._index].reshape(self.shape)

    def from_theta(self, theta: Array) -> Array:
        return np.bincount(self._index, theta.ravel()) / self.scale

    def centred(self, x: Array, support: Support) -> Array:
        """The (k, n) statistics less their uniform means (Definition 2.1)."""
        values = monomials(x, self.exponents)
        values -= support.moments(self.exponents)[:, None]
        values *= self.scale[:, None]
        return values
