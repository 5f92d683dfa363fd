"""Staggered adoption in a sparse panel, whose units share too few periods to show factors.

Unit effects, period effects and the covariates' slopes are fitted to the untreated cells, and a
treated cell's effect is its residual (Borusyak, Jaravel and Spiess, 2024).
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.data.adoption import Adoption
from datarich.data.observations import Observations
from datarich.effects.estimates import Request, Rows, coverage_remark, few_clusters
from datarich.effects.staggered.cohorts import MIN_GROUP
from datarich.panel_models.absorption import summing
from datarich.panel_models.two_way import TwoWay

_LEAST_PAIRS = 100  # at one distance, which give its variance to about 15%


class TwoWayImputation:
    def __init__(self, rows: Observations, positions: Array, adoption: Adoption) -> None:
        self.adoption = adoption
        self._positions = positions
        rows = rows.only(rows.complete)
        self._controls = controls = rows.only(rows.treatments == 0)
        self._two_way = TwoWay(controls)
        # Units that are never seen untreated are named elsewhere, and are no part of the estimand.
        self._treated = rows.only((rows.treatments == 1) & (self._two_way.counts > 0)[rows.unit])
        self._known = self._two_way.reaches(self._treated)
        values, wanted = (
            np.vstack([r.covariates, r.outcomes]).T for r in (controls, self._treated)
        )
        within = values - self._two_way.predict(values, controls)
        gaps = wanted - self._two_way.predict(values, self._treated)
        rounding = 1e-12 * (values[:, :-1] ** 2).sum(axis=0) + 1e-300
        bread = np.linalg.inv(within[:, :-1].T @ within[:, :-1] + np.diag(rounding))
        slopes = bread @ within[:, :-1].T @ within[:, -1]
        self._residuals = within[:, -1] - within[:, :-1] @ slopes
        self._effects = (gaps[:, -1] - gaps[:, :-1] @ slopes) * self._known
        self._covariate_gaps = gaps[:, :-1]
        self._slope_influence = (
            summing(controls.unit, rows.shape[0], self._residuals) @ within[:, :-1] @ bread
        )
        self._events = adoption.place(adoption.starts[self._treated.unit], self._treated.time)

    def rows(self, request: Request) -> Rows:
        treated = self._treated
        groups, count = {
            "overall": (np.zeros(len(treated), int), 1),
            "measurement": (treated.time, treated.shape[1]),
            "unit": (treated.unit, treated.shape[0]),
            "event_time": (self._events, len(self.adoption.event_times)),
        }[request.by]
        if request.estimand == "ate":
            return Rows.refused(count, "a sparse panel shows only the effect on the treated (att)")
        wanted = request.subset(treated)
        used = wanted & self._known
        cells = np.bincount(groups[used], minlength=count)
        weights = used / cells.clip(min=1)[groups]
        effects = np.bincount(groups, weights * self._effects, count)
        pairs = zip(cells, np.bincount(groups, wanted, count), strict=True)
        refusals, remarks = np.array(
            [coverage_remark(*p, "treated cells") for p in pairs], object
        ).T
        refusals[np.bincount(groups, wanted, count) == 0] = (
            "no treated cells of units that were seen untreated"
        )
        counts = {"treated_cells": cells, "control_units": self._control_units(groups, used, count)}
        if request.by == "unit":
            estimates = Estimates(effects, np.sqrt(self._unit_variances(weights)))
            return Rows(estimates, refusals, counts, remarks=remarks)
        by_unit = sparse.csc_array((weights, (treated.unit, groups)), (treated.shape[0], count))
        estimates = self._averages(effects, by_unit, groups, weights, request.clusters)
        members = by_unit > 0
        thin = (members.sum(axis=0) < MIN_GROUP) | few_clusters(members, request.clusters)
        return Rows(estimates, refusals, counts, remarks=remarks).without_errors(thin)

    def _control_units(self, groups: Array, used: Array, count: int) -> Array:
        """The fewest that any of a group's periods has."""
        by_period = np.bincount(self._controls.time, minlength=self._controls.shape[1])
        fewest = np.full(count, by_period.max())
        np.minimum.at(fewest, groups[used], by_period[self._treated.time[used]])
        return fewest * (np.bincount(groups, used, count) > 0)

    def _averages(
        self, effects: Array, by_unit: Array, groups: Array, weights: Array, clusters: Array | None
    ) -> Estimates:
        """A unit's score is its effects' distance from their event times' means, less what its
        untreated cells add to the fitted period effects and slopes.
        """
        treated = self._treated
        used = weights > 0
        size = np.bincount(self._events, used)[self._events]
        centres = np.bincount(self._events, self._effects * used)[self._events] / size.clip(min=1)
        overall = self._effects @ used / max(used.sum(), 1)
        enough = size >= MIN_GROUP
        deviations = self._effects - np.where(enough, centres, overall)
        deviations /= np.sqrt(1 - enough / size.clip(min=1))
        own = sparse.csc_array((weights * deviations, (treated.unit, groups)), by_unit.shape)
        by_period = sparse.csc_array(
            (weights, (treated.time, groups)), (treated.shape[1], len(effects))
        )
        gaps = summing(groups, len(effects), weights) @ self._covariate_gaps
        residuals = self._two_way.table(self._residuals)

        def block(some: Array) -> Estimates:
            periods = self._two_way.period_effects(by_unit[:, some], by_period[:, some])
            fitted = residuals @ periods + self._slope_influence @ gaps[some].T
            scores = np.array([own[:, some].toarray(), -fitted])
            return Estimates.from_scores(
                effects[some], scores, clusters=clusters, small_sample=True
            )

        return Estimates.in_blocks(
            np.bincount(groups, weights, len(effects)) > 0, treated.shape[0], block
        )

    def _unit_variances(self, weights: Array) -> Array:
        """A contrast w of a unit's cells has the variance -2 sum over pairs of w_s w_t g(t - s).

        The variogram g is the untreated residuals', and is taken to stay at its last good value.
        """
        controls = self._controls
        treated = self._treated
        distances = [np.zeros(0, int)]
        squares = [np.zeros(0)]
        for earlier, later in _pairs(controls.unit):
            distances.append(
                self._positions[controls.time[later]] - self._positions[controls.time[earlier]]
            )
            squares.append((self._residuals[later] - self._residuals[earlier]) ** 2 / 2)
        seen, which, pairs = np.unique(
            np.concatenate(distances), return_inverse=True, return_counts=True
        )
        good = pairs >= _LEAST_PAIRS
        if not good.any():
            return np.full(treated.shape[0], np.nan)
        variogram = (np.bincount(which, np.concatenate(squares)) / pairs)[good]

        units = np.r_[controls.unit, treated.unit]
        order = np.argsort(units, kind="stable")
        units = units[order]
        times = self._positions[np.r_[controls.time, treated.time][order]]
        contrast = np.r_[-1 / self._two_way.counts[controls.unit], weights][order]
        variances = np.zeros(treated.shape[0])
        for earlier, later in _pairs(units):
            apart = np.interp(times[later] - times[earlier], seen[good], variogram)
            variances -= 2 * np.bincount(
                units[later], contrast[earlier] * contrast[later] * apart, len(variances)
            )
        # The period effects' error is about the noise over the number of their controls.
        by_period = np.bincount(controls.time, minlength=controls.shape[1]).clip(min=1)
        return variances.clip(min=0) * (1 + treated.by_unit(weights / by_period[treated.time]))


def _pairs(units: Array) -> Iterator[tuple[Array, Array]]:
    """The rows of each pair that shares a unit, among sorted units, by their distance in rows."""
    earlier = np.arange(len(units))
    for step in range(1, len(units)):
        earlier = earlier[earlier + step < len(units)]
        earlier = earlier[units[earlier] == units[earlier + step]]
        if not len(earlier):
            return
        yield earlier, earlier + step
