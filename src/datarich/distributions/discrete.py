"""Finite supports, and products that mix them with continuous ones."""

import math

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_columns, check_count
from datarich.core.errors import InputError, listing
from datarich.distributions.supports import ROUNDING, Support, monomials

MAX_GRID_CELLS = 10_000_000
_LARGEST_CODE = 2**62  # past which rows are numbered afresh, so as not to overflow


class FiniteSet(Support):
    """A support that can be listed.

    Args:
        points: A row for each point, or the values of one coordinate. Repeats count once.
    """

    def __init__(self, points: ArrayLike) -> None:
        self.points = np.unique(as_columns(points, "points"), axis=0)
        self.labels = getattr(points, "columns", None)
        self.lower = self.points.min(axis=0)
        self.upper = self.points.max(axis=0)

    def __repr__(self) -> str:
        return f"FiniteSet({len(self.points)} points in {self.dim} dimensions)"

    def contains(self, x: Array) -> Array:
        # A row is coded as a number, whose digits are its coordinates' ranks among the points'.
        found = np.ones(len(x), dtype=bool)
        known = np.zeros(len(self.points), dtype=np.int64)
        asked = np.zeros(len(x), dtype=np.int64)
        for ours, theirs in zip(self.points.T, x.T, strict=True):
            levels, ranks = np.unique(ours, return_inverse=True)
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, theirs)
            found &= np.abs(levels[nearest] - theirs) <= ROUNDING * np.abs(levels).max()
            if max(known.max(), asked.max(initial=0)) >= _LARGEST_CODE // len(levels):
                codes = np.unique(np.r_[known, asked], return_inverse=True)[1]
                known, asked = np.split(codes, [len(known)])
            known = known * len(levels) + ranks
            asked = asked * len(levels) + nearest
        return found & np.isin(asked, known)

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        return self.points[rng.integers(len(self.points), size=n)]

    def moments(self, exponents: Array) -> Array:
        return np.array([monomials(self.points, row[None]).mean() for row in exponents])

    def characteristic(self, frequencies: Array) -> Array:
        return np.array([np.exp(1j * self.points @ row).mean() for row in frequencies])

    def from_cube(self, cube: Array) -> Array:
        return self.points[(cube[:, 0] * len(self.points)).astype(int)]


class Product(Support):
    """The coordinates of several supports side by side, which may mix discrete and continuous.

    Args:
        parts: The supports, in the order of their coordinates.
    """

    def __init__(self, *parts: Support) -> None:
        if not parts or not all(isinstance(part, Support) for part in parts):
            raise InputError("a Product takes one or more supports, such as Box and FiniteSet")
        self.parts = [block for part in parts for _, block in part.blocks()]
        self.lower = np.concatenate([part.lower for part in self.parts])
        self.upper = np.concatenate([part.upper for part in self.parts])

    def __repr__(self) -> str:
        return f"Product({listing(map(repr, self.parts), 4)})"

    def blocks(self) -> list[tuple[slice, Support]]:
        ends = np.cumsum([part.dim for part in self.parts]).tolist()
        return [
            (slice(end - part.dim, end), part) for end, part in zip(ends, self.parts, strict=True)
        ]

    def contains(self, x: Array) -> Array:
        return np.logical_and.reduce([part.contains(x[:, at]) for at, part in self.blocks()])

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        return np.hstack([part.uniform(n, rng) for part in self.parts])

    def moments(self, exponents: Array) -> Array:
        return np.prod([part.moments(exponents[:, at]) for at, part in self.blocks()], axis=0)

    def characteristic(self, frequencies: Array) -> Array | None:
        means = [part.characteristic(frequencies[:, at]) for at, part in self.blocks()]
        known = [mean for mean in means if mean is not None]
        return np.prod(known, axis=0) if len(known) == len(means) else None

    def from_cube(self, cube: Array) -> Array:
        return np.hstack([part.from_cube(cube[:, 3 * at.start :]) for at, part in self.blocks()])


def enumerate_points(support: Support, limit: int) -> Array | None:
    """All of the support's points, if they are finite and, for a product, at most `limit`."""
    if isinstance(support, FiniteSet):
        return support.points
    tables = [part.points for _, part in support.blocks() if isinstance(part, FiniteSet)]
    if len(tables) < len(support.blocks()) or math.prod(map(len, tables)) > limit:
        return None
    choices = np.indices([len(table) for table in tables]).reshape(len(tables), -1)
    return np.hstack([table[rows] for table, rows in zip(tables, choices, strict=True)])


def discretize(support: Support, bins: int) -> FiniteSet:
    """Replace a continuous support by a grid.

    Args:
        support: A box or a ball.
        bins: The number of cells along each coordinate.

    Returns:
        The set of the centres of the grid's cells that lie in the support.
    """
    check_count(bins, "bins")
    if not support.bounded:
        raise InputError(f"{support!r} has an infinite limit, so no grid covers it")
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
