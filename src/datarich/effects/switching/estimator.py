"""The default estimator for a treatment that switches on and off.

Large periods are estimated one by one (`adjustment`). Any other panel, and any in which the past
matters, shares one regression (`pooled`). Effects on later periods always come from such a one.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.core.words import counted
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Estimand
from datarich.effects.estimates import Gaps, Request, Rows
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.adjustment import Adjuster, Transposed
from datarich.effects.switching.events import switches
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.effects.switching.models import Models
from datarich.effects.switching.overlap import partial_treatment
from datarich.effects.switching.placebo import among_untreated, next_treatment
from datarich.effects.switching.pooled import Pooled, effect_gradient
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.lags import LEVEL
from datarich.panel_models.unit_noise import moderated

_SHOWN_LAGS = 2  # at the least behind a table by lag, so that its first rows are not extrapolated
_HORIZON = 12


class Switching:
    """`by_period` and `by_unit` are None if the panel is pooled."""

    def __init__(self, models: Models, spec: FactorAdjustment) -> None:
        self.spec = spec
        self.lags = spec.lags or 0
        self.by_period: ColumnRows | None = None
        self.by_unit: Transposed | None = None
        self._models = models
        self._adjuster: Adjuster | None = None
        self._switches: dict[int | None, tuple[Rows, int]] = {}
        if spec.estimator == "by-period":
            self._adjuster = models.adjuster(spec)
            cells = self._adjuster.cells
            ranks = spec.ranks_by_unit or (None, None)
            self.by_unit = Transposed(cells, ranks, bool(spec.correct_noise))
            self.by_period = ColumnRows(cells, self._adjuster, self.by_unit)

    @property
    def history(self) -> LaggedPanel:
        return self._models.lagged

    def _pooled(self, lags: int) -> Pooled:
        """Beside estimates by period, the effect varies with time in this regression too."""
        varying = self.history.ordered and self.spec.varying_effect is not False
        fit = self.history.fit(lags, self.spec.rank, varying=varying)
        return Pooled(fit, self.spec, self._models.covariate_names)

    @cached_property
    def pooled(self) -> Pooled:
        return self._pooled(self.lags)

    @property
    def ranks(self) -> dict[str, int]:
        if self._adjuster:
            return self._adjuster.ranks
        return {"outcome": self.pooled.fit.absorbed.rank}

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
        table = (self.by_period or self.pooled).rows(request)
        if not self.lags or request.by == "overall":
            return table
        whole = self.history.rows.only(self.history.rows.complete)
        had, has = (
            (rows.by_unit if request.by == "unit" else rows.by_time)(request.subset(rows)) > 0
            for rows in (whole, self.pooled.fit.rows)
        )
        reason = f"no cell has the {counted(self.lags, 'earlier period')} to condition on"
        return replace(table, refusals=np.where(had & ~has, reason, table.refusals))

    @cached_property
    def _shown_lags(self) -> int:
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
        return self._pooled(self._shown_lags)

    @cached_property
    def carries_over(self) -> bool:
        """Whether some later outcome clearly responds, by Bonferroni's test over the lags used."""
        if not self.lags or self.pooled.overlap.unidentified:
            return False
        fit = self.pooled.fit
        effects, gradients = fit.distributed_lag.by_lag(self.lags)
        later = self.pooled.overlap.estimates(
            effects[1:], fit.influence @ gradients[1:].T, Request("lag", "ate")
        )
        return bool((later.columns()["p_adjusted"] < LEVEL).any())

    def _over_time(self, request: Request) -> Rows:
        """The later effects are the pooled regression's, and the first is the overall effect."""
        count = self.horizon + 1 if request.by == "lag" else 1
        if not self._shown_lags:
            reason = (
                "later effects need periods in order of time, and units seen in several in a row"
            )
            return Rows.refused(count, reason)
        pooled = self._dynamic
        reason = pooled.refusal(request)
        if reason:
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
        table = Rows(
            estimates, refusals, remarks=np.where(np.arange(count) > self._shown_lags, remarks, "")
        )
        return pooled.overlap.without_thin_errors(table, request)

    def switches(self, leads: int | None, clusters: Array | None) -> tuple[Rows, int] | str:
        """The event study and its number of leads, or why there is none."""
        if not self.by_period and self.pooled.overlap.unidentified:
            return self.pooled.overlap.unidentified
        if leads not in self._switches:
            self._switches[leads] = switches(self.history, leads, self.spec.rank, clusters)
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
        if self._adjuster:
            return among_untreated(self._adjuster.cells, self.spec, request)
        reason = self.pooled.overlap.unidentified
        if reason:
            return Rows.refused(1, reason)
        return next_treatment(self.history, self.pooled.fit, self.spec.rank, request)
