"""The default estimator when units adopt a treatment at different times and keep it.

Each cohort is compared with the units not yet treated, given what all of their outcomes before
its adoption say about them. It is ours, not the thesis's: see docs/methods/staggered.md.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.data.adoption import Adoption
from datarich.effects.arm_means import CORRECTION_ERROR, ColumnEstimator, Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.covariates import less_covariates
from datarich.effects.estimates import Request, Rows, count_clusters, coverage_remark, few_clusters
from datarich.effects.staggered.cohorts import MIN_GROUP, CommonHistory, Imputed, history_of, impute

MIN_COMMON_PERIODS = 5  # before the first adoption, to fit one factor
_CLEARLY = 3  # standard errors by which the factors must move an effect, to count as confounding
_MIN_EVENT_GROUP = 3  # units at one event time, to measure their effects from their own mean
_MANY_UNITS = 20  # treated ones, whose own spread can be trusted with no floor


class Staggered:
    def __init__(self, cells: Cells, adoption: Adoption, rank: int | None) -> None:
        self.cells = replace(cells, outcomes=less_covariates(cells, [cells.control]))
        self._rank = rank
        self.adoption = adoption
        self.left_out: list[int] = []
        self._whole = whole = self._impute(cells.treated)
        # If factors confound the cohorts that show them, the others cannot do without.
        adjusted = np.isin(
            self.adoption.starts, [start for start, rank in whole.ranks.items() if rank]
        )
        scores = whole.scores["measurement"].sum(axis=1)
        variance = whole.unit_variance[adjusted].sum() + scores @ scores
        confounded = abs(whole.adjustment.sum()) > _CLEARLY * np.sqrt(variance)
        self.left_out = [start for start, rank in whole.ranks.items() if confounded and not rank]
        if self.left_out:
            self._whole = self._impute(cells.treated)
        self.ranks = self._whole.ranks

    def _impute(self, target: Array) -> Imputed:
        return impute(
            self.cells,
            self.adoption,
            target & ~np.isin(self.adoption.starts, self.left_out)[:, None],
            self._rank,
        )

    def _deviations(self, imputed: Imputed, clusters: Array | None) -> Array:
        """Each effect less the mean of the narrowest group with enough independent members.

        The groups are its cohort and period, its event time, and all treated cells.
        """
        known = imputed.known
        effects = imputed.effects
        centre = np.full(effects.shape, effects.sum() / max(known.sum(), 1))
        inflation = np.ones(effects.shape)
        by_event = self.adoption.by_event(known), self.adoption.by_event(effects)
        event_members = count_clusters(by_event[0], clusters)
        event_means = by_event[1].sum(axis=0) / by_event[0].sum(axis=0).clip(min=1)
        for start in imputed.ranks:
            rows = self.adoption.starts == start
            events = self.adoption.events(start)
            cohort = known[rows, start:]
            members = count_clusters(cohort, None if clusters is None else clusters[rows])
            means = effects[rows, start:].sum(axis=0) / cohort.sum(axis=0).clip(min=1)
            enough = [members >= MIN_GROUP, event_members[events] >= _MIN_EVENT_GROUP]
            centre[rows, start:] = np.select(
                enough, [means, event_means[events]], centre[rows, start:]
            )
            size = np.select(enough, [members, event_members[events]], np.inf)
            inflation[rows, start:] = (1 - 1 / size) ** -0.5
        return (effects - centre) * inflation * known

    def rows(self, request: Request) -> Rows:
        if request.estimand == "ate":
            if request.by in ("unit", "event_time"):
                reason = "only the effect on the treated (estimand att) is estimated this way"
                count = len(
                    self.cells.outcomes if request.by == "unit" else self.adoption.event_times
                )
                return Rows.refused(count, reason)
            return self._everyone.rows(request)
        target = self.cells.target("att", request.units)
        target = target if request.measurements is None else target & request.measurements
        imputed = self._whole if (target == self.cells.treated).all() else self._impute(target)
        return (
            self._units(target, imputed)
            if request.by == "unit"
            else self._averages(request, target, imputed)
        )

    def _units(self, target: Array, imputed: Imputed) -> Rows:
        count = imputed.known.sum(axis=1)
        wanted = target.sum(axis=1)
        size = count.clip(min=1)
        controls = np.where(imputed.known, imputed.controls, np.inf).min(axis=1)
        controls = np.where(count > 0, controls, 0).astype(int)
        se = np.sqrt(imputed.unit_variance * (1 + imputed.unit_leverage)) / size
        refusals = np.select(
            [wanted == 0, ~self.cells.control.any(axis=1), count == 0],
            [
                "no treated cells",
                "never seen untreated",
                "too short a history, or too few controls",
            ],
            "",
        ).astype(object)
        remarks = np.where(count < wanted, "leaves out periods with too few controls", "")
        estimates = Estimates(imputed.effects.sum(axis=1) / size, se, (controls - 1).clip(min=1))
        return Rows(
            estimates,
            refusals,
            {"treated_cells": count, "control_units": controls},
            remarks=remarks,
        )

    def _averages(self, request: Request, target: Array, imputed: Imputed) -> Rows:
        # Units that are never seen untreated are named elsewhere, and are no part of the estimand.
        wanted = target & self.cells.control.any(axis=1, keepdims=True)
        arrays: list[Array] = [
            wanted,
            imputed.known,
            imputed.effects,
            imputed.corrections,
            self._deviations(imputed, request.clusters),
            imputed.cell_variance,
        ]
        if request.by == "event_time":
            arrays = [self.adoption.by_event(array) for array in arrays]
        wanted, known, effects, corrections, deviations, variance = arrays
        scores = imputed.scores["event_time" if request.by == "event_time" else "measurement"]
        if request.by == "overall":
            wanted, known, effects, corrections, deviations, scores = (
                a.sum(axis=1, keepdims=True)
                for a in (wanted, known, effects, corrections, deviations, scores)
            )
            variance = imputed.unit_variance[:, None]
        count = known.sum(axis=0)
        controls = scores != 0
        size = count.clip(min=1)
        treated = np.count_nonzero(known, axis=0)
        few = treated < MIN_GROUP
        deviations = deviations * ~few
        # A handful of units can look quieter than they are, so the controls' noise is a floor.
        shortfall = (variance.sum(axis=0) - (deviations**2).sum(axis=0)).clip(min=0)
        model_error = CORRECTION_ERROR * corrections.sum(axis=0)
        estimates = Estimates.from_scores(
            effects.sum(axis=0) / size,
            np.array([scores, deviations]) / size,
            clusters=request.clusters,
            small_sample=True,
            other_variance=((treated < _MANY_UNITS) * shortfall + model_error**2) / size**2,
        )
        pairs = zip(count, wanted.sum(axis=0), strict=True)
        refusals, remarks = np.array(
            [coverage_remark(*p, "treated cells") for p in pairs], dtype=object
        ).T
        refusals[wanted.sum(axis=0) == 0] = "no treated cells of units that were seen untreated"
        refusals[(count == 0) & wanted.any(axis=0)] = (
            "too few units are still untreated, or too short a history"
        )
        thin = few_clusters(known > 0, request.clusters) | few_clusters(controls, request.clusters)
        borrowed = f"fewer than {MIN_GROUP} treated units: their noise is taken to be the controls'"
        remarks = np.where(few & (remarks == ""), borrowed, remarks)
        return Rows(
            estimates,
            refusals,
            {"treated_cells": count, "control_units": controls.sum(axis=0)},
            remarks=remarks,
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
        else:
            history = history_of(cells, np.arange(len(switching)), start, self._rank)
            cells = cells.only(history.usable)
            columns = CommonHistory(cells, start, history)
        return ColumnRows(cells, columns, columns)
