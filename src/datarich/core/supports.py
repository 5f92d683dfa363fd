"""Bounded sets that data live on, with their uniform distributions in closed form.

Points are rows of an (n, dim) array. A monomial is a row of a (k, dim) array of exponents.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_matrix, check_count, check_positive
from datarich.core.errors import InputError

MAX_GRID_CELLS = 10_000_000
_ROUNDING = 1e-9


def monomials(x: Array, exponents: Array) -> Array:
    """The (k, n) values of k monomials at n points."""
    powers = [np.ascontiguousarray(x.T)]
    for _ in range(1, int(exponents.max())):
        powers.append(powers[-1] * powers[0])
    values = np.empty((len(exponents), len(x)))
    for row, exponent in zip(values, exponents.tolist(), strict=True):
        first, *rest = [powers[a - 1][i] for i, a in enumerate(exponent) if a] or [1.0]
        np.multiply(first, rest.pop() if rest else 1.0, out=row)
        for factor in rest:
            row *= factor
    return values


class Support(ABC):
    """A bounded set inside the box from `lower` to `upper`."""

    lower: Array
    upper: Array

    @property
    def dim(self) -> int:
        return len(self.lower)

    @abstractmethod
    def contains(self, x: Array) -> Array:
        """Whether each point lies in the set."""

    @abstractmethod
    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        """n independent uniform points."""

    @abstractmethod
    def moments(self, exponents: Array) -> Array:
        """The mean of each monomial under the uniform distribution."""

    def largest(self, exponents: Array) -> Array:
        """An upper bound on each monomial's absolute value."""
        return np.prod(np.maximum(-self.lower, self.upper) ** exponents, axis=1)


class Box(Support):
    """The product of intervals. A limit is one number, or one for each coordinate."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike, dim: int | None = None) -> None:
        dim = max(np.size(lower), np.size(upper)) if dim is None else dim
        check_count(dim, "dim")
        try:
            self.lower = np.broadcast_to(np.asarray(lower, dtype=float), dim)
            self.upper = np.broadcast_to(np.asarray(upper, dtype=float), dim)
        except (TypeError, ValueError):
            raise InputError(f"each limit of the box must be one number or {dim}") from None
        if not (np.isfinite([self.lower, self.upper]).all() and (self.lower < self.upper).all()):
            raise InputError(f"a box needs finite limits with lower < upper, not {self!r}")

    def __repr__(self) -> str:
        return f"Box({self.lower.tolist()}, {self.upper.tolist()})"

    def contains(self, x: Array) -> Array:
        slack = _ROUNDING * (self.upper - self.lower)
        return ((x >= self.lower - slack) & (x <= self.upper + slack)).all(axis=1)

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        return (rng.random((self.dim, n)).T * (self.upper - self.lower)) + self.lower

    def moments(self, exponents: Array) -> Array:
        power = exponents + 1
        integrals = (self.upper**power - self.lower**power) / power
        return np.prod(integrals / (self.upper - self.lower), axis=1)


class _Ball(Support):
    order: ClassVar[int]

    def __init__(self, radius: float = 1.0, *, dim: int) -> None:
        check_positive(radius, "radius")
        check_count(dim, "dim")
        self.radius = float(radius)
        self.lower, self.upper = np.full(dim, -self.radius), np.full(dim, self.radius)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.radius:g}, dim={self.dim})"

    def contains(self, x: Array) -> Array:
        return np.linalg.norm(x, self.order, axis=1) <= self.radius * (1 + _ROUNDING)

    def moments(self, exponents: Array) -> Array:
        q, p = self.order, self.dim

        def moment(exponent: list[int]) -> float:
            if any(a % 2 for a in exponent):
                return 0.0
            log = sum(math.lgamma((a + 1) / q) - math.lgamma(1 / q) for a in exponent)
            log += math.lgamma(1 + p / q) - math.lgamma(1 + (p + sum(exponent)) / q)
            return math.exp(log) * self.radius ** sum(exponent)

        return np.array([moment(exponent) for exponent in exponents.tolist()])

    def largest(self, exponents: Array) -> Array:
        degree = exponents.sum(axis=1)
        shares = exponents / np.maximum(degree, 1)[:, None]
        return self.radius**degree * np.prod(shares ** (exponents / self.order), axis=1)


class L1Ball(_Ball):
    """The points whose absolute values sum to at most `radius`."""

    order = 1

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        spacings = rng.standard_exponential((self.dim + 1, n))
        signs = 1 - 2 * rng.integers(0, 2, (self.dim, n), dtype=bool).astype(np.int8)
        return (spacings[:-1] * (self.radius / spacings.sum(axis=0)) * signs).T


class L2Ball(_Ball):
    """The points within Euclidean distance `radius` of the origin."""

    order = 2

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        # Dropping two coordinates of a uniform point on a sphere leaves one in a ball.
        normal = rng.standard_normal((self.dim + 2, n))
        return (normal[:-2] * (self.radius / np.linalg.norm(normal, axis=0))).T


class FiniteSet(Support):
    """The distinct rows of `points`."""

    def __init__(self, points: ArrayLike) -> None:
        self.points = np.unique(as_matrix(points, "points"), axis=0)
        self.lower, self.upper = self.points.min(axis=0), self.points.max(axis=0)

    def __repr__(self) -> str:
        return f"FiniteSet({len(self.points)} points in {self.dim} dimensions)"

    def contains(self, x: Array) -> Array:
        # Coordinate by coordinate, each row gets the number of its prefix among the points'.
        found = np.ones(len(x), dtype=bool)
        known, asked = np.zeros(len(self.points), dtype=np.int64), np.zeros(len(x), dtype=np.int64)
        for ours, theirs in zip(self.points.T, x.T, strict=True):
            levels, codes = np.unique(ours, return_inverse=True)
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, theirs)
            found &= np.abs(levels[nearest] - theirs) <= _ROUNDING * np.abs(levels).max()
            prefixes, known = np.unique(known * len(levels) + codes, return_inverse=True)
            wanted = asked * len(levels) + nearest
            asked = np.searchsorted(prefixes, wanted).clip(max=len(prefixes) - 1)
            found &= prefixes[asked] == wanted
        return found

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        return self.points[rng.integers(len(self.points), size=n)]

    def moments(self, exponents: Array) -> Array:
        return np.array([monomials(self.points, row[None]).mean() for row in exponents])


def discretize(support: Support, bins: int) -> FiniteSet:
    """The centres of a grid's cells that lie in the support, with `bins` cells a coordinate."""
    check_count(bins, "bins")
    if bins**support.dim > MAX_GRID_CELLS:
        raise InputError(
            f"{bins} bins in {support.dim} dimensions make {float(bins) ** support.dim:.0e} cells; "
            f"the limit is {MAX_GRID_CELLS:.0e}"
        )
    centres = (np.arange(bins) + 0.5) / bins
    axes = support.lower[:, None] + np.outer(support.upper - support.lower, centres)
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, support.dim)
    inside = support.contains(grid)
    if not inside.any():
        raise InputError(f"no cell of a grid with {bins} bins has its centre in {support!r}")
    return FiniteSet(grid[inside])
