"""Each coordinate given the others, as a choice among finitely many alternatives.

A discrete block's alternatives are its points. A continuous coordinate's are the points of a
lattice through its own value. Given that lattice the choice is exactly a softmax, so nothing is
integrated, and the statistics need not be smooth.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from datarich.core.arrays import Array
from datarich.distributions.basis import Basis
from datarich.distributions.discrete import FiniteSet
from datarich.distributions.supports import Region, Support

_VALUES = 400_000  # of statistics, held at a time
_UNIFORM_POINTS = 32  # of a lattice, when there are no data to size it by
_POINTS = (12, 64)  # the fewest that follow a density's shape, and the most that are affordable
_SITE_STATISTICS = 30  # about the most that involve one coordinate
_MARGIN = 0.25  # of the data's range, beyond each of its ends
_CORRELATED_ROWS = 10_000  # which are enough to size a lattice by
_REACH = 10  # lattices' widths beyond them, which stand for an infinite limit
_ZOOM_DECADES = 2.5  # of a close look's window, below the whole one


class Lattices(NamedTuple):
    """For each coordinate, the window that lattices fill and their number of points."""

    lower: Array
    upper: Array
    points: Array

    @classmethod
    def over(cls, support: Support) -> "Lattices":
        return cls(support.lower, support.upper, np.full(support.dim, _UNIFORM_POINTS))

    @classmethod
    def around(cls, x: Array) -> "Lattices":
        """Somewhat beyond the data, with steps near each coordinate's spread given the others."""
        lower = x.min(axis=0)
        upper = x.max(axis=0)
        sd = x.std(axis=0).clip(min=1e-150)
        centred = (x[:_CORRELATED_ROWS] - x.mean(axis=0)) / sd
        correlation = centred.T @ centred / len(centred) + 1e-6 * np.eye(len(sd))
        steps = (
            (1 + 2 * _MARGIN) * (upper - lower) / sd * np.sqrt(np.diag(np.linalg.inv(correlation)))
        )
        margin = _MARGIN * (upper - lower)
        return cls(lower - margin, upper + margin, steps.clip(*_POINTS).astype(int))


def softmax(logits: Array) -> tuple[Array, Array]:
    """Over the first axis: the probabilities, and the logarithm of the normaliser."""
    peak = logits.max(axis=0)
    weights = np.exp(logits - peak)
    total = weights.sum(axis=0)
    return weights / total, peak + np.log(total)


def sites(support: Support) -> Iterator[tuple[slice, slice, Support]]:
    """The coordinates that change together, those of their block, and that block."""
    for at, part in support.blocks():
        if isinstance(part, FiniteSet):
            yield at, at, part
        else:
            yield from ((slice(i, i + 1), at, part) for i in range(at.start, at.stop))


def alternatives(
    x: Array, site: tuple[slice, slice, Support], lattices: Lattices, shrink: Array | float = 0.0
) -> tuple[Array, Array]:
    """The site's (alternatives, n, width) values, and which are in the support.

    `shrink` from 0 to 1 takes that much of a point off the lattice's count, to vary its step.
    """
    own, at, part = site
    if isinstance(part, FiniteSet):
        shape = len(part.points), len(x)
        return np.broadcast_to(part.points[:, None], (*shape, part.dim)), np.ones(shape, dtype=bool)
    i = own.start
    lower, upper = (limit[i - at.start] for limit in cast(Region, part).limits(x[:, at]))
    lower = np.maximum(lower, lattices.lower[i])
    upper = np.minimum(upper, lattices.upper[i])
    step = (upper - lower).clip(min=1e-300) / (lattices.points[i] - shrink)
    position = np.floor((x[:, i] - lower) / step).clip(0, lattices.points[i] - 1)
    offsets = np.arange(lattices.points[i])[:, None] - position
    values = x[:, i] + offsets * step
    inside = (values <= upper) | (offsets <= 0)
    return np.where(inside, values, x[:, i])[..., None], inside


def _moved(x: Array, own: slice, values: Array) -> Array:
    """The rows with the site set to each alternative in turn."""
    moved = np.repeat(x.T[:, None], len(values), axis=1)
    moved[own] = values.transpose(2, 0, 1)
    return moved.reshape(x.shape[1], -1).T


def statistics_at(basis: Basis, x: Array, own: slice, values: Array) -> Array:
    """The (involved statistics, alternatives, n) values with the site set to each alternative."""
    flat = basis.values(_moved(x, own, values), basis.involving(own))
    return flat.reshape(len(flat), *values.shape[:2])


def site_logits(
    basis: Basis, point: Array, x: Array, own: slice, values: Array, inside: Array
) -> Array:
    """The (alternatives, n) log densities, up to a constant for each row."""
    logits = np.tensordot(point[basis.involving(own)], statistics_at(basis, x, own, values), 1)
    if basis.has_base:
        logits += basis.log_base(_moved(x, own, values)).reshape(logits.shape)
    return np.where(inside, logits, -np.inf)


def row_chunks(x: Array, basis: Basis) -> list[Array]:
    return np.array_split(x, -(-len(x) * _POINTS[0] * min(len(basis), _SITE_STATISTICS) // _VALUES))


def _windows(
    sweep: int, x: Array, lattices: Lattices, support: Support, rng: np.random.Generator
) -> Lattices:
    """In turn: the whole lattices, and a close look in a random window for detail between their
    points. Where the support is wider, every other look is a wide one, so that all of it is
    reached.
    """
    whole = lattices.lower[:, None], lattices.upper[:, None]
    reach = _REACH * (whole[1] - whole[0])
    ends = support.lower[:, None], support.upper[:, None]
    limits = np.where(np.isinf(ends), (whole[0] - reach, whole[1] + reach), ends)
    zoom = rng.random(x.T.shape)
    wider = np.log10((limits[1] - limits[0]) / (whole[1] - whole[0]).clip(min=1e-300) + 1e-300)
    decades = np.where((wider > 0) & (sweep % 4 == 3), wider + 1, -_ZOOM_DECADES)
    width = (whole[1] - whole[0]) * 10 ** (decades * zoom)
    lower = x.T - width * rng.random(x.T.shape)
    if sweep % 2:
        return Lattices(
            np.maximum(lower, limits[0]), np.minimum(lower + width, limits[1]), lattices.points
        )
    outside = (whole[0] > x.T) | (whole[1] < x.T)  # Such a coordinate stays where it is.
    return Lattices(
        np.where(outside, x.T, whole[0]), np.where(outside, x.T, whole[1]), lattices.points
    )


def gibbs(
    basis: Basis,
    point: Array,
    start: Array,
    lattices: Lattices,
    sweeps: int,
    rng: np.random.Generator,
) -> Array:
    """The end of one chain from each row of `start`."""
    draws = start.copy()
    for x in row_chunks(draws, basis):
        for sweep in range(sweeps):
            windows = _windows(sweep, x, lattices, basis.support, rng)
            for site in sites(basis.support):
                values, inside = alternatives(x, site, windows, rng.random(len(x)))
                logits = site_logits(basis, point, x, site[0], values, inside)
                below = softmax(logits)[0].cumsum(axis=0)
                chosen = (below < rng.random(len(x)) * below[-1]).sum(axis=0)
                x[:, site[0]] = values[chosen, np.arange(len(x))]
    return draws
