"""Effects of treatment sequences when each outcome carries over into the next (appendix 4.I)."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import Estimates
from datarich.core.words import counted
from datarich.effects.arm_means import ColumnEffects
from datarich.effects.cells import Cells
from datarich.effects.estimates import Rows
from datarich.effects.lagged.carryover import CarryOver, fit_carry_over
from datarich.effects.lagged.specification import LaggedSpecification
from datarich.effects.switching.adjustment import Adjuster
from datarich.effects.switching.choose import has_overlap
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.effects.switching.overlap import Overlap
from datarich.effects.switching.pooled import effect_gradient
from datarich.panel_models.absorption import GroupBasis, absorb
from datarich.panel_models.autoregression import OUTCOME

NEGLIGIBLE = 0.01  # the weight in a sequence's effect that periods without overlap may have


@dataclass(frozen=True)
class Sequence:
    """A policy's mean outcome in the last period, and its derivatives."""

    mean: float
    by_means: Array  # (2, periods): by each arm's mean innovation
    by_alpha: Array


class Sequences:
    """Eq. 4.93 with every period, on the innovations y_t - alpha y_(t-1).

    The first measurement is the initial outcome y_0. A panel whose periods cannot stand alone is
    `pooled`: one slope is then the effect in them all.
    """

    def __init__(self, history: LaggedPanel, spec: LaggedSpecification) -> None:
        self.history = history
        try:
            self._rows, regressors = self.history.regressors(1)
        except InputError as error:
            raise EstimationError(str(error)) from None
        self._last = regressors.values[:, regressors.terms.source == OUTCOME][:, 0]
        self._before = self._mean(self._last)
        key = spec.rank, spec.serial, not spec.pooled
        if key not in history.fits:
            history.fits[key] = fit_carry_over(history, spec, by_arm=not spec.pooled)
        self.carry_over: CarryOver = history.fits[key]
        if spec.pooled:
            self._pool()
        else:
            self._by_period(spec)

    def _mean(self, values: Array) -> Array:
        return self._rows.by_time(values) / self._rows.by_time(np.ones(len(values))).clip(min=1)

    def _innovations(self) -> Array:
        return (
            self._rows.outcomes
            - self.carry_over.alpha[self._rows.treatments.astype(int)] * self._last
        )

    def _by_period(self, spec: LaggedSpecification) -> None:
        """Estimate each arm's mean innovation in each period."""
        rows = self._rows
        cells = Cells.of(*map(rows.wide, (self._innovations(), rows.treatments, rows.covariates)))
        adjuster = Adjuster(cells, spec.period_rank, spec.assignment_rank)
        self.ranks = adjuster.ranks
        self._effects = adjuster.effects("ate", None)
        self._lasts = self._before + self._imbalance()
        self.has_overlap = has_overlap(adjuster)

    def _imbalance(self) -> Array:
        """(2, periods): how far each arm's last outcome is from its period's, given the factors.

        By that much more, an error in alpha moves the arm's mean innovation.
        """
        fit = self.carry_over.fit
        rows = fit.rows
        last = fit.regressors.values[:, fit.regressors.terms.source == OUTCOME][:, :1]
        by_period = GroupBasis(rows.time, rows.shape[1], fit.absorbed.scores[rows.unit])
        within = absorb(last, fit.absorbed.by_unit, by_period)[:, 0]
        arms = rows.treatments == 0, rows.treatments == 1
        return np.array(
            [rows.by_time(within * arm) / rows.by_time(arm).clip(min=1) for arm in arms]
        )

    def _pool(self) -> None:
        rows = self._rows
        fit = self.carry_over.fit
        reason = Overlap(fit).unidentified
        if reason:
            raise EstimationError(reason)
        self.ranks = {"outcome": fit.absorbed.rank}
        # The effect at the mean of each lag, less the part that the last outcome accounts for.
        gradient = effect_gradient(fit).mean(axis=0)
        by_alpha = np.array([1, -1]) * self._last.mean()
        effect = gradient @ fit.slopes[OUTCOME] + by_alpha @ self.carry_over.alpha
        scores = fit.influence @ gradient  # `_follow` allows for the error in alpha.
        control = self._mean(self._innovations() - effect * rows.treatments)
        notes = np.where(rows.by_time(np.ones(len(rows))) > 0, "", "no cell has a last outcome")
        own = np.broadcast_to(0.0, rows.shape)
        self._effects = ColumnEffects(
            np.array([control, control + effect]), own, notes, shared_scores=scores
        )
        self._lasts = np.array([self._before, self._before])

    def _follow(self, chances: Array) -> Sequence:
        """Treat with these chances in the last periods, after the outcomes actually observed."""
        alpha = self.carry_over.alpha
        # A period without overlap is taken as observed, which matters only if it is recent.
        as_observed = self._mean(self._rows.outcomes) - alpha[:, None] * self._before
        means = np.where(self._effects.notes == "", self._effects.means, as_observed)
        periods = len(self._before)
        mean = self._before[-len(chances)]
        by_means = np.zeros((2, periods))
        by_alpha = np.zeros(2)
        for t, chance in enumerate(chances, periods - len(chances)):
            arms = np.array([1 - chance, chance])
            carry = arms @ alpha
            by_alpha = carry * by_alpha + arms * (mean - self._lasts[:, t])
            by_means *= carry
            by_means[:, t] = arms
            mean = carry * mean + arms @ means[:, t]
        return Sequence(mean, by_means, by_alpha)

    def rows(self, contrasts: list[tuple[Array, Array]], clusters: Array | None) -> Rows:
        values, beyond = np.zeros((2, len(contrasts)))
        scores = np.zeros((self._rows.shape[0], len(contrasts)))
        refusals = np.full(len(contrasts), "", object)
        notes = self._effects.notes
        treated = self._rows.wide(self._rows.treatments) == 1
        for number, pair in enumerate(contrasts):
            one, other = map(self._follow, pair)
            values[number] = one.mean - other.mean
            weights = one.by_means - other.by_means
            _, of_means, beyond[number] = self._effects.combine(weights, treated)
            scores[:, number] = of_means + self.carry_over.influence @ (
                one.by_alpha - other.by_alpha
            )
            lacking = np.abs(weights).sum(axis=0) * (notes != "")
            if lacking.sum() > NEGLIGIBLE * np.abs(weights).sum():
                worst = int(lacking.argmax())
                refusals[number] = (
                    f"{counted(len(lacking) - 1 - worst, 'period')} before the last, {notes[worst]}"
                )
        estimates = Estimates.from_scores(
            values, scores, clusters=clusters, small_sample=True, other_variance=beyond
        )
        return Rows(estimates, refusals)
