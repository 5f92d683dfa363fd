"""The default estimator for a treatment that switches on and off: which parts the panel calls for.

Periods that each have enough of both arms are estimated one by one (`adjustment`), given the past
if it matters (`given_past`). Any other panel shares one regression (`pooled`).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.core.words import counted
from datarich.data.observations import Observations
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells, Estimand
from datarich.effects.estimates import Gaps, Request, Rows
from datarich.effects.switching.adjustment import Adjuster, FactorAdjustment, Transposed
from datarich.effects.switching.events import switches
from datarich.effects.switching.given_past import GivenPast, Shifted
from datarich.effects.switching.history import MAX_LAGS, History, lags_of
from datarich.effects.switching.overlap import partial_treatment
from datarich.effects.switching.placebo import among_untreated, next_treatment
from datarich.effects.switching.pooled import Pooled, effect_gradient
from datarich.effects.unit_noise import moderated
from datarich.panel_models.autoregression import OUTCOME, TREATMENT

_RICH_ARM = 20  # With fewer, pooling is clearly more precise on real outcomes.
_COVERED = 0.9  # of the cells, which must be in such periods
# The persistence of treatment past which a period's arms are nearly the same units throughout.
_LONG_SPELLS = 0.8
_SHOWN_LAGS = 2  # at the least behind a table by lag, so that its first rows are not extrapolated
_HORIZON = 12
_CARRY_OVER_LEVEL = 0.01


def is_rich(rows: Observations, least_arm: int = _RICH_ARM) -> bool:
    """Whether nearly all of these complete rows are in periods that could stand alone.

    That takes `least_arm` cells in each arm, three times as many in all, and as many periods.
    """
    if rows.sparse or not len(rows):
        return False
    treated = rows.by_time(rows.treatments)
    control = rows.by_time(1 - rows.treatments)
    enough = (np.minimum(treated, control) >= least_arm) & (treated + control >= 3 * least_arm)
    long = np.median(np.bincount(rows.unit)[rows.unit]) >= least_arm
    return bool(long and enough[rows.time].mean() >= _COVERED)


def stands_alone(adjuster: Adjuster) -> bool:
    """Whether nearly all cells are in periods that have overlap."""
    return bool(
        np.average(adjuster.answered(), weights=adjuster.cells.observed.sum(axis=0)) >= _COVERED
    )


class Switching:
    """`by_period` is None if the panel is pooled. `lags` counts the earlier periods allowed for."""

    def __init__(
        self, rows: Observations, positions: Array, ordered: bool, method: FactorAdjustment
    ) -> None:
        self._method = method
        self.history = History(rows, positions, ordered)
        self.lags = 0
        self.by_period: ColumnRows | None = None
        self._adjuster: Adjuster | None = None
        self._switches: dict[int | None, tuple[Rows, int]] = {}
        static = None
        if is_rich(rows.only(rows.complete)) and not method.lags:
            static = Adjuster(Cells.of_rows(rows), method.rank)
            timeless = method.lags == 0 or not ordered or not static.has_memory(MAX_LAGS)
            if timeless and self._stand_alone(static):
                return
        fit = self.pooled.fit
        self.lags = lags_of(fit)
        terms = fit.regressors.terms
        kept = fit.slopes[TREATMENT, terms.plain & (terms.source == TREATMENT)].sum()
        if self.pooled.overlap.unidentified or kept > _LONG_SPELLS:
            return
        # One slope is a poor summary of effects that follow the factors, even in thin periods.
        if is_rich(fit.rows) or self.pooled.follows_propensity:
            if self.lags:
                past = GivenPast(fit)
                self._stand_alone(past.adjuster(method.rank), past)
            else:
                self._stand_alone(static or Adjuster(Cells.of_rows(rows), method.rank))

    def _stand_alone(self, adjuster: Adjuster, past: GivenPast | None = None) -> bool:
        """Estimate by period if that can be done, and say whether it can."""
        cells = adjuster.cells
        if not stands_alone(adjuster):
            return False
        by_unit = Transposed(cells, self._method.rank)
        self._adjuster = adjuster
        if past is None:
            self.by_period = ColumnRows(cells, adjuster, by_unit)
        else:
            self.by_period = ColumnRows(cells, Shifted(adjuster, past), Shifted(by_unit, past))
        return True

    @cached_property
    def pooled(self) -> Pooled:
        return Pooled(self.history.choose(self._method.rank, self._method.lags))

    @property
    def ranks(self) -> dict[str, int]:
        return (
            self._adjuster.ranks if self._adjuster else {"outcome": self.pooled.fit.absorbed.rank}
        )

    @property
    def propensity(self) -> Array | None:
        if self._adjuster:
            return self._adjuster.propensity
        rows = self.pooled.fit.rows
        return None if rows.sparse else rows.wide(self.pooled.overlap.propensity)

    @cached_property
    def only_att(self) -> bool:
        if self.by_period:
            return False
        ate, att = (
            self.pooled.refusal(Request("overall", estimand)) for estimand in ("ate", "att")
        )
        return bool(ate and not att)

    def rows(self, request: Request) -> Rows:
        if request.by in ("lag", "sustained"):
            return self._over_time(request)
        found = (self.by_period or self.pooled).rows(request)
        if not self.lags or request.by == "overall":
            return found
        whole = self.history.rows.only(self.history.rows.complete)
        had, has = (
            (rows.by_unit if request.by == "unit" else rows.by_time)(request.subset(rows)) > 0
            for rows in (whole, self.pooled.fit.rows)
        )
        reason = f"no cell has the {counted(self.lags, 'earlier period')} to condition on"
        return replace(found, refusals=np.where(had & ~has, reason, found.refusals))

    @cached_property
    def _shown_lags(self) -> int:
        if self._method.lags is not None:
            return self.lags
        return max(self.lags, min(_SHOWN_LAGS, self.history.most_lags()))

    @property
    def horizon(self) -> int:
        """The last lag that has a row."""
        longest = min(_HORIZON, self.history.rows.shape[1] // 2)
        return max(longest, self._shown_lags) if self.lags else self._shown_lags

    @cached_property
    def _dynamic(self) -> Pooled:
        if self._shown_lags == self.lags:
            return self.pooled
        return Pooled(self.history.choose(self._method.rank, self._shown_lags))

    @cached_property
    def carries_over(self) -> bool:
        """Whether some later outcome clearly responds, by Bonferroni's test over the lags used."""
        if not self.lags or self.pooled.overlap.unidentified:
            return False
        fit = self.pooled.fit
        effects, gradients = fit.distributed_lag.by_lag(self.lags)
        found = self.pooled.overlap.estimates(
            effects[1:], fit.influence @ gradients[1:].T, Request("lag", "ate")
        )
        return bool((found.columns()["p_adjusted"] < _CARRY_OVER_LEVEL).any())

    def _over_time(self, request: Request) -> Rows:
        """The later effects are the pooled regression's, and the first is the overall effect."""
        count = self.horizon + 1 if request.by == "lag" else 1
        if not self._shown_lags:
            reason = (
                "later effects need periods in order of time, and units seen in several in a row"
            )
            return Rows.refused(count, reason)
        pooled = self._dynamic
        if reason := pooled.refusal(request):
            return Rows.refused(count, reason)
        fit = pooled.averaging(request)
        if request.by == "lag":
            effects, gradients = fit.distributed_lag.by_lag(self.horizon)
        else:
            effect, gradient, reason = fit.distributed_lag.sustained()
            effects = np.array([effect])
            gradients = gradient[None]
        estimates = pooled.overlap.estimates(effects, fit.influence @ gradients.T, request)
        refusals = np.full(count, reason, object)
        if request.by == "lag":
            first = self.rows(replace(request, by="overall"))
            estimates = estimates.with_first(first.estimates)
            refusals[0] = first.refusals[0]
        remarks = "follows from the earlier lags" if request.by == "lag" else ""
        found = Rows(
            estimates, refusals, remarks=np.where(np.arange(count) > self._shown_lags, remarks, "")
        )
        return pooled.overlap.without_thin_errors(found, request)

    def switches(self, leads: int | None, clusters: Array | None) -> tuple[Rows, int] | str:
        """The event study and its number of leads, or why there is none."""
        if not self.by_period and (reason := self.pooled.overlap.unidentified):
            return reason
        if leads not in self._switches:
            self._switches[leads] = switches(self.history, leads, self._method.rank, clusters)
        return self._switches[leads]

    def gaps(self, att: float) -> list[Gaps]:
        """The pooled regression's held-out residuals, plus effects whose mean is the `att`."""
        fit = self.pooled.averaging(Request("overall", "att"))
        rows = fit.rows
        residuals = fit.absorbed.held_out(fit.residuals[:, OUTCOME])
        treated = rows.treatments == 1
        gaps = residuals + treated * (effect_gradient(fit) @ fit.slopes[OUTCOME])
        gaps += treated * (att - np.average(gaps, weights=rows.weighted(treated)))
        counts = np.bincount(rows.unit, minlength=rows.shape[0])
        noise, df = moderated(rows.by_unit(residuals**2) / counts.clip(min=1), (counts - 1).clip(0))
        variances = noise[rows.unit] * np.mean(residuals**2 / noise[rows.unit])
        observed = replace(rows, outcomes=rows.outcomes + self.history.centre)
        return [Gaps(observed, Estimates(gaps, np.sqrt(variances), df[rows.unit]))]

    def error_scale(self, estimand: Estimand) -> float:
        """sigma nu of Chernozhukov et al. (2022), for the overall effect."""
        if self._adjuster:
            return self._adjuster.error_scale(estimand)
        fit = self.pooled.averaging(Request("overall", estimand))
        treatment = partial_treatment(fit)
        return float(np.linalg.norm(fit.residuals[:, OUTCOME]) / np.linalg.norm(treatment))

    def placebo(self, request: Request) -> Rows:
        if self._adjuster and not self.lags:
            return among_untreated(self._adjuster.cells, self._method.rank, request)
        if reason := self.pooled.overlap.unidentified:
            return Rows.refused(1, reason)
        return next_treatment(self.history, self.pooled.fit, self._method.rank, request)
