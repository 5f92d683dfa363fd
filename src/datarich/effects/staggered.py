"""The default estimator when units adopt a treatment at different times and keep it.

Each cohort is compared with the units not yet treated, given what all of their outcomes before
its adoption say about them. It is ours, not the thesis's, and docs/methods.md describes it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.effects.columns import (
    Cells,
    ColumnEffects,
    ColumnEstimator,
    Estimand,
    Refusal,
    shortage,
)
from datarich.effects.covariates import less_covariates
from datarich.effects.history import History, read_history
from datarich.effects.regression import CorrectedRegression, shares, weighted_mean
from datarich.effects.rows import (
    FEW_CLUSTERS,
    ColumnRows,
    Request,
    Rows,
    coverage_remark,
    few_clusters,
)

MIN_GROUP = 5  # units, to estimate a variance from
MIN_COMMON_PERIODS = 5  # before the first adoption, to fit one factor


def adoption(cells: Cells) -> Array:
    """Each unit's first treated measurement, or the number of measurements if it has none."""
    treated = cells.treated
    return np.where(treated.any(axis=1), treated.argmax(axis=1), treated.shape[1])


def reversals(cells: Cells) -> Array:
    """Whether each unit is untreated at some time after being treated."""
    return (cells.control & np.maximum.accumulate(cells.treated, axis=1)).sum(axis=1) > 0


def _history(cells: Cells, units: Array, start: int, rank: int | None) -> History:
    outcomes = np.where(cells.control[units, :start], cells.outcomes[units, :start], np.nan)
    controls = int(cells.control[units, start:].any(axis=1).sum())
    return read_history(outcomes, cells.outcomes.shape[1] - start, controls, rank)


def _regressors(cells: Cells, units: Array, start: int, history: History) -> tuple[Array, Array]:
    """Features and outcomes for each period from `start` on."""
    covariates = cells.covariates[:, units, start:].transpose(2, 0, 1)
    proxies = np.broadcast_to(history.proxies, (len(covariates), *history.proxies.shape))
    features = np.concatenate([proxies, covariates], axis=1)
    return features, cells.outcomes[units, start:].T - history.baseline


@dataclass(frozen=True)
class _Imputed:
    """(units, measurements) arrays, which are zero but in the treated cells that have `effects`.

    `scores` are the controls' shares of the error of the effects' sums, by "measurement" and by
    "event_time". `cell_variance` and `unit_variance` (of a unit's sum) are what the controls'
    noise implies; `unit_leverage` is what estimation adds to the latter, as a share.
    """

    known: Array
    effects: Array
    controls: Array
    scores: dict[str, Array]
    cell_variance: Array
    unit_variance: Array
    unit_leverage: Array
    ranks: dict[int, int]


