"""The effect of one more unit of a dose, from a distributed lag beside unit and period effects.

    y_it = b_0 a_it + ... + b_L a_(i, t - L) + c_i + d_t + e_it

It is fitted by generalised least squares. With `outcome_lags` it is instead the pooled regression
of the switching estimator, which allows for feedback and for effects that persist.
"""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_share, varies
from datarich.core.errors import InputError
from datarich.effects.cells import Estimand
from datarich.effects.doses.choose import choose_doses, fit_doses
from datarich.effects.estimates import (
    MIN_CLUSTERS,
    EventStudy,
    Request,
    Rows,
    count_clusters,
    error_shares,
)
from datarich.effects.estimator import Problem, Record
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.over_time import HORIZON, UNEVEN, OverTime
from datarich.effects.switching.overlap import Overlap, partial_treatment
from datarich.panel_models.autoregression import OUTCOME, TREATMENT
from datarich.panel_models.generalised import MAX_SERIAL
from datarich.panel_models.interactive import Regression
from datarich.panel_models.lags import LEVEL

_MAX_LEADS = 3  # by default
_PERIODS_PER_LEAD = 5
_ONE_SLOPE = "a dose has one slope for all cells here; fit_dynamic_panel lets it vary"


class Doses(OverTime):
    title = "FactorAdjustment, a distributed lag"
    words = "The estimator is a regression with unit and period effects."
    designs = ("doses",)
    takes = "covariates", "weights", "clusters", "groups", "doses"
    links: ClassVar[tuple[str, ...]] = "identity", "log"
    fields = "lags", "outcome_lags", "serial_correlation", "rank"

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self.fit = fit_doses(self.history, spec)
        self._with_leads: dict[int, Regression] = {}

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        check_share(stated.serial_correlation or 0, "serial_correlation", MAX_SERIAL)
        return choose_doses(problem.models.lagged, stated)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return tuple(self.fit.covariates_used() | self.problem.fixed_covariates)

    def record(self, estimand: Estimand) -> Record:
        record = super().record(estimand)
        used = {"rank": self.fit.absorbed.rank, "outcome_lags": self.given_past and bool(self.lags)}
        if self.given_past:
            used["serial_correlation"] = 0
        return replace(record, choices=record.choices | used)

    @property
    def always_treated(self) -> str:
        return ""

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [
            "One slope is fitted for all cells, so units whose dose varies more count for more."
        ]
        lost = self.history.rows.complete.sum() - len(self.fit.rows)
        if lost:
            notes.append(f"Cells that lack a lag ({lost:,}) are left out.")
        if self.lags and self.history.uneven:
            notes.append(UNEVEN)
        return tuple(notes)

    @property
    def given_past(self) -> bool:
        return bool(self.spec.outcome_lags)

    def paths(self) -> str:
        return "for those under other doses, use fit_dynamic_panel"

    @property
    def ranks(self) -> dict[str, int]:
        return {"outcome": self.fit.absorbed.rank}

    @property
    def horizon(self) -> int:
        """The last lag that has a row."""
        longest = min(HORIZON, self.history.rows.shape[1] // 2)
        return max(longest, self.lags) if self.spec.outcome_lags else self.lags

    @cached_property
    def carries_over(self) -> bool:
        """Whether some later outcome clearly responds, by Holm's test over the lags used."""
        later = self.rows(Request("lag", "ate"))[1 : self.lags + 1]
        return bool((later.estimates.only(later.usable).columns()["p_adjusted"] < LEVEL).any())

    def _for_subset(self, chosen: Array) -> Regression:
        """The other cells get slopes of their own."""
        fit = self.fit
        if not varies(1.0 * chosen):
            return fit
        doses = np.array(list(fit.regressors.terms.places(TREATMENT).values()))
        return fit.on(fit.regressors.times(1.0 * ~chosen, doses))

    def rows(self, request: Request) -> Rows:
        if request.by in ("unit", "measurement"):
            return Rows.refused(self.fit.rows.shape[request.by == "measurement"], _ONE_SLOPE)
        count = self.horizon + 1 if request.by == "lag" else 1
        chosen = request.subset(self.fit.rows)
        if not chosen.any():
            return Rows.refused(count, "no cell of this kind has all of its values and lags")
        fit = self._for_subset(chosen)
        if request.by != "sustained":
            effects, gradients = fit.distributed_lag.by_lag(count - 1)
            return _rows(fit, effects, gradients, request)
        effect, gradient, reason = fit.distributed_lag.sustained()
        if reason:
            return Rows.refused(1, reason)
        return _rows(fit, np.array([effect]), gradient[None], request)

    def event_study(self, leads: int | None) -> EventStudy:
        """The leads before a lasting rise of one unit, and the effects from then on.

        A lead's row sums the slopes on doses that far ahead and further, from a regression that has
        them too. The later rows sum this fit's effects by lag.
        """
        default = np.clip(self.history.rows.typical_periods // _PERIODS_PER_LEAD, 1, _MAX_LEADS)
        leads = leads or int(default)
        request = Request("event_time", "ate", clusters=self.problem.clusters)
        effects, gradients = self.fit.distributed_lag.by_lag(self.horizon)
        after = _rows(self.fit, effects.cumsum(), gradients.cumsum(axis=0), request)
        before = self._leads(leads, request)
        labels = pd.RangeIndex(-leads, len(after.refusals), name="event_time")
        return EventStudy(before.followed_by(after), labels, leads, before)

    def _leads(self, leads: int, request: Request) -> Rows:
        if leads not in self._with_leads:
            try:
                self._with_leads[leads] = fit_doses(self.history, self.spec, leads)
            except InputError as error:
                return Rows.refused(leads, str(error))
        fit = self._with_leads[leads]
        if self.fit.free[0] and not fit.free[0]:
            return Rows.refused(
                leads, "there are too few periods to tell later doses from this one"
            )
        sums = 1.0 * (fit.regressors.terms.lag <= np.arange(-leads, 0)[:, None])
        return _rows(fit, sums @ fit.slopes[OUTCOME], sums, request)

    def placebo(self, request: Request) -> Rows:
        return self._leads(1, request)

    def error_scale(self, estimand: Estimand) -> float:
        """It is for what is new in the dose and in the outcome, which a shock would move."""
        fit = self.fit
        if self.spec.serial_correlation and self.lags:
            fit = fit_doses(self.history, replace(self.spec, outcome_lags=True))
        dose = partial_treatment(fit)
        return float(np.linalg.norm(fit.residuals[:, OUTCOME]) / np.linalg.norm(dose))


class FirstDifferences(Doses):
    title = "first differences"
    words = "The estimator is a regression of changes on changes, with period effects."
    links = ("identity",)
    fixed = "lags", "outcome_lags", "serial_correlation", "rank"

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        return True

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        return replace(stated, rank=0, lags=0, serial_correlation=MAX_SERIAL)


def _rows(fit: Regression, values: Array, gradients: Array, request: Request) -> Rows:
    """For functions of the slopes, with these (values, terms) derivatives."""
    count = len(values)
    counts = {"cells": np.full(count, request.subset(fit.rows).sum())}
    if not fit.free[0]:
        return Rows.refused(count, "the dose does not vary beside the other terms", counts)
    influence = fit.influence @ gradients.T
    estimates = Overlap(fit).estimates(values, influence, request)
    lacking = np.abs(gradients) @ ~fit.free > 0
    refusals = np.where(lacking, "the dose does not vary enough to tell its lags apart", "")
    shares = error_shares(influence, request.clusters, np.zeros((count, count)), estimates.se)
    rows = fit.rows
    moves = (np.diff(rows.unit) == 0) & (np.diff(rows.treatments) != 0) & request.subset(rows)[1:]
    changing = np.bincount(rows.unit[1:], moves, rows.shape[0]) > 0
    thin = count_clusters(changing[:, None], request.clusters).item() < MIN_CLUSTERS
    table = Rows(estimates, refusals.astype(object), counts, shares=shares)
    return table.without_errors(np.full(count, thin))
