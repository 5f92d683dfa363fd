"""The effects in the treated cells of all cohorts, and the parts of their errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from datarich.core.arrays import Array
from datarich.core.progress import tracked
from datarich.data.adoption import Adoption
from datarich.effects.cells import Cells
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.comparison import Comparison, by_period
from datarich.panel_models.regression import shares


def comparisons(
    cells: Cells, adoption: Adoption, target: Array, spec: FactorAdjustment
) -> Iterator[Comparison]:
    """Those of the cohorts that have a history, and some cell in the `target`."""
    wanted = target.any(axis=1) & cells.control.any(axis=1)
    first_seen = cells.control.argmax(axis=1)
    cells = by_period(cells)
    for start in tracked(np.unique(adoption.starts[wanted & (first_seen < adoption.starts)])):
        yield Comparison(cells, adoption, int(start), spec, target)


@dataclass(frozen=True)
class Cohort:
    """Its `rank`, and the `spare_periods` of its history.

    Covariates have slopes `by_period` if the controls are enough for that.
    """

    rank: int
    spare_periods: int
    by_period: bool


class CellEffects:
    """(units, measurements) `effects` and their `weights`, which are zero but in the `known` cells.

    Effects are for each unit of the dose, and weights include it. So an average is the total effect
    over the total dose.

    `scores` are the controls' shares of the error of the effects' weighted sums, by "measurement",
    "event_time" and "cohort". Judged by placebos, the units' own noise gives those sums the
    `period_variance`, the `event_covariance` and each `unit_variance`, with `unit_df`;
    `unit_leverage` is what estimation adds to the last, as a share. `cohorts` are by start, and so
    are the `reasons` for cells with no effect, beside the numbers of their units.

    Only choosing needs it `with_biases`. Then `period_bias` is that of each period's sum, if
    weighted controls gave the whole estimate, and `selection` sums the cohorts'
    `Comparison.selection`.
    """

    def __init__(
        self,
        cells: Cells,
        adoption: Adoption,
        target: Array,
        spec: FactorAdjustment,
        *,
        with_biases: bool = False,
    ) -> None:
        n, m = target.shape
        events = len(adoption.event_times)
        self._adoption = adoption
        self._share = spec.weighted_share or 0.0
        self.weights, self.effects, self.controls = np.zeros((3, n, m))
        sizes = {"measurement": m, "event_time": events, "cohort": len(adoption.cohorts)}
        self.scores = {by: np.zeros((size, n)).T for by, size in sizes.items()}
        self.period_variance, self.period_bias = np.zeros((2, m))
        self.event_covariance = np.zeros((events, events))
        self.unit_variance, self.unit_leverage, self.unit_df = np.zeros((3, n))
        self.selection = np.zeros(2)
        self.cohorts: dict[int, Cohort] = {}
        self.reasons: dict[int, tuple[Array, Array]] = {}
        weights = cells.weighted(target)
        for comparison in comparisons(cells, adoption, target, spec):
            wanted = weights[comparison.adopters, comparison.start :].T
            if (wanted * ~comparison.answerable).any():
                self.reasons[comparison.start] = comparison.adopters, comparison.reasons().T
            answered = wanted * comparison.answerable
            if answered.any():
                self._add_effects(comparison, answered)
                self._add_scores(comparison, answered)
                self._add_noise(comparison, answered)
                if with_biases and spec.rank:
                    self._add_biases(comparison, answered, spec.rank)
        if cells.doses is not None:
            self.weights *= cells.doses[:, None]
            self.effects /= cells.doses[:, None]
        self.known = self.weights > 0

    def error_of(self, starts: list[int]) -> float:
        """The standard error of the weighted sum of these cohorts' effects, judged by placebos."""
        units = np.isin(self._adoption.starts, starts)
        scores = self.scores["cohort"] @ np.isin(self._adoption.cohorts, starts)
        return float(np.sqrt(self.unit_variance[units].sum() + scores @ scores))

    def overall(self) -> tuple[float, float]:
        """The mean effect, and its variance as judged by placebos."""
        total = self.weights.sum() or 1
        error = self.error_of(list(self.cohorts)) / total
        return float((self.weights * self.effects).sum() / total), error**2

    def period_errors(self) -> Array:
        """The same for each period's sum."""
        return np.sqrt(self.period_variance + (self.scores["measurement"] ** 2).sum(axis=0))

    def _add_effects(self, comparison: Comparison, weights: Array) -> None:
        cells = comparison.adopters, slice(comparison.start, None)
        wanted = weights.T > 0
        self.weights[cells] = weights.T
        self.effects[cells] = wanted * comparison.effects(self._share).T
        self.controls[cells] = wanted * comparison.counts
        history = comparison.history
        self.cohorts[comparison.start] = Cohort(
            history.rank, history.spare_periods, comparison.by_period
        )

    def _add_biases(self, comparison: Comparison, weights: Array, rank: int) -> None:
        if comparison.history.rank:
            self.period_bias[comparison.start :] += comparison.bias() * weights.sum(axis=1)
        self.selection += comparison.selection(rank)

    def _add_scores(self, comparison: Comparison, weights: Array) -> None:
        start = comparison.start
        units = comparison.units
        scores = comparison.scores(comparison.goal(weights), self._share)
        scores *= -weights.sum(axis=1, keepdims=True)
        for time, event, row in zip(count(start), self._adoption.events(start), scores):
            np.add.at(self.scores["measurement"][:, time], units, row)
            np.add.at(self.scores["event_time"][:, event], units, row)
        cohort = np.searchsorted(self._adoption.cohorts, start)
        self.scores["cohort"][units, cohort] = scores.sum(axis=0)

    def _add_noise(self, comparison: Comparison, weights: Array) -> None:
        adopters = comparison.adopters
        events = self._adoption.events(comparison.start)
        covariance = comparison.covariance
        scaled = weights * np.sqrt(comparison.noise[comparison.cohort])
        together = scaled @ scaled.T * covariance
        self.period_variance[comparison.start :] += np.diag(together)
        self.event_covariance[np.ix_(events, events)] += together
        self.unit_variance[adopters] = np.vecdot(scaled.T, scaled.T @ covariance).clip(min=0)
        leverage = comparison.leverage(self._share)
        self.unit_leverage[adopters] = np.vecdot(leverage.T, shares(weights.T))
        self.unit_df[adopters] = comparison.noise_df[comparison.cohort]
