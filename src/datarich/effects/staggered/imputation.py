"""Staggered adoption where no factors can be shown: in a sparse panel, or if all take turns.

Unit effects, period effects and the covariates' slopes are fitted to the untreated cells, and a
treated cell's effect is its residual (Borusyak, Jaravel and Spiess, 2024). With weights, the fit is
by weighted least squares.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array
from datarich.core.choices import STATED
from datarich.core.inference import Estimates
from datarich.data.observations import Observations
from datarich.effects import variance
from datarich.effects.estimates import (
    Gaps,
    Request,
    Rows,
    error_shares,
)
from datarich.effects.estimator import Problem, no_factors
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered import jackknife
from datarich.effects.staggered.anticipation import with_anticipation
from datarich.effects.staggered.by_cells import ByCells
from datarich.effects.staggered.endings import with_later_cells
from datarich.panel_models.absorption import summing
from datarich.panel_models.two_way import TwoWay

_LEAST_PAIRS = 100  # at one distance, which give its variance to about 15%
FROM_ROWS = (
    "with one control, the error is that of the rows in each cell, and has no shock to a group"
)


def has_one_control(rows: Observations) -> bool:
    """Whether no period with a treated cell has more than one untreated one, and some have one."""
    controls = rows.by_time(rows.complete & (rows.treatments == 0))
    return bool(controls[rows.time[rows.treated]].max(initial=0) == 1)


class Imputation(ByCells):
    title = "imputation"
    words = (
        "Untreated outcomes were imputed from unit and period effects fitted to the untreated "
        "observations, as in Borusyak et al. (2024)."
    )
    errors = (
        "with each adopter measured from the others at the same time since adoption, which is our "
        "variant of the conservative error of Borusyak et al. (2024)"
    )
    designs = "staggered", "switching"
    takes = "covariates", "weights", "clusters", "groups", "doses", "arms"
    fixed = ()

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        rows = self.used
        self._positions = problem.positions
        controls = self.controls
        self._two_way = TwoWay(controls, controls.weights)
        self._cells_by_unit = np.bincount(controls.unit, minlength=rows.shape[0])
        self.known = self._two_way.reaches(self.treated)
        values, wanted = (np.vstack([r.covariates, r.outcomes]).T for r in (controls, self.treated))
        within = self._two_way.residuals(values)
        gaps = wanted - self._two_way.predict(values, self.treated)
        weighted = within[:, :-1] * self._two_way.weights[:, None]
        rounding = 1e-12 * (values[:, :-1] ** 2).sum(axis=0) + 1e-300
        bread = np.linalg.inv(weighted.T @ within[:, :-1] + np.diag(rounding))
        slopes = bread @ weighted.T @ within[:, -1]
        self._residuals = within[:, -1] - within[:, :-1] @ slopes
        self._gaps = (gaps[:, -1] - gaps[:, :-1] @ slopes) * self.known
        self._doses = self.treated.treatments
        self._effects = self._gaps / self._doses
        self._covariate_gaps = gaps[:, :-1]
        self._slope_influence = (
            summing(controls.unit, rows.shape[0], self._residuals) @ weighted @ bread
        )
        self._one_control = has_one_control(rows)
        self._free = np.diag(weighted.T @ within[:, :-1]) > rounding

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        """As the default's estimator, it tests for anticipation."""
        if problem.design != "staggered":
            return super().choose(problem, stated)
        spec = with_later_cells(problem, stated)
        if spec.reasons()["estimator"] == STATED:
            return super().choose(problem, spec)
        return with_anticipation(cls, problem, spec)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return tuple(self._free)

    @property
    def notes(self) -> tuple[str, ...]:
        reason = self.spec.reasons()["estimator"]
        return super().notes if reason == STATED else (*super().notes, no_factors(reason))

    def gaps(self) -> list[Gaps]:
        """A cell's error is about that of an untreated residual that was left out of the fit."""
        counts = self._cells_by_unit
        spare = max(len(self.controls) - np.count_nonzero(counts) - self.controls.shape[1], 1)
        sd = np.sqrt(self._residuals @ self._residuals / spare)
        sd = np.nan if self._one_control else sd
        effects = np.where(self.known, self._gaps, np.nan)
        return [
            Gaps(rows, Estimates(gaps, sd * np.sqrt(1 + 1 / counts[rows.unit])))
            for rows, gaps in ((self.controls, self._residuals), (self.treated, effects))
        ]

    def rows(self, request: Request) -> Rows:
        treated = self.treated
        averages = self.averages(request)
        groups = averages.groups
        weights = averages.weights
        by_unit = averages.by_unit
        refusals = averages.refusals
        remarks = averages.remarks
        count = len(averages)
        cells = averages.cells
        used = weights > 0
        effects = averages.of(self._gaps)
        counts = {"treated_cells": cells, "control_units": self._control_units(groups, used, count)}
        if request.by == "unit":
            estimates = Estimates(effects, np.sqrt(self._unit_variances(weights)))
            table = Rows(estimates, refusals, counts, remarks=remarks)
            return table.without_errors(np.full(count, self._one_control))
        scores = self._scores(by_unit, groups, weights, request.clusters)
        estimates = Estimates.in_blocks(
            cells > 0,
            treated.shape[0],
            lambda some: Estimates.from_scores(
                effects[some], scores(some), clusters=request.clusters, small_sample=True
            ),
        )
        errors = None
        if request.last_event is not None:
            every = scores(np.arange(count)).sum(axis=0)
            errors = error_shares(every, request.clusters, np.zeros((count, count)), estimates.se)
        parts = {}
        if request.by == "overall":
            adopts = treated.by_unit(used) > 0
            parts = variance.by_adoption(scores(np.arange(count)), adopts, request.clusters)
        thin = self.thin(averages, request.clusters) | self._one_control
        table = Rows(estimates, refusals, counts, {}, remarks, errors, parts)
        if not self._one_control or treated.variances is None:
            return table.without_errors(thin)
        variances = self._from_rows(by_unit, groups, weights)
        return replace(
            table,
            estimates=Estimates(effects, np.sqrt(variances)),
            remarks=np.where(remarks == "", FROM_ROWS, remarks),
            shares=None if errors is None else np.diag(np.sqrt(np.nan_to_num(variances))),
            parts={variance.ROWS: variances},
        )

    def _by_period(self, weights: Array, groups: Array, count: int) -> sparse.csc_array:
        treated = self.treated.by_group()
        return sparse.csc_array((weights, (treated.time, groups)), (treated.shape[1], count))

    def _from_rows(self, by_unit: sparse.csc_array, groups: Array, weights: Array) -> Array:
        """The variances if each cell is a mean of independent rows: sum of c^2 v over the cells.

        A control cell's c is its weight in the fitted unit and period effects of the treated ones.
        """
        two_way = self._two_way
        count = by_unit.shape[1]
        periods = two_way.period_effects(by_unit, self._by_period(weights, groups, count))
        units = two_way.unit_effects(by_unit.toarray(), periods)
        fitted = two_way.weights[:, None] * (units[two_way.rows.unit] + periods[two_way.rows.time])
        assert self.treated.variances is not None
        own = np.where(weights > 0, weights**2 * self.treated.variances, 0)
        return np.bincount(groups, own, count) + self.controls.variances @ fitted**2

    def _control_units(self, groups: Array, used: Array, count: int) -> Array:
        """The fewest that any of a group's periods has."""
        by_period = np.bincount(self.controls.time, minlength=self.controls.shape[1])
        fewest = np.full(count, by_period.max())
        np.minimum.at(fewest, groups[used], by_period[self.treated.time[used]])
        return fewest * (np.bincount(groups, used, count) > 0)

    def _scores(
        self, by_unit: Array, groups: Array, weights: Array, clusters: Array | None
    ) -> Callable[[Array], Array]:
        """A unit's score is its effects' distance from their event times' means, less what its
        untreated cells add to the fitted period effects and slopes.
        """
        treated = self.treated
        count = by_unit.shape[1]
        used = weights > 0
        unit = treated.unit[used]
        owners = unit if clusters is None else clusters[unit]
        deviations = np.zeros(len(treated))
        sizes = (treated.weighted(used) * self._doses)[used]
        deviations[used] = jackknife.deviations(
            self._effects[used], sizes, self.events[used], owners
        )
        deviations *= self._doses
        own = sparse.csc_array((weights * deviations, (treated.unit, groups)), by_unit.shape)
        by_period = self._by_period(weights, groups, count)
        gaps = summing(groups, count, weights) @ self._covariate_gaps
        residuals = self._two_way.table(self._two_way.weights * self._residuals)

        def block(some: Array) -> Array:
            periods = self._two_way.period_effects(by_unit[:, some], by_period[:, some])
            fitted = residuals @ periods + self._slope_influence @ gaps[some].T
            return np.array([own[:, some].toarray(), -fitted])

        return block

    def _unit_variances(self, weights: Array) -> Array:
        """A contrast w of a unit's cells has the variance -2 sum over pairs of w_s w_t g(t - s).

        The variogram g is the untreated residuals', and is taken to stay at its last good value.
        """
        controls = self.controls
        treated = self.treated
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
        control_shares = self._two_way.weights / self._two_way.counts[controls.unit]
        contrast = np.r_[-control_shares * treated.by_unit(weights)[controls.unit], weights][order]
        variances = np.zeros(treated.shape[0])
        for earlier, later in _pairs(units):
            apart = np.interp(times[later] - times[earlier], seen[good], variogram)
            variances -= 2 * np.bincount(
                units[later], contrast[earlier] * contrast[later] * apart, len(variances)
            )
        # The period effects' error is about the noise over the number of their controls.
        by_period = np.bincount(controls.time, minlength=controls.shape[1]).clip(min=1)
        leverage = treated.by_unit(weights * self._doses / by_period[treated.time])
        return variances.clip(min=0) * (1 + leverage)


def _pairs(units: Array) -> Iterator[tuple[Array, Array]]:
    """The rows of each pair that shares a unit, among sorted units, by their distance in rows."""
    earlier = np.arange(len(units))
    for step in range(1, len(units)):
        earlier = earlier[earlier + step < len(units)]
        earlier = earlier[units[earlier] == units[earlier + step]]
        if not len(earlier):
            return
        yield earlier, earlier + step
