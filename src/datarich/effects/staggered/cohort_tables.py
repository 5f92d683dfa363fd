"""The cohorts' effects as the rows of tables, with their errors."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates, effective_size
from datarich.core.sandwich import cluster_sums
from datarich.data.adoption import Adoption
from datarich.effects import variance
from datarich.effects.arm_means import ColumnEstimator, Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.estimates import (
    Request,
    Rows,
    count_clusters,
    coverage_remark,
    error_shares,
    few_clusters,
)
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered import jackknife
from datarich.effects.staggered.cohorts import CellEffects
from datarich.effects.staggered.common_history import CommonHistory
from datarich.effects.staggered.comparison import MIN_GROUP, NO_HISTORY, histories_of
from datarich.effects.staggered.own_noise import design_effect
from datarich.effects.staggered.treated import NO_CELLS
from datarich.panel_models.regression import shares

FEW_ADOPTERS = (
    f"fewer than {MIN_GROUP} treated units or clusters carry the weight: their noise is judged "
    "from their past"
)
_UNSUPPORTED = "hidden factors matter, and the cohort has too few periods or controls to show them"
_MIN_COMMON_PERIODS = 5  # before the first adoption, to fit one factor


class CohortTables:
    """`whole` has the effects in all treated cells. The cohorts that are `left_out` get none."""

    def __init__(
        self, cells: Cells, adoption: Adoption, spec: FactorAdjustment, left_out: Iterable[int] = ()
    ) -> None:
        self.cells = cells
        self.spec = spec
        self.adoption = adoption
        self.left_out = list(left_out)
        self.whole = self._impute(cells.treated)
        if spec.drop_short_cohorts and self.short_cohorts:
            self.left_out += self.short_cohorts
            self.whole = self._impute(cells.treated)

    @property
    def ranks(self) -> dict[int, int]:
        return {start: cohort.rank for start, cohort in self.whole.cohorts.items()}

    @property
    def short_cohorts(self) -> list[int]:
        """The starts of those with too few periods or controls for all of the factors."""
        return [start for start, rank in self.ranks.items() if rank < (self.spec.rank or 0)]

    def _impute(self, target: Array) -> CellEffects:
        target = target & ~np.isin(self.adoption.starts, self.left_out)[:, None]
        return CellEffects(self.cells, self.adoption, target, self.spec)

    def reasons(self, imputed: CellEffects) -> Array:
        """(units, measurements): why a treated cell has no effect, if it has none."""
        reasons = np.empty(self.cells.treated.shape, object)
        reasons[:] = NO_HISTORY
        for start, (units, why) in imputed.reasons.items():
            reasons[units, start:] = why
        reasons[np.isin(self.adoption.starts, self.left_out)] = _UNSUPPORTED
        reasons[~self.cells.treated] = "the cell lacks a value, or has no weight"
        return reasons

    def _commonest_reason(
        self, lacking: Array, imputed: CellEffects, sums: Callable[[Array], Array]
    ) -> Array:
        """Among the `lacking` cells of each column that `sums` gives."""
        numbers = np.full(lacking.shape, -1)
        numbers[lacking], kinds = pd.factorize(self.reasons(imputed)[lacking], sort=True)
        counts = [sums(numbers == kind).sum(axis=0) for kind in range(len(kinds))]
        return kinds[np.argmax(counts, axis=0)]

    def _deviations(self, imputed: CellEffects, clusters: Array | None) -> Array:
        """(units, measurements): the treated cells' weighted shares of the jackknife."""
        unit, time = np.nonzero(imputed.known)
        weights = imputed.weights[unit, time]
        events = self.adoption.place(self.adoption.starts[unit], time)
        owners = unit if clusters is None else clusters[unit]
        deviations = np.zeros(imputed.known.shape)
        effects = imputed.effects[unit, time]
        assert self.cells.unadjusted is not None
        untreated = self.cells.unadjusted[unit, time] - effects
        found = jackknife.deviations(effects, weights, events, owners, untreated)
        deviations[unit, time] = weights * found
        return deviations

    def rows(self, request: Request) -> Rows:
        if request.estimand == "ate":
            if request.by in ("unit", "event_time", "cohort") or request.arms:
                reason = "only the effect on the treated (estimand att) is estimated this way"
                labels = {"event_time": self.adoption.event_times, "cohort": self.adoption.cohorts}
                labels["overall"] = np.zeros(1)
                return Rows.refused(len(labels.get(request.by, self.adoption.starts)), reason)
            return self._everyone.rows(request)
        target = self.cells.target("att", request.units)
        target = target if request.measurements is None else target & request.measurements
        if request.arms is not None and self.cells.arms is not None:
            target = target & np.isin(self.cells.arms, request.arms)
        imputed = self.whole if (target == self.cells.treated).all() else self._impute(target)
        return (
            self._units(target, imputed)
            if request.by == "unit"
            else self._averages(request, target, imputed)
        )

    def _units(self, target: Array, imputed: CellEffects) -> Rows:
        count = imputed.known.sum(axis=1)
        wanted = target.sum(axis=1)
        size = imputed.weights.sum(axis=1)
        controls = np.where(imputed.known, imputed.controls, np.inf).min(axis=1)
        controls = np.where(count > 0, controls, 0).astype(int)
        se = ratio(np.sqrt(imputed.unit_variance * (1 + imputed.unit_leverage)), size)
        refusals = np.select(
            [wanted == 0, ~self.cells.control.any(axis=1)],
            ["no treated cells", "never seen untreated"],
            "",
        ).astype(object)
        unanswered = (count == 0) & (refusals == "")
        if unanswered.any():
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
        estimates = Estimates(ratio(np.vecdot(imputed.weights, imputed.effects), size), se, df)
        return Rows(
            estimates,
            refusals,
            {"treated_cells": count, "control_units": controls},
            remarks=remarks,
        )

    def _grouped(
        self, request: Request, imputed: CellEffects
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
        elif request.last_event is None:
            return adoption.by_event, imputed.scores["event_time"], imputed.event_covariance
        else:
            merge = np.eye(request.last_event + 1)[events.clip(max=request.last_event)]
        covariance = merge.T @ imputed.event_covariance @ merge
        return (
            lambda a: adoption.by_event(a) @ merge,
            imputed.scores["event_time"] @ merge,
            covariance,
        )

    def _averages(self, request: Request, target: Array, imputed: CellEffects) -> Rows:
        """The variance is the jackknife's. With few adopters, their part comes from placebos."""
        sums, control_scores, noise = self._grouped(request, imputed)
        weights = sums(imputed.weights)
        scale = ratio(1, weights.sum(axis=0), empty=0)
        few = np.round(effective_size(cluster_sums(weights, request.clusters).T)) < MIN_GROUP
        treated_scores = sums(self._deviations(imputed, request.clusters)) * ~few
        scores = np.array([control_scores, treated_scores]) * scale
        sizes = few * scale * np.sqrt(design_effect(control_scores, weights, request.clusters))
        placebo = noise * np.outer(sizes, sizes)
        estimates = Estimates.from_scores(
            sums(imputed.weights * imputed.effects).sum(axis=0) * scale,
            scores,
            clusters=request.clusters,
            small_sample=True,
            other_variance=np.diag(placebo),
        )
        controls = control_scores != 0
        placebo_df = _placebo_df(
            weights, imputed.unit_df, count_clusters(controls, request.clusters)
        )
        jackknife_df = np.minimum(estimates.stacked()[2], controls.sum(axis=0) - 1).clip(min=1)
        estimates = replace(estimates, df=np.where(few, placebo_df, jackknife_df))
        parts = variance.by_adoption(scores, imputed.known.sum(axis=1) > 0, request.clusters)
        errors = None
        if request.last_event is not None:
            errors = error_shares(scores.sum(axis=0), request.clusters, placebo, estimates.se)
        known = sums(imputed.known)
        refusals, remarks = self._coverage(target, imputed, sums)
        remarks = np.where(few & (remarks == ""), FEW_ADOPTERS, remarks)
        counts = {
            "treated_cells": known.sum(axis=0).astype(int),
            "control_units": controls.sum(axis=0),
        }
        parts[variance.PLACEBOS] = np.diag(placebo)
        rows = Rows(estimates, refusals, counts, remarks=remarks, shares=errors, parts=parts)
        return rows.without_errors(few_clusters(controls, request.clusters))

    def _coverage(
        self, target: Array, imputed: CellEffects, sums: Callable[[Array], Array]
    ) -> tuple[Array, Array]:
        """Each row's refusal and remark, if some of its cells have no effect."""
        # Units that are never seen untreated are named elsewhere, and are no part of the estimand.
        target = target & self.cells.control.any(axis=1, keepdims=True)
        wanted = sums(target).sum(axis=0)
        answered = sums(imputed.known).sum(axis=0)
        pairs = zip(answered, wanted, strict=True)
        notes = [coverage_remark(*pair, "treated cells", least=0) for pair in pairs]
        refusals, remarks = np.array(notes, dtype=object).T
        refused = (refusals != "") & (wanted > 0)
        if refused.any():
            reasons = self._commonest_reason(target & ~imputed.known, imputed, sums)
            refusals[refused] = reasons[refused]
        refusals[wanted == 0] = NO_CELLS
        return refusals, remarks

    @cached_property
    def _everyone(self) -> ColumnRows:
        """The ATE, which extends the treated outcomes to all units through common factors."""
        switching = self.cells.control.sum(axis=1) > 0
        start = int(self.adoption.starts[switching].min()) if switching.any() else 0
        columns: ColumnEstimator
        cells = self.cells.only(switching)
        if start < _MIN_COMMON_PERIODS:
            reason = f"the ATE needs {_MIN_COMMON_PERIODS} periods before any adoption; use the ATT"
            columns = Refusal(cells.outcomes.shape, reason)
        elif start == cells.outcomes.shape[1]:
            columns = Refusal(cells.outcomes.shape, "no unit is seen both untreated and treated")
        else:
            end = self.adoption.history_end(start, self.spec.anticipation or 0)
            history = histories_of(cells, np.arange(len(switching)), end, start, self.spec)
            cells = cells.only(history.usable)
            columns = CommonHistory(cells, start, history)
        return ColumnRows(cells, columns, columns)


def _placebo_df(weights: Array, unit_df: Array, controls: Array) -> Array:
    """Satterthwaite's, for the sum of the units' noise with these (units, rows) weights.

    It is at most one less than the `controls`, whose residuals give that noise its scale.
    """
    df = ratio(1, shares(weights.T**2) ** 2 @ ratio(1, unit_df, empty=0), empty=1)
    return np.minimum(df, controls - 1).clip(min=1)
