"""The noise of a few adopters, whose own spread cannot show it."""

from collections.abc import Iterator

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.sandwich import cluster_sums
from datarich.data.observations import Observations
from datarich.panel_models.unit_noise import moderated_by_size

_LEAST_PAIRS = 100  # at one distance, which give its variance to about 15%


def design_effect(scores: Array, sizes: Array, clusters: Array | None) -> Array:
    """For each row of a table, by how much shared noise multiplies the adopters' variance.

    The correlation r within a cluster is that of the controls' (units, rows) `scores`, or 1 if no
    two share a cluster. Adopters whose errors have these `sizes` s then have the variance

        sum s^2 + r (sum over clusters of (sum s)^2 - sum s^2).
    """
    if clusters is None:
        return np.ones(scores.shape[1])
    squares = cluster_sums(scores**2, clusters)
    shared = (cluster_sums(scores, clusters) ** 2 - squares).sum(axis=0)
    most = (squares * (cluster_sums(1.0 * (scores != 0), clusters) - 1)).sum(axis=0)
    correlation = ratio(shared, most, empty=1).clip(0, 1)
    together = ratio((cluster_sums(sizes, clusters) ** 2).sum(0), (sizes**2).sum(0), empty=1)
    return 1 + correlation * (together - 1)


def _pairs(units: Array) -> Iterator[tuple[Array, Array]]:
    """The rows of each pair that shares a unit, among sorted units, by their distance in rows."""
    earlier = np.arange(len(units))
    for step in range(1, len(units)):
        earlier = earlier[earlier + step < len(units)]
        earlier = earlier[units[earlier] == units[earlier + step]]
        if not len(earlier):
            return
        yield earlier, earlier + step


class Variogram:
    """Half the variance g of the untreated residuals' change over each distance in time.

    It is scaled to each unit's own `noise`, and taken to stay at its last good value.
    """

    def __init__(self, controls: Observations, residuals: Array, positions: Array) -> None:
        follows = np.diff(controls.unit) == 0
        owners = controls.unit[1:][follows]
        steps = np.bincount(owners, minlength=controls.shape[0])
        squares = np.bincount(owners, np.diff(residuals)[follows] ** 2, len(steps))
        sizes = ratio(controls.by_unit(controls.weighted(controls.complete)), steps + 1)
        self.noise, self.df = moderated_by_size(ratio(squares, steps, empty=0), steps, sizes)
        scaled = residuals / np.sqrt(self.noise[controls.unit])
        times = positions[controls.time]
        distances = [np.zeros(0, int)]
        halves = [np.zeros(0)]
        for earlier, later in _pairs(controls.unit):
            distances.append(times[later] - times[earlier])
            halves.append((scaled[later] - scaled[earlier]) ** 2 / 2)
        seen, which, pairs = np.unique(
            np.concatenate(distances), return_inverse=True, return_counts=True
        )
        good = pairs >= min(_LEAST_PAIRS, np.count_nonzero(steps) / 2)
        self._distances = seen[good]
        self._values = (np.bincount(which, np.concatenate(halves)) / pairs)[good]

    def variances(self, units: Array, times: Array, contrast: Array) -> Array:
        """For each unit's contrast w of its cells: -2 sum over pairs of w_s w_t g(t - s)."""
        if not len(self._values):
            return np.full(len(self.noise), np.nan)
        order = np.lexsort([times, units])
        order = order[contrast[order] != 0]
        units, times, contrast = units[order], times[order], contrast[order]
        variances = np.zeros(len(self.noise))
        for earlier, later in _pairs(units):
            apart = np.interp(times[later] - times[earlier], self._distances, self._values)
            products = contrast[earlier] * contrast[later] * apart
            variances -= 2 * np.bincount(units[later], products, len(variances))
        return variances.clip(min=0) * self.noise
