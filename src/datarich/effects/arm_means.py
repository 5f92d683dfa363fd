"""What every estimator for switching treatments returns: each column's mean under each arm."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.cells import Cells, Estimand


@dataclass(frozen=True)
class ProxyError:
    """What noisy factors add to the error of a sum over columns, beyond the cells' scores.

    `slopes` (2, measurements, rank) are the means' derivatives by the factors' mean, and
    `covariance` is that of its error, which does not average out over columns.
    """

    slopes: Array
    covariance: Array

    def variance(self, weights: Array) -> float:
        slope = np.tensordot(weights, self.slopes)
        return float(slope @ self.covariance @ slope)


@dataclass(frozen=True)
class ColumnEffects:
    """`means` is (2, measurements), control first, and `scores` is (units, measurements).

    A cell's score is its share of the error of the mean of the arm that it is in. A column with a
    `note` has no estimate. `details` are further columns for its table. `shared_scores` are the
    units' shares of an error that is common to all of the treated means.
    """

    means: Array
    scores: Array
    notes: Array
    details: dict[str, Array] = field(default_factory=dict)
    proxy_error: ProxyError | None = None
    shared_scores: Array | None = None

    def combine(self, weights: Array, treated: Array) -> tuple[float, Array, float]:
        """A weighted sum of the means: its value, each unit's score, and the variance beyond."""
        weights = np.where(self.notes == "", weights, 0)
        scores = (self.scores * treated) @ (weights[1] - weights[0]) + self.scores @ weights[0]
        if self.shared_scores is not None:
            scores = scores + self.shared_scores * weights[1].sum()
        beyond = self.proxy_error.variance(weights) if self.proxy_error else 0.0
        return float((weights * self.means).sum()), scores, beyond


class ColumnEstimator(Protocol):
    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        """Each column's effect, over the units marked True or over all."""

    @property
    def small_sample(self) -> bool:
        """Whether intervals are Student's, or normal as in the thesis."""


@dataclass(frozen=True)
class Refusal:
    """Stands in for an estimator that the panel cannot support."""

    shape: tuple[int, ...]
    reason: str
    small_sample = False

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        notes = np.full(self.shape[1], self.reason, dtype=object)
        return ColumnEffects(np.zeros((2, self.shape[1])), np.zeros(self.shape), notes)


def comparisons(imputed: Array, weighted: Array, sizes: Array) -> dict[str, Array]:
    """The details that stand beside a doubly robust estimate, from (2, measurements) arrays."""
    return {
        "oi": imputed[1] - imputed[0],
        "ipw": weighted[1] - weighted[0],
        "effective_treated": sizes[1],
        "effective_control": sizes[0],
    }


def shortage(cells: Cells, units: Array | None, least: int) -> Array:
    """For each column, a note if it has fewer than `least` cells of `units` in an arm."""
    notes = np.full(cells.outcomes.shape[1], "", dtype=object)
    for name, arm in (("control", cells.control), ("treated", cells.treated)):
        counts = (arm if units is None else arm[units]).sum(axis=0)
        for column in np.flatnonzero(counts < least):
            count = counts[column]
            notes[column] = (
                f"too few {name} cells: {count}, and {least} are needed"
                if count
                else f"no {name} cells"
            )
    return notes
