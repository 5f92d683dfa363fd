"""Intervals for expected outcomes, from a unit's own uncertainty and the shared parameters'."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.sandwich import Clustering, standard_errors

_DIRECTIONS = 32  # random ones, for the shared parameters' small part in a unit's interval

_AVERAGED = 3e6  # cells times directions, for their part in an average

_LEAST_AVERAGED = 200  # units from which that part is taken

_BLOCK = 100_000  # cells at a time, to bound the memory


@dataclass(frozen=True)
class Paths:
    """Expected outcomes, (units, measurements), with NaN where there is none.

    The squares of the `own` deviations add up to the variance from a unit's own parameters.
    `shifts(changes, rows)` gives, for each change in the shared parameters, that in some rows.
    """

    mean: Array
    own: Array
    shifts: Callable[[Array, Array], Iterable[Array]]
    shrunk: bool = True  # whether the units' estimates vary less than their truths

    def __sub__(self, other: "Paths") -> "Paths":
        def shifts(changes: Array, rows: Array) -> Iterable[Array]:
            return map(np.subtract, self.shifts(changes, rows), other.shifts(changes, rows))

        return Paths(self.mean - other.mean, self.own - other.own, shifts, self.shrunk)


@dataclass(frozen=True)
class SharedError:
    """The rows of `root` are changes in the shared parameters whose outer products add up to their
    covariance. If that is a sandwich, `clustering` made it, and the clusters' totals are `loadings`
    times the first rows of `root`.
    """

    root: Array
    clustering: Clustering | None = None
    loadings: Array | None = None

    def estimates(self, estimate: Array, variance: Array) -> Estimates:
        df = None if self.clustering is None else np.full(len(estimate), self.clustering.df)
        return Estimates(estimate, np.sqrt(variance), df)

    def variance(self, shifts: Array, scores: Array, rows: Array) -> Array:
        """Of averages with these (directions, k) `shifts`, and these `scores` for some units."""
        if self.clustering is None or self.loadings is None:
            return standard_errors(np.vstack([shifts, scores])) ** 2
        sampled, others = np.split(shifts, [self.loadings.shape[1]])
        totals = self.loadings @ sampled + self.clustering.totals(scores, rows)
        return standard_errors(np.vstack([totals, others])) ** 2


def _mean(values: Array, known: Array, axis: int) -> Array:
    return ratio((np.where(known, values, 0) * known).sum(axis), known.sum(axis), empty=0)


def individual(
    paths: Paths, known: Array, error: SharedError, active: Array, averaged: bool
) -> Estimates:
    """For each cell, or `averaged` with the weights of the `known` ones. `active` rows vary."""
    root = error.root

    def reduced(values: Array, rows: Array | slice = slice(None)) -> Array:
        return _mean(values, known[rows], -1) if averaged else values

    count = max(_DIRECTIONS, int(_AVERAGED / known.size))
    if len(root) > count:
        root = np.random.default_rng(0).choice([-1, 1], (count, len(root))) @ root / np.sqrt(count)
    variance = (reduced(paths.own) ** 2).sum(axis=0)
    for rows in np.array_split(active, 1 + len(active) * known.shape[1] // _BLOCK):
        for shift in paths.shifts(root, rows) if len(rows) else ():
            variance[rows] += reduced(shift, rows) ** 2
    return error.estimates(reduced(paths.mean).ravel(), variance.ravel())


def average(
    paths: Paths, known: Array, error: SharedError, units: Array, active: Array, overall: bool
) -> tuple[Array, dict[str, Array]]:
    """With the weights of the `known` cells, by measurement or `overall`, for the population.

    The second result has the named parts of the variance.
    """
    root = error.root
    shares = ratio(known, known.sum(axis=None if overall else 0), empty=0)

    def parts(values: Array, rows: Array | slice = slice(None)) -> Array:
        """Each unit's share of each average."""
        weighted = np.where(known[rows], values, 0) * shares[rows]
        return weighted.sum(axis=-1, keepdims=True) if overall else weighted

    estimate = parts(paths.mean).sum(axis=0)
    own = (parts(paths.own) ** 2).sum(axis=(0, 1)) * paths.shrunk
    count = max(int(_AVERAGED / (len(root) * known.shape[1])), _LEAST_AVERAGED)
    rows = np.sort(np.random.default_rng(0).permutation(active)[:count])
    shifts = np.zeros((len(root), len(estimate)))
    if len(rows):
        ones = np.ones(known.shape[1])
        sampled = ratio(parts(ones, active).sum(axis=0), parts(ones, rows).sum(axis=0), empty=0)
        for total, shift in zip(shifts, paths.shifts(root, rows), strict=False):
            total[:] = sampled * parts(shift, rows).sum(axis=0)
    sampling = error.variance(shifts, parts(paths.mean - estimate), units)
    return estimate, {"variation between units": sampling, "units' own terms": own}
