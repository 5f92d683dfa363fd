"""The default estimator when units adopt a treatment at different times and keep it.

Each cohort is compared with the units not yet treated, given what all of their outcomes before
its adoption say about them. It is ours, not the thesis's: see docs/methods/staggered.md.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates, effective_size
from datarich.data.adoption import Adoption
from datarich.effects.arm_means import CORRECTION_ERROR, ColumnEstimator, Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.covariates import less_covariates
from datarich.effects.estimates import (
    Request,
    Rows,
    count_clusters,
    coverage_remark,
    error_shares,
    few_clusters,
)
from datarich.effects.staggered.cohorts import Imputed
from datarich.effects.staggered.common_history import CommonHistory
from datarich.effects.staggered.comparison import MIN_GROUP, NO_HISTORY, history_of
from datarich.effects.staggered.left_out import unsupported
from datarich.panel_models.regression import shares

FEW_ADOPTERS = f"fewer than {MIN_GROUP} treated units: their noise is judged from their past"
_UNSUPPORTED = "hidden factors matter, and the cohort has too few periods or controls to show them"
MIN_COMMON_PERIODS = 5  # before the first adoption, to fit one factor
_MIN_EVENT_GROUP = 3  # units at one event time, to measure their effects from their own mean
_MANY_UNITS = 20  # treated ones, whose own spread can be trusted with no floor
# Weighted controls are used if the histories still predict the residuals, by so large a z, or if
# the regression has fewer than so many controls for each factor. Otherwise they only add noise.
_SOME_STRUCTURE = 2
_CONTROLS_PER_FACTOR = 25
_MOST_SHARE = 0.85  # of the estimate. On real outcomes a mixture has less error than either part.
# That share falls steeply as their bias passes so many standard errors. On real
# outcomes it is mostly below that, and where factors clearly confound it is several times as much.
_TOLERATED_BIAS = 1.5
_MOST_LEVERAGE = 0.9  # A cell that is nearly all of its group has almost no residual.
_ROUNDED_SHARE = 0.02  # within which of its limits the share is rounded, to save a pass


class Staggered:
    """`share` is that of the weighted controls, and `left_out` are cohorts that get no estimate."""

    def __init__(
        self, cells: Cells, adoption: Adoption, rank: int | None, left_out: Iterable[int] = ()
    ) -> None:
        self.cells = replace(cells, outcomes=less_covariates(cells, [cells.control]))
        self.rank = rank
        self.adoption = adoption
        self.left_out = list(left_out)
        self.share = most = _MOST_SHARE * (rank != 0)
        whole = self._impute(cells.treated)
        if lacking := unsupported(whole):
            self.left_out += lacking
            whole = self._impute(cells.treated)
        adjusted = np.isin(adoption.starts, [s for s, found in whole.cohorts.items() if found.rank])
        scores = whole.scores["measurement"].sum(axis=1)
        se = np.sqrt(whole.unit_variance[adjusted].sum() + scores @ scores) + 1e-300
        bias = min(abs((whole.weights * whole.bias).sum()) / (_TOLERATED_BIAS * se), 1e6)
        if (share := most / (1 + (bias / _MOST_SHARE) ** 4)) < most - _ROUNDED_SHARE:
            self.share = share * (share > _ROUNDED_SHARE)
        fragile = whole.factors_per_control * _CONTROLS_PER_FACTOR > 1
        if not fragile and whole.left_in_history < _SOME_STRUCTURE:
            self.share = 0
        self.whole = whole if self.share == whole.share else self._impute(cells.treated)
        self.ranks = {start: cohort.rank for start, cohort in self.whole.cohorts.items()}

    def _impute(self, target: Array) -> Imputed:
        target = target & ~np.isin(self.adoption.starts, self.left_out)[:, None]
        return Imputed(self.cells, self.adoption, target, self.rank, self.share)

    def reasons(self, imputed: Imputed) -> Array:
        """(units, measurements): why a treated cell has no effect, if it has none."""
        reasons = np.empty(self.cells.treated.shape, object)
        reasons[:] = NO_HISTORY
        for start, (units, found) in imputed.reasons.items():
            reasons[units, start:] = found
        reasons[np.isin(self.adoption.starts, self.left_out)] = _UNSUPPORTED
        return np.where(self.cells.treated, reasons, "the cell lacks a value, or has no weight")

    def _commonest_reason(
        self, lacking: Array, imputed: Imputed, sums: Callable[[Array], Array]
    ) -> Array:
        """Among the `lacking` cells of each column that `sums` gives."""
        reasons = self.reasons(imputed)
        kinds = np.array(sorted(set(reasons[lacking])), object)
        counts = [sums(lacking & (reasons == kind)).sum(axis=0) for kind in kinds]
        return kinds[np.argmax(counts, axis=0)]

    def _deviations(self, imputed: Imputed, clusters: Array | None) -> Array:
        """Each weighted effect less the mean of the narrowest group with enough independent
        members.

        The groups are its cohort and period, its event time, and all treated cells.
        """
        weights = imputed.weights
        effects = imputed.effects
        sums = weights * effects
        centre = np.full(effects.shape, sums.sum() / max(weights.sum(), 1e-300))
        leverage = np.zeros(effects.shape)
        by_event = self.adoption.by_event(weights)
        event_members = count_clusters(by_event > 0, clusters)
        event_totals = by_event.sum(axis=0).clip(min=1e-300)
        event_means = self.adoption.by_event(sums).sum(axis=0) / event_totals
        for start in imputed.cohorts:
            rows = self.adoption.starts == start
            events = self.adoption.events(start)
            cohort = weights[rows, start:]
            members = count_clusters(cohort > 0, None if clusters is None else clusters[rows])
            totals = cohort.sum(axis=0).clip(min=1e-300)
            means = sums[rows, start:].sum(axis=0) / totals
            enough = [members >= MIN_GROUP, event_members[events] >= _MIN_EVENT_GROUP]
            centre[rows, start:] = np.select(
                enough, [means, event_means[events]], centre[rows, start:]
            )
            # A cell pulls its group's mean by its share of the weight, or by its cluster's.
            size = np.select(enough, [members, event_members[events]], np.inf)
            total = np.select(enough, [totals, event_totals[events]], np.inf)
            leverage[rows, start:] = np.maximum(cohort / total, 1 / size).clip(max=_MOST_LEVERAGE)
        return weights * (effects - centre) / np.sqrt(1 - leverage)

    def rows(self, request: Request) -> Rows:
        if request.estimand == "ate":
            if request.by in ("unit", "event_time", "cohort"):
                reason = "only the effect on the treated (estimand att) is estimated this way"
                labels = {"event_time": self.adoption.event_times, "cohort": self.adoption.cohorts}
                return Rows.refused(len(labels.get(request.by, self.adoption.starts)), reason)
            return self._everyone.rows(request)
        target = self.cells.target("att", request.units)
        target = target if request.measurements is None else target & request.measurements
        imputed = self.whole if (target == self.cells.treated).all() else self._impute(target)
        return (
            self._units(target, imputed)
            if request.by == "unit"
            else self._averages(request, target, imputed)
        )

    def _units(self, target: Array, imputed: Imputed) -> Rows:
        count = imputed.known.sum(axis=1)
        wanted = target.sum(axis=1)
        size = imputed.weights.sum(axis=1).clip(min=1e-300)
        controls = np.where(imputed.known, imputed.controls, np.inf).min(axis=1)
        controls = np.where(count > 0, controls, 0).astype(int)
        se = np.sqrt(imputed.unit_variance * (1 + imputed.unit_leverage)) / size
        refusals = np.select(
            [wanted == 0, ~self.cells.control.any(axis=1)],
            ["no treated cells", "never seen untreated"],
            "",
        ).astype(object)
        if (unanswered := (count == 0) & (refusals == "")).any():
            reasons = self._commonest_reason(target & unanswered[:, None], imputed, np.transpose)
            refusals[unanswered] = reasons[unanswered]
        remarks = np.where(count < wanted, "leaves out periods with too few controls", "")
        df = np.minimum(controls - 1, imputed.unit_df).clip(min=1)
        # A unit that is all of its cohort has one interval, under either name.
        members = self.adoption.by_cohort(count[:, None]) > 0
        unit, cohort = np.nonzero(members & (members.sum(axis=0) == 1))
        if len(unit):
            cohorts = self._averages(Request("cohort", "att"), target, imputed).estimates
            se[unit], df[unit] = cohorts.stacked()[1:, cohort]
        estimates = Estimates(np.vecdot(imputed.weights, imputed.effects) / size, se, df)
        return Rows(
            estimates,
            refusals,
            {"treated_cells": count, "control_units": controls},
            remarks=remarks,
        )

    def _grouped(
        self, request: Request, imputed: Imputed
    ) -> tuple[Callable[[Array], Array], Array, Array]:
        """What sums a unit's cells by row, the controls' scores, and the noise's covariance."""
        adoption = self.adoption
        if request.by == "measurement":
            return np.asarray, imputed.scores["measurement"], np.diag(imputed.period_variance)
        if request.by == "cohort":
            variances = adoption.by_cohort(imputed.unit_variance[:, None]).sum(axis=0)
            return adoption.by_cohort, imputed.scores["cohort"], np.diag(variances)
        events = adoption.event_times
        if request.by == "overall":
            merge = np.ones((len(events), 1))
        elif (last := request.last_event) is None:
            return adoption.by_event, imputed.scores["event_time"], imputed.event_covariance
        else:
            merge = np.eye(last + 1)[events.clip(max=last)]
        covariance = merge.T @ imputed.event_covariance @ merge
        return (
            lambda a: adoption.by_event(a) @ merge,
            imputed.scores["event_time"] @ merge,
            covariance,
        )

    def _averages(self, request: Request, target: Array, imputed: Imputed) -> Rows:
        sums, scores, noise = self._grouped(request, imputed)
        # Units that are never seen untreated are named elsewhere, and are no part of the estimand.
        target = target & self.cells.control.max(axis=1)[:, None]
        wanted = sums(target)
        known = sums(imputed.known)
        weights = sums(imputed.weights)
        effects, corrections, bias = (
            sums(imputed.weights * values).sum(axis=0)
            for values in (imputed.effects, CORRECTION_ERROR * imputed.corrections, imputed.bias)
        )
        count = known.sum(axis=0).astype(int)
        controls = scores != 0
        size = weights.sum(axis=0).clip(min=1e-300)
        few = np.count_nonzero(known, axis=0) < MIN_GROUP
        deviations = sums(self._deviations(imputed, request.clusters)) * ~few
        # A handful of units can look quieter than they are, so their histories' noise is a floor.
        handful = effective_size(weights.T) < _MANY_UNITS
        shortfall = handful * (np.diag(noise) - (deviations**2).sum(axis=0)).clip(min=0)
        floor = np.sqrt(shortfall / np.diag(noise).clip(min=1e-300))
        other = (
            noise * np.outer(floor, floor)
            + np.outer(corrections, corrections)
            + np.outer(bias, bias)
        )
        other = other / size / size[:, None]
        estimates = Estimates.from_scores(
            effects / size,
            np.array([scores, deviations]) / size,
            clusters=request.clusters,
            small_sample=True,
            other_variance=np.diag(other),
        )
        # Satterthwaite's rule, for the scores' part of the variance and the floor's.
        parts = shares(weights.T**2)  # of the floor, if the units' noise is alike
        own_df = 1 / (parts**2 @ (1 / imputed.unit_df.clip(min=1))).clip(min=1e-300)
        own_df = np.minimum(own_df, controls.sum(axis=0) - 1).clip(min=1)
        variance = (estimates.se**2).clip(min=1e-300)
        of_scores = (1 - np.diag(other) / variance) ** 2 / estimates.stacked()[2]
        of_floor = (shortfall / size / size / variance) ** 2 / own_df
        estimates = replace(
            estimates, df=1 / (of_scores + of_floor).clip(min=1 / max(len(known) - 1, 1))
        )
        pairs = zip(count, wanted.sum(axis=0), strict=True)
        refusals, remarks = np.array(
            [coverage_remark(*p, "treated cells") for p in pairs], dtype=object
        ).T
        refusals[wanted.sum(axis=0) == 0] = "no treated cells of units that were seen untreated"
        if (refused := (refusals != "") & wanted.any(axis=0)).any():
            reasons = self._commonest_reason(target & ~imputed.known, imputed, sums)
            explained = np.where(count > 0, refusals + ". Mostly, " + reasons, reasons)
            refusals[refused] = explained[refused]
        thin = few_clusters(known > 0, request.clusters) | few_clusters(controls, request.clusters)
        errors = None
        if request.last_event is not None:
            errors = error_shares(
                (scores + deviations) / size, request.clusters, other, estimates.se
            )
        remarks = np.where(few & (remarks == ""), FEW_ADOPTERS, remarks)
        return Rows(
            estimates,
            refusals,
            {"treated_cells": count, "control_units": controls.sum(axis=0)},
            remarks=remarks,
            shares=errors,
        ).without_errors(thin)

    @cached_property
    def _everyone(self) -> ColumnRows:
        """The ATE, which extends the treated outcomes to all units through common factors."""
        switching = self.cells.control.sum(axis=1) > 0
        start = int(self.adoption.starts[switching].min()) if switching.any() else 0
        columns: ColumnEstimator
        cells = self.cells.only(switching)
        if start < MIN_COMMON_PERIODS:
            reason = f"the ATE needs {MIN_COMMON_PERIODS} periods before any adoption; use the ATT"
            columns = Refusal(cells.outcomes.shape, reason)
        elif start == cells.outcomes.shape[1]:
            columns = Refusal(cells.outcomes.shape, "no unit is seen both untreated and treated")
        else:
            history = history_of(cells, np.arange(len(switching)), start, self.rank)
            cells = cells.only(history.usable)
            columns = CommonHistory(cells, start, history)
        return ColumnRows(cells, columns, columns)
