"""Natural statistics: polynomials, sines and cosines, a user's own functions, and their sums."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_matrix, check_count
from datarich.core.errors import InputError
from datarich.distributions.discrete import FiniteSet
from datarich.distributions.supports import Support

MAX_STATISTICS = 5000


class Term(NamedTuple):
    """One statistic. `kind` is "power", "sin" or "cos", with `vector` its exponents or frequencies;
    or else it is a `Function`, and `vector` holds the number of one of its outputs.
    """

    kind: "str | Function"
    vector: tuple[float, ...]


def _terms(kind: str, table: Array) -> list[Term]:
    return [Term(kind, tuple(row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


def _check_size(count: float) -> None:
    if count > MAX_STATISTICS:
        raise InputError(f"that makes {count:,} statistics; the limit is {MAX_STATISTICS:,}")


class Statistics(ABC):
    """An array of functions, Phi(x). The parameter theta has the same shape. `+` joins two."""

    @abstractmethod
    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        """The entries, flattened, and their shape."""

    def __add__(self, other: "Statistics") -> "Statistics":
        return _Joined(self, other) if isinstance(other, Statistics) else NotImplemented


@dataclass(frozen=True)
class _Joined(Statistics):
    first: Statistics
    second: Statistics

    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        terms = [
            t for part in (self.first, self.second) for t in dict.fromkeys(part.terms(support)[0])
        ]
        return terms, (len(terms),)


@dataclass(frozen=True)
class Polynomial(Statistics):
    """The vector of all monomials up to `degree`, lowest first.

    A coordinate with m possible values has no power above m - 1, which would be redundant.

    Args:
        degree: The greatest total power.
    """

    degree: int

    def __post_init__(self) -> None:
        check_count(self.degree, "degree")

    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        dim = support.dim
        levels = np.full(support.dim, np.inf)
        _check_size(math.comb(dim + self.degree, dim) - 1)
        for at, part in support.blocks():
            if isinstance(part, FiniteSet):
                levels[at] = [len(np.unique(column)) for column in part.points.T]
        factors = (
            itertools.combinations_with_replacement(range(dim), d + 1) for d in range(self.degree)
        )
        table = np.array(
            [np.bincount(chosen, minlength=dim) for chosen in itertools.chain(*factors)]
        )
        terms = _terms("power", table[(table < levels).all(axis=1)])
        return terms, (len(terms),)


@dataclass(frozen=True)
class Quadratic(Statistics):
    """The matrix Phi_ij(x) = x_i x_j, so that the density is proportional to exp(x' theta x).

    Args:
        linear: Whether to add linear terms, which makes it the vector `Polynomial(2)`.
    """

    linear: bool = False

    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        if self.linear:
            return Polynomial(2).terms(support)
        _check_size(math.comb(support.dim + 1, 2))
        unit = np.eye(support.dim, dtype=int)
        return _terms("power", unit[:, None] + unit[None, :]), unit.shape


class Monomials(Statistics):
    """Any vector or matrix of monomials.

    Args:
        exponents: The (*shape, dim) powers of each coordinate in each monomial.
    """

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

    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        _check_width(self._exponents, "exponents", support)
        return _terms("power", self._exponents), self._exponents.shape[:-1]


class Trigonometric(Statistics):
    """The statistics sin(f'x) and cos(f'x), as a (k, 2) matrix.

    Args:
        frequencies: (k, dim), with a row for each f.
    """

    def __init__(self, frequencies: ArrayLike) -> None:
        self._frequencies = as_matrix(frequencies, "frequencies")

    def __repr__(self) -> str:
        return f"Trigonometric({self._frequencies.tolist()})"

    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        _check_width(self._frequencies, "frequencies", support)
        rows = self._frequencies.tolist()
        return [Term(kind, tuple(row)) for row in rows for kind in ("sin", "cos")], (len(rows), 2)


class Function(Statistics):
    """Your own statistics. They must be bounded on the support, and need not be smooth.

    Args:
        function: It takes (n, dim) points, and returns a column for each statistic.
        names: One for each statistic.
    """

    def __init__(self, function: Callable[[Array], ArrayLike], names: str | Sequence[str]) -> None:
        self.function = function
        self.names = [names] if isinstance(names, str) else list(names)

    def __repr__(self) -> str:
        return f"Function({self.names})"

    def terms(self, support: Support) -> tuple[list[Term], tuple[int, ...]]:
        return [Term(self, (number,)) for number in range(len(self.names))], (len(self.names),)

    def __call__(self, x: Array) -> Array:
        values = np.asarray(self.function(x), dtype=float)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != (len(x), len(self.names)) or not np.isfinite(values).all():
            raise InputError(
                f"the function for {self.names} must return finite values of shape "
                f"(n, {len(self.names)}) all over the support; it returned {values.shape}"
            )
        return values


def _check_width(table: Array, name: str, support: Support) -> None:
    if table.shape[-1] != support.dim:
        raise InputError(
            f"the {name} have {table.shape[-1]} coordinates, the support {support.dim}"
        )
