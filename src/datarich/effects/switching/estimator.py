"""The default estimator for a treatment that switches: one regression over all periods."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.choices import explained
from datarich.core.errors import suggestion
from datarich.core.inference import Estimates
from datarich.core.words import counted, number
from datarich.data.observations import Observations
from datarich.effects.cells import Estimand
from datarich.effects.estimates import EventStudy, Gaps, Request, Rows
from datarich.effects.estimator import Option, Problem, Record, no_factors
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.choose import CYCLE, choose_pooled
from datarich.effects.switching.events import switches
from datarich.effects.switching.lagged_panel import LEVEL_TERMS, TIME_TERMS
from datarich.effects.switching.over_time import HORIZON, UNEVEN, OverTime
from datarich.effects.switching.overlap import partial_treatment
from datarich.effects.switching.placebo import next_treatment
from datarich.effects.switching.pooled import (
    PAST_MODIFIERS,
    PROPENSITY,
    THE_PAST,
    Pooled,
    effect_gradient,
)
from datarich.effects.switching.treated_shares import SHARE_TERMS, SHARES
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.lags import LEVEL
from datarich.panel_models.unit_noise import moderated_by_size

_SHOWN_LAGS = 2  # at the least behind a table by lag, so that its first rows are not extrapolated
_EXTRAPOLATING = "each would more than double the standard error"


class PooledOverPeriods(OverTime):
    title = "FactorAdjustment, pooled over periods"
    words = (
        "The estimator is one regression over all periods, with unit and period effects, and any "
        "interactive effects as in Bai (2009)."
    )
    designs = ("switching",)
    estimands: ClassVar[tuple[Estimand, ...]] = ("ate", "att", "switchers")
    takes: ClassVar[tuple[Option, ...]] = "covariates", "weights", "clusters", "groups", "arms"
    links: ClassVar[tuple[str, ...]] = "identity", "log"
    fields: ClassVar[tuple[str, ...]] = (
        "lags",
        "rank",
        "varying_effect",
        "modifiers",
        "omitted",
        "average_cells",
    )

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self._switches: dict[int | None, tuple[Rows, int]] = {}

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        modifiers = [PROPENSITY, *PAST_MODIFIERS, *SHARES, *map(str, problem.panel.covariate_names)]
        terms = [*modifiers, THE_PAST, *LEVEL_TERMS, *TIME_TERMS, *SHARE_TERMS]
        omitted = stated.omitted or ()
        for names, known in ((stated.modifiers or (), modifiers), (omitted, terms)):
            for name in names:
                if name not in known:
                    return f"the modifier {name!r} is unknown; {suggestion(name, known)}"
        return super().obstacle(problem, stated)

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        return choose_pooled(problem.models, stated)

    @property
    def specification(self) -> FactorAdjustment:
        """The terms to omit take the overall effect's own regression to find."""
        if self.spec.omitted is not None:
            return self.spec
        return explained(self.spec, _EXTRAPOLATING, omitted=self.pooled.omitted())

    def _pooled(self, lags: int) -> Pooled:
        """Beside estimates by period, the effect varies with time in this regression too."""
        varying = self.history.ordered and self.spec.varying_effect is not False
        fit = self.history.fit(lags, self.spec.rank, varying=varying)
        return Pooled(fit, self.spec, self.problem)

    @cached_property
    def pooled(self) -> Pooled:
        return self._pooled(self.lags)

    @property
    def ranks(self) -> dict[str, int]:
        return {"outcome": self.pooled.fit.absorbed.rank}

    @property
    def propensity(self) -> Array | None:
        rows = self.pooled.fit.rows
        return None if rows.sparse else rows.wide(self.pooled.overlap.propensity)

    @property
    def estimand(self) -> Estimand:
        return self.pooled.estimand

    @property
    def always_treated(self) -> str:
        if self.estimand == "switchers":
            return "They get no effect of their own."
        return super().always_treated

    @property
    def given_past(self) -> bool:
        return bool(self.lags)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return tuple(self.pooled.fit.covariates_used() | self.problem.fixed_covariates)

    def record(self, estimand: Estimand) -> Record:
        used = self.pooled.modifiers_used(estimand)
        past = [name for name in self.spec.modifiers if name in PAST_MODIFIERS and THE_PAST in used]
        others = [name for name in self.spec.modifiers if name not in SHARES]
        choices = {
            "lags": self.lags,
            "outcome_lags": bool(self.lags),
            "rank": self.pooled.fit.absorbed.rank,
            "varying_effect": [name for name in (*TIME_TERMS, *LEVEL_TERMS) if name in used],
            "modifiers": [name for name in others if name in (*used, *past)],
            "average_cells": [name for name in SHARE_TERMS if name in used],
        }
        return replace(super().record(estimand), choices=choices)

    @property
    def notes(self) -> tuple[str, ...]:
        return () if self._unidentified else _notes(self)

    @property
    def _unidentified(self) -> str:
        return self.pooled.overlap.unidentified

    def by_arm(self, request: Request) -> Rows:
        return self.pooled.by_arm(request, 1 + len(self.history.arm_terms))

    def averaged(self, treated: Observations) -> Array:
        """The mean effect stands for the cells that lack their lags too."""
        return np.ones(len(treated), bool)

    def _present(self, request: Request) -> Rows:
        """Effects in the period of treatment."""
        return self.pooled.rows(request)

    def rows(self, request: Request) -> Rows:
        if request.by in ("lag", "sustained"):
            return self._over_time(request)
        table = self._present(request)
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
        longest = min(HORIZON, self.history.rows.shape[1] // 2)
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
            effects = np.array([effect]) - fit.slopes[OUTCOME, 0]
            gradients = gradient[None] - np.eye(len(gradient))[:1]
        estimates = pooled.overlap.estimates(effects, fit.influence @ gradients.T, request)
        refusals = np.full(count, reason, object)
        first = self.rows(replace(request, by="overall"))
        if request.by == "lag":
            estimates = estimates.with_first(first.estimates)
            refusals[0] = first.refusals[0]
        else:
            later = Rows(estimates, refusals)
            total = first.less(later.times(-1))
            estimates = total.estimates
            refusals = total.refusals
        remarks = "follows from the earlier lags" if request.by == "lag" else ""
        table = Rows(
            estimates, refusals, remarks=np.where(np.arange(count) > self._shown_lags, remarks, "")
        )
        return pooled.overlap.without_thin_errors(table, request)

    def event_study(self, leads: int | None) -> EventStudy | str:
        if self._unidentified:
            return self._unidentified
        if leads not in self._switches:
            clusters = self.problem.clusters
            self._switches[leads] = switches(self.history, leads, self.spec.rank, clusters)
        rows, leads = self._switches[leads]
        times = range(-leads, len(rows.refusals) // 2 - leads)
        labels = pd.MultiIndex.from_product([["on", "off"], times], names=["switch", "event_time"])
        return EventStudy(rows, labels, leads, rows[:leads])

    def paths(self) -> tuple[list[Gaps], Array] | str:
        """The pooled regression's held-out residuals, plus effects whose mean is the ATT."""
        overall = self.rows(Request("overall", "att", clusters=self.problem.clusters))
        if overall.refusals[0]:
            return overall.refusals[0]
        att = overall.estimates.estimate.item()
        fit = self.pooled.averaging(Request("overall", "att"))
        rows = fit.rows
        residuals = fit.absorbed.held_out(fit.residuals[:, OUTCOME])
        treated = rows.treatments == 1
        gaps = residuals + treated * (effect_gradient(fit) @ fit.slopes[OUTCOME])
        gaps += treated * (att - np.average(gaps, weights=rows.weighted(treated)))
        counts = np.bincount(rows.unit, minlength=rows.shape[0])
        squares, sizes = (
            rows.by_unit(v) / counts.clip(min=1)
            for v in (residuals**2, rows.weighted(rows.complete))
        )
        noise, df = moderated_by_size(squares, (counts - 1).clip(0), sizes)
        variances = noise[rows.unit] * np.mean(residuals**2 / noise[rows.unit])
        observed = replace(rows, outcomes=rows.outcomes + self.history.centre)
        found = Gaps(observed, Estimates(gaps, np.sqrt(variances), df[rows.unit]))
        return [found], rows.by_unit(rows.treatments) > 0

    def error_scale(self, estimand: Estimand) -> float:
        fit = self.pooled.averaging(Request("overall", estimand))
        treatment = partial_treatment(fit)
        return float(np.linalg.norm(fit.residuals[:, OUTCOME]) / np.linalg.norm(treatment))

    def placebo(self, request: Request) -> Rows:
        reason = self.pooled.overlap.unidentified
        if reason:
            return Rows.refused(1, reason)
        return next_treatment(self.history, self.pooled.fit, self.spec.rank, request)


def _notes(fit: PooledOverPeriods) -> tuple[str, ...]:
    regression = fit.pooled.fit
    history = fit.history
    notes = []
    if fit.lags:
        lost = history.rows.complete.sum() - len(regression.rows)
        periods = "the period" if fit.lags == 1 else f"the {fit.lags} periods"
        notes.append(
            f"An effect is that of one period's treatment, given the outcomes and treatments of "
            f"{periods} before. Cells that lack those ({lost:,}) are left out of the regression."
        )
    elif history.ordered and not history.most_lags():
        notes.append(
            "Too few units are seen in enough periods in a row to allow for the past, so effects "
            "must not carry over, nor treatment follow earlier outcomes."
        )
    if fit.lags and history.uneven:
        notes.append(UNEVEN)
    if not regression.absorbed.rank:
        notes.append(no_factors(fit.spec.reasons()["rank"], fit.problem))
    if not regression.settled:
        notes.append(
            "The factors and the slopes did not settle: the last round moved the slopes by "
            f"{number(regression.last_step, 1)} standard errors. Compare other ranks with by_rank."
        )
    if fit.spec.reasons().get("lags") == CYCLE:
        notes.append(
            "The treatment follows a fixed cycle, so its effect cannot be told from that of "
            f"earlier periods. It is taken to end after {counted(1 + fit.lags, 'period')}."
        )
    seen = np.unique(regression.rows.unit)
    constant = np.count_nonzero(~fit.pooled.switches[seen])
    if constant:
        fates = {
            "ate": "Their effect is extrapolated from the others', by the share of periods in "
            "which each is treated.",
            "att": "So the effect is that on the treated (ATT).",
            "switchers": "So the effect is that on the others, and is not extrapolated to them.",
        }
        notes.append(
            f"{constant:,} of {len(seen):,} units never change treatment. {fates[fit.estimand]}"
        )
    return tuple(notes)
