"""The effects in the treated cells of all cohorts, and the parts of their errors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.progress import tracked
from datarich.data.adoption import Adoption
from datarich.effects.cells import Cells
from datarich.effects.staggered.comparison import Comparison
from datarich.panel_models.regression import shares


def comparisons(
    cells: Cells, starts: Array, target: Array, rank: int | None
) -> Iterator[Comparison]:
    """Those of the cohorts that have a history, and some cell in the `target`."""
    wanted = target.any(axis=1) & cells.control.any(axis=1)
    for start in tracked(np.unique(starts[wanted])):
        if cells.control[starts == start, :start].any():
            yield Comparison(cells, starts, int(start), rank)


@dataclass(frozen=True)
class Cohort:
    """The `rank`, `spare` and `faint` of its history, and what the factors change in the sum of its
    effects. It is `unadjusted` if it differs from its controls in a history that is too short.
    """

    rank: int
    spare: int
    faint: bool
    adjustment: float
    unadjusted: bool


class Imputed:
    """(units, measurements) arrays, which are zero but in the treated cells that have `effects`.

    `weights` are those of these cells. `corrections` are the parts of the effects that undo the
    proxies' noise, and `bias` is that of the unit weights at their `share`.

    `scores` are the controls' shares of the error of the effects' weighted sums, by "measurement",
    "event_time" and "cohort". The units' own noise gives those sums the `period_variance`, the
    `event_covariance` and each `unit_variance`, with `unit_df`; `unit_leverage` is what estimation
    adds to the last, as a share. `left_in_history` and `factors_per_control` are means over the
    cells, of their comparisons'. `cohorts` are by start, and so are the `reasons` for cells with no
    effect, beside the numbers of their units.
    """

    def __init__(
        self, cells: Cells, adoption: Adoption, target: Array, rank: int | None, share: float
    ) -> None:
        n, m = target.shape
        events = len(adoption.event_times)
        self._adoption = adoption
        self.share = share
        self.weights, self.effects, self.corrections, self.bias, self.controls = np.zeros((5, n, m))
        sizes = {"measurement": m, "event_time": events, "cohort": len(adoption.cohorts)}
        self.scores = {by: np.zeros((n, size)) for by, size in sizes.items()}
        self.period_variance = np.zeros(m)
        self.event_covariance = np.zeros((events, events))
        self.unit_variance, self.unit_leverage, self.unit_df = np.zeros((3, n))
        self.left_in_history = 0.0
        self.factors_per_control = 0.0
        self.cohorts: dict[int, Cohort] = {}
        self.reasons: dict[int, tuple[Array, Array]] = {}
        weights = cells.weighted(target)
        for found in comparisons(cells, adoption.starts, target, rank):
            wanted = weights[found.adopters, found.start :].T
            if (wanted * ~found.answerable).any():
                self.reasons[found.start] = found.adopters, found.reasons().T
            if (wanted * found.answerable).any():
                self._add(found, wanted * found.answerable)
        self.known = self.weights > 0
        total = max(self.weights.sum(), 1e-300)
        self.left_in_history /= total
        self.factors_per_control /= total

    def error_of(self, starts: list[int]) -> float:
        """Roughly, the standard error of the weighted sum of these cohorts' effects."""
        units = np.isin(self._adoption.starts, starts)
        scores = self.scores["cohort"] @ np.isin(self._adoption.cohorts, starts)
        return np.sqrt(self.unit_variance[units].sum() + scores @ scores)

    def _add(self, found: Comparison, weights: Array) -> None:
        start = found.start
        rows = found.adopters
        fit = found.fit
        wanted = weights.T > 0
        goal = found.goal(weights)
        history = found.history
        adjustment = (fit.predict(goal) - fit.level) @ weights.sum(axis=1) if history.rank else 0.0
        unadjusted = history.spare < 0 and found.unbalanced()
        self.cohorts[start] = Cohort(
            history.rank, history.spare, history.faint, adjustment, unadjusted
        )
        self.weights[rows, start:] = weights.T
        self.effects[rows, start:] = wanted * found.effects(self.share).T
        self.corrections[rows, start:] = wanted * fit.correction(goal) * (1 - self.share)
        if self.share:
            self.bias[rows, start:] = wanted * found.bias() * self.share
        self.controls[rows, start:] = wanted * found.controls.sum(axis=1)
        if self.share:
            self.left_in_history += found.left_in_history() * weights.sum()
            controls = found.controls.sum(axis=1).clip(min=1)
            self.factors_per_control += found.history.rank / controls @ weights.sum(axis=1)

        events = self._adoption.events(start)
        scores = -found.scores(goal, self.share).T * weights.sum(axis=1)
        self.scores["measurement"][found.units, start:] += scores
        self.scores["event_time"][np.ix_(found.units, events)] += scores
        cohort = np.searchsorted(self._adoption.cohorts, start)
        self.scores["cohort"][found.units, cohort] = scores.sum(axis=1)

        noisy = weights * np.sqrt(found.noise[found.cohort])
        together = noisy @ noisy.T * found.covariance
        self.period_variance[start:] += np.diag(together)
        self.event_covariance[np.ix_(events, events)] += together
        self.unit_variance[rows] = np.vecdot(noisy.T, noisy.T @ found.covariance).clip(min=0)
        self.unit_leverage[rows] = np.vecdot(found.leverage(self.share).T, shares(weights.T))
        self.unit_df[rows] = found.noise_df[found.cohort]
