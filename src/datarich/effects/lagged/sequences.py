"""Effects of treatment sequences when each outcome carries over into the next (appendix 4.I)."""

from dataclasses import dataclass, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.effects.cells import Cells
from datarich.effects.estimates import Rows
from datarich.effects.lagged.carryover import estimate_alpha
from datarich.effects.switching.adjustment import Adjuster

NEGLIGIBLE = 0.01  # the weight in a sequence's effect that periods without overlap may have


def _innovations(cells: Cells, lagged: Array, alpha: Array) -> Cells:
    return replace(
        cells, outcomes=cells.outcomes - np.where(cells.treated, alpha[1], alpha[0]) * lagged
    )


@dataclass(frozen=True)
class Sequence:
    """A policy's mean outcome in the last period, and its derivatives."""

    mean: float
    by_means: Array  # (2, periods): by each arm's mean innovation
    by_alpha: Array


class Lagged:
    """Eq. 4.93 with every period, on the innovations y_t - alpha y_(t-1).

    The first measurement is the initial outcome y_0, and its treatment is not used.
    """

    def __init__(
        self, outcomes: Array, treatments: Array, covariates: Array, rank: int | None
    ) -> None:
        centred = outcomes - np.nanmean(outcomes)
        lagged = centred[:, :-1]
        cells = Cells.of(centred[:, 1:] + 0 * lagged, treatments[:, 1:], covariates[..., 1:])
        lagged = np.where(cells.observed, lagged, 0)
        self.alpha, self.alpha_scores = estimate_alpha(cells, lagged, rank)
        self.cells = _innovations(cells, lagged, self.alpha)
        adjuster = Adjuster(self.cells, rank)
        self.ranks = adjuster.ranks
        self.effects = adjuster.effects("ate", None)
        counts = cells.observed.sum(axis=0).clip(min=1)
        self._before = lagged.sum(axis=0) / counts
        after = cells.outcomes.sum(axis=0) / counts
        # A period without overlap is taken as observed, which matters only if it is recent.
        as_observed = after - self.alpha[:, None] * self._before
        self._means = np.where(self.effects.notes == "", self.effects.means, as_observed)

    def _follow(self, chances: Array) -> Sequence:
        """Treat with these chances in the last periods, after the outcomes actually observed."""
        periods = len(self._before)
        mean = self._before[-len(chances)]
        by_means = np.zeros((2, periods))
        by_alpha = np.zeros(2)
        for t, chance in enumerate(chances, periods - len(chances)):
            arms = np.array([1 - chance, chance])
            carry = arms @ self.alpha
            by_alpha = carry * by_alpha + arms * (mean - self._before[t])
            by_means *= carry
            by_means[:, t] = arms
            mean = carry * mean + arms @ self._means[:, t]
        return Sequence(mean, by_means, by_alpha)

    def rows(self, contrasts: list[tuple[Array, Array]], clusters: Array | None) -> Rows:
        values = []
        scores = []
        beyond = []
        refusals = []
        for pair in contrasts:
            one, other = map(self._follow, pair)
            weights = one.by_means - other.by_means
            _, unit_scores, variance = self.effects.combine(weights, self.cells.treated)
            values.append(one.mean - other.mean)
            scores.append(unit_scores + self.alpha_scores @ (one.by_alpha - other.by_alpha))
            beyond.append(variance)
            lacking = np.abs(weights).sum(axis=0) * (self.effects.notes != "")
            worst = int(lacking.argmax())
            reason = (
                f"{len(lacking) - 1 - worst} periods before the last, {self.effects.notes[worst]}"
            )
            refusals.append(reason if lacking.sum() > NEGLIGIBLE * np.abs(weights).sum() else "")
        estimates = Estimates.from_scores(
            np.array(values),
            np.array(scores).T,
            clusters=clusters,
            small_sample=True,
            other_variance=np.array(beyond),
        )
        return Rows(estimates, np.array(refusals, dtype=object))