class Staggered:
    def __init__(self, cells: Cells, rank: int | None) -> None:
        self.cells = replace(cells, outcomes=less_covariates(cells, [cells.control]))
        self._rank, self.adoption = rank, adoption(cells)
        self._whole = self._impute(cells.treated)
        self.ranks = self._whole.ranks

    def _impute(self, target: Array) -> _Imputed:
        cells, (n, m) = self.cells, target.shape
        effects, counts, variance, by_period, by_event = np.zeros((5, n, m))
        scores = {"measurement": by_period, "event_time": by_event}
        out = _Imputed(
            np.zeros_like(target), effects, counts, scores, variance, np.zeros(n), np.zeros(n), {}
        )
        for start in np.unique(self.adoption[target.any(axis=1)]):
            units = np.flatnonzero((self.adoption >= start) & cells.control[:, :start].any(axis=1))
            if not (self.adoption[units] == start).any():
                continue
            history = _history(cells, units, start, self._rank)
            features, outcomes = _regressors(cells, units, start, history)
            controls = cells.control[units, start:].T & history.usable
            enough = controls.sum(axis=1) >= max(MIN_GROUP, 3 * (features.shape[1] + 1))
            cohort = np.flatnonzero(self.adoption[units] == start)
            wanted = (target[units[cohort], start:].T & history.usable[cohort]) & enough[:, None]
            if not wanted.any():
                continue
            fit = CorrectedRegression(features, outcomes, 1.0 * controls, history.errors)
            goal = weighted_mean(features[..., cohort], shares(1.0 * wanted))
            shift = (fit.scores(goal) * wanted.sum(axis=1, keepdims=True)).T
            by_period[units, start:] -= shift
            by_event[units, : m - start] -= shift

            residuals = fit.held_out_residuals() * controls
            covariance = residuals @ residuals.T / ((1.0 * controls) @ controls.T).clip(min=1)
            rows = units[cohort]
            out.known[rows, start:] = wanted.T
            effects[rows, start:] = (fit.residuals[:, cohort] * wanted).T
            counts[rows, start:] = wanted.T * controls.sum(axis=1)
            variance[rows, start:] = wanted.T * np.diag(covariance)
            out.unit_variance[rows] = np.vecdot(wanted.T, wanted.T @ covariance).clip(min=0)
            out.unit_leverage[rows] = np.vecdot(
                fit.leverage(features[..., cohort]).T, shares(1.0 * wanted.T)
            )
            out.ranks[int(start)] = history.rank
        return out

    def _align(self, values: Array) -> Array:
        """From columns of measurements to columns of periods since adoption."""
        columns = self.adoption[:, None] + np.arange(values.shape[1])
        inside = columns < values.shape[1]
        return np.take_along_axis(values, np.where(inside, columns, 0), axis=1) * inside

    def _deviations(self, imputed: _Imputed) -> Array:
        """Each effect less that of its cohort and period, or for small cohorts its event time."""
        known, effects = imputed.known, imputed.effects
        sizes, sums = self._align(known).sum(axis=0), self._align(effects).sum(axis=0)
        deviations = np.zeros_like(effects)
        for start in imputed.ranks:
            rows, ahead = self.adoption == start, known.shape[1] - start
            size, total = known[rows, start:].sum(axis=0), effects[rows, start:].sum(axis=0)
            own = size >= MIN_GROUP
            size, total = np.where(own, size, sizes[:ahead]), np.where(own, total, sums[:ahead])
            centred = (effects[rows, start:] - total / size.clip(min=1)) * known[rows, start:]
            # A lone effect has no deviation, so the controls' spread stands in for it.
            deviations[rows, start:] = np.where(
                size > 1,
                centred * np.sqrt(size / (size - 1).clip(min=1)),
                np.sqrt(imputed.cell_variance[rows, start:]),
            )
        return deviations

    def rows(self, request: Request) -> Rows:
        n, m = self.cells.outcomes.shape
        if request.estimand == "ate":
            if request.by in ("unit", "event_time"):
                reason = "only the effect on the treated (estimand att) is estimated this way"
                return Rows.refused(n if request.by == "unit" else m, reason)
            return self._everyone.rows(request)
        target = self.cells.target("att", request.units)
        target = target if request.measurements is None else target & request.measurements
        imputed = self._whole if (target == self.cells.treated).all() else self._impute(target)
        return (
            self._units(target, imputed)
            if request.by == "unit"
            else self._averages(request, target, imputed)
        )

    def _units(self, target: Array, imputed: _Imputed) -> Rows:
        count, wanted = imputed.known.sum(axis=1), target.sum(axis=1)
        size = count.clip(min=1)
        controls = np.where(imputed.known, imputed.controls, np.inf).min(axis=1)
        controls = np.where(count > 0, controls, 0).astype(int)
        se = np.sqrt(imputed.unit_variance * (1 + imputed.unit_leverage)) / size
        refusals = np.select(
            [wanted == 0, ~self.cells.control.any(axis=1), count == 0],
            ["no treated cells", "always treated", "too short a history, or too few controls"],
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

    def _averages(self, request: Request, target: Array, imputed: _Imputed) -> Rows:
        # Units that are never seen untreated are named elsewhere, and are no part of the estimand.
        wanted = target & self.cells.control.any(axis=1, keepdims=True)
        arrays: list[Array] = [
            wanted,
            imputed.known,
            imputed.effects,
            self._deviations(imputed),
            imputed.cell_variance,
        ]
        if request.by == "event_time":
            arrays = [self._align(array) for array in arrays]
        wanted, known, effects, deviations, variance = arrays
        scores = imputed.scores["event_time" if request.by == "event_time" else "measurement"]
        if request.by == "overall":
            wanted, known, effects, deviations, scores = (
                a.sum(axis=1, keepdims=True) for a in (wanted, known, effects, deviations, scores)
            )
            variance = imputed.unit_variance[:, None]
        count, controls = known.sum(axis=0), scores != 0
        size, few = count.clip(min=1), np.count_nonzero(known, axis=0) < MIN_GROUP
        estimates = Estimates.from_scores(
            effects.sum(axis=0) / size,
            (scores + deviations * ~few) / size,
            clusters=request.clusters,
            small_sample=True,
            other_variance=few * variance.sum(axis=0) / size**2,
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
        refusals[thin & (refusals == "")] = FEW_CLUSTERS
        borrowed = f"fewer than {MIN_GROUP} treated units: their noise is taken to be the controls'"
        remarks = np.where(few & (remarks == ""), borrowed, remarks)
        return Rows(
            estimates,
            refusals,
            {"treated_cells": count, "control_units": controls.sum(axis=0)},
            remarks=remarks,
        )

    @cached_property
    def _everyone(self) -> ColumnRows:
        """The ATE, which extends the treated outcomes to all units through common factors."""
        switching = self.cells.control.sum(axis=1) > 0
        start = int(self.adoption[switching].min())
        columns: ColumnEstimator
        cells = self.cells.only(switching)
        if start < MIN_COMMON_PERIODS:
            reason = f"the ATE needs {MIN_COMMON_PERIODS} periods before any adoption; use the ATT"
            columns = Refusal(cells.outcomes.shape, reason)
        else:
            history = _history(cells, np.arange(len(switching)), start, self._rank)
            cells = cells.only(history.usable)
            columns = _CommonHistory(cells, start, history)
        return ColumnRows(cells, columns, lambda: columns)


@dataclass(frozen=True)
class _CommonHistory:
    cells: Cells
    start: int
    history: History
    small_sample = True

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        cells, later = self.cells, slice(self.start, None)
        n, m = cells.outcomes.shape
        features, outcomes = _regressors(cells, np.arange(n), self.start, self.history)
        if units is not None:
            features = np.concatenate(
                [features, np.broadcast_to(units, (len(features), 1, n))], axis=1
            )
        goal = weighted_mean(features, shares(1.0 * cells.target("ate", units)[:, later].T))
        means, scores = np.zeros((2, m)), np.zeros((n, m))
        for arm, members in enumerate((cells.control, cells.treated)):
            fit = CorrectedRegression(
                features, outcomes, 1.0 * members[:, later].T, self.history.errors
            )
            means[arm, later] = fit.predict(goal)
            scores[:, later] += fit.scores(goal).T
        return ColumnEffects(
            means, scores, shortage(cells, units, max(10, 3 * (features.shape[1] + 1)))
        )
