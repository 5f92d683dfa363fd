"""Points and weights that integrate over a support, and that are dense where the data are.

They are quasi-random draws from a known density q, with the weights 1 / q. Under q each coordinate
has a histogram of the data, widened to the whole support, and a Gaussian copula joins them.
"""

from typing import NamedTuple

import numpy as np

from datarich.core.arrays import Array
from datarich.distributions.discrete import FiniteSet
from datarich.distributions.supports import Support

MAX_COORDINATES = 20  # With more, a few points take nearly all of the weight.
REPLICATES = 8  # independent sets of points, whose differences measure the error
POINTS = REPLICATES * 2**12
_BINS = 32
_EVEN_SHARE = 0.2  # of a histogram, which is spread evenly over the data's range
_BEYOND_SHARE = 0.1  # of the points, which have some coordinate beyond that range
_INDEPENDENT_SHARE = 0.1  # of the points, which ignore the copula, so that no weight is huge
_SHRINKAGE = 0.02  # of the copula's correlations, for the same reason
_ROWS = 20_000  # which are enough to shape q


class Nodes(NamedTuple):
    points: Array
    log_weights: Array
    replicate: Array


def _outward(gap: float, first: float) -> Array:
    """Distances across a gap, in steps that double from each of its ends."""
    steps = first * (2.0 ** np.arange(1, 60) - 1)
    steps = steps[steps < gap / 2]
    return np.r_[steps, gap - steps[::-1], gap] if gap > 0 else steps


def _continuous(values: Array, lower: float, upper: float, beyond: float) -> tuple[Array, Array]:
    """The edges of a histogram's bins, and its distribution function there."""
    low = values.min()
    high = values.max()
    levels = np.linspace(0, 1, _BINS + 1)
    edges = np.unique(np.r_[np.quantile(values, levels), low + (high - low) * levels[1:-1]])
    counts = np.histogram(values, edges)[0]
    masses = (1 - _EVEN_SHARE) * counts / len(values) + _EVEN_SHARE * np.diff(edges) / (high - low)
    below, above = (_outward(gap, values.std() / 4) for gap in (low - lower, upper - high))
    # Without room for a whole step, a gap is filled as densely as the range is.
    tails = [
        np.full(len(d), beyond / 2 / len(d) if len(d) > 1 else _EVEN_SHARE * d.sum() / (high - low))
        for d in (below, above)
    ]
    masses = np.r_[tails[0], masses, tails[1]]
    return np.r_[low - below[::-1], edges, high + above], np.r_[0, masses.cumsum()] / masses.sum()


def _discrete(codes: Array, count: int) -> tuple[Array, Array]:
    """As `_continuous`, with a bin of width one for each point."""
    masses = (1 - _EVEN_SHARE) * np.bincount(codes, minlength=count) / len(codes)
    return np.arange(count + 1), np.r_[0, np.cumsum(masses + _EVEN_SHARE / count)]


def coordinates(support: Support) -> int:
    """A finite set counts as one."""
    return sum(1 if isinstance(part, FiniteSet) else part.dim for _, part in support.blocks())


def nodes(support: Support, x: Array) -> Nodes:
    from scipy.spatial import KDTree
    from scipy.special import ndtr, ndtri
    from scipy.stats import qmc

    count = coordinates(support)
    histograms = []
    scores = []
    some = slice(None, None, -(-len(x) // _ROWS))
    for at, part in support.blocks():
        if isinstance(part, FiniteSet):
            codes = KDTree(part.points).query(x[some, at])[1]
            histograms.append(_discrete(codes, len(part.points)))
            scores.append(np.interp(codes + 0.5, *histograms[-1]))
            continue
        for values, lower, upper in zip(x[:, at].T, part.lower, part.upper, strict=True):
            histograms.append(_continuous(values, lower, upper, _BEYOND_SHARE / count))
            scores.append(np.interp(values[some], *histograms[-1]))
    normal = ndtri(np.clip(scores, 1e-4, 1 - 1e-4))
    correlation = np.atleast_2d(np.corrcoef(normal + 1e-9 * np.cos(np.arange(normal.shape[1]))))
    root = np.linalg.cholesky((1 - _SHRINKAGE) * correlation + _SHRINKAGE * np.eye(count))

    sets = [
        qmc.Sobol(count + 1, seed=seed).random(POINTS // REPLICATES) for seed in range(REPLICATES)
    ]
    cube = np.vstack(sets).T.clip(1e-12, 1 - 1e-12)
    z = ndtri(cube[:-1])
    z = np.where(cube[-1] < _INDEPENDENT_SHARE, z, root @ z)
    white = np.linalg.solve(root, z)
    log_copula = ((z**2 - white**2).sum(axis=0)) / 2 - np.log(np.diag(root)).sum()
    log_q = np.logaddexp(np.log1p(-_INDEPENDENT_SHARE) + log_copula, np.log(_INDEPENDENT_SHARE))
    columns = []
    for levels, (edges, cumulative) in zip(ndtr(z), histograms, strict=True):
        bins = np.searchsorted(cumulative[1:-1], levels)
        log_q += np.log(np.diff(cumulative)[bins] / np.diff(edges)[bins])
        columns.append((np.interp(levels, cumulative, edges), bins))

    drawn = iter(columns)
    points = np.empty((POINTS, support.dim))
    inside = np.ones(POINTS, bool)
    for at, part in support.blocks():
        if isinstance(part, FiniteSet):
            points[:, at] = part.points[next(drawn)[1]]
        else:
            points[:, at] = np.transpose([next(drawn)[0] for _ in range(part.dim)])
            inside &= part.contains(points[:, at])
    replicate = np.arange(POINTS) * REPLICATES // POINTS
    return Nodes(points[inside], -log_q[inside], replicate[inside])
