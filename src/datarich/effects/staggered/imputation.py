"""Staggered adoption where no factors can be shown: in a sparse panel, or if all take turns.

Unit effects, period effects and the covariates' slopes are fitted to the untreated cells, and a
treated cell's effect is its residual (Borusyak, Jaravel and Spiess, 2024). With weights, the fit is
by weighted least squares.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio
from datarich.core.choices import STATED
from datarich.core.inference import Estimates
from datarich.effects import variance
from datarich.effects.covariates import trait_effects
from datarich.effects.estimates import (
    Gaps,
    Request,
    Rows,
    count_clusters,
    error_shares,
)
from datarich.effects.estimator import Problem, no_factors
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered import jackknife
from datarich.effects.staggered.anticipation import with_anticipation
from datarich.effects.staggered.by_cells import ByCells
from datarich.effects.staggered.cohort_tables import FEW_ADOPTERS
from datarich.effects.staggered.comparison import MIN_GROUP, controls_needed
from datarich.effects.staggered.endings import with_later_cells
from datarich.effects.staggered.own_noise import Variogram, design_effect
from datarich.effects.staggered.sampling import dispersion, most_controls, with_source_of_error
from datarich.effects.staggered.treated import Averages
from datarich.panel_models.absorption import summing
from datarich.panel_models.two_way import TwoWay, period_terms

FROM_ROWS = "the error is that of the rows in each cell, and has no unseen shock to a group"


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
    takes = "covariates", "weights", "clusters", "groups", "doses", "arms", "sampling units"
    links = "identity", "log"
    fields = (*ByCells.fields, "errors_from_rows")
    fixed = ()

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        rows = self.used
        self._positions = problem.positions
        traits = rows.traits
        explained = [np.zeros(1), np.zeros(1)]
        if traits is not None and most_controls(rows) < controls_needed(traits.shape[1]):
            table = rows.wide(trait_effects(rows, self.adoption))
            explained = [table[each.unit, each.time] for each in (self.controls, self.treated)]
            self.controls = replace(self.controls, traits=None)
            self.treated = replace(self.treated, traits=None)
        controls = self.controls
        self._two_way = TwoWay(controls, controls.weights)
        self._cells_by_unit = np.bincount(controls.unit, minlength=rows.shape[0])
        self.known = self._two_way.reaches(self.treated)
        values, wanted = (np.vstack([r.covariates, r.outcomes]).T for r in (controls, self.treated))
        values[:, -1] -= explained[0]
        wanted[:, -1] -= explained[1]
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
        self._one_control = most_controls(rows) == 1
        self._free = np.diag(weighted.T @ within[:, :-1]) > rounding

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        if stated.errors_from_rows and problem.rows.variances is None:
            return "`errors_from_rows` needs cells that average several rows"
        return super().obstacle(problem, stated)

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        """As the default's estimator, it tests for anticipation."""
        spec = with_source_of_error(problem, stated)
        if problem.design != "staggered":
            return super().choose(problem, spec)
        spec = with_later_cells(problem, spec)
        if spec.reasons()["estimator"] == STATED:
            return super().choose(problem, spec)
        return with_anticipation(cls, problem, spec)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return tuple(self._free | self.problem.fixed_covariates)

    @property
    def notes(self) -> tuple[str, ...]:
        reason = self.spec.reasons()["estimator"]
        return (
            super().notes
            if reason == STATED
            else (*super().notes, no_factors(reason, self.problem))
        )

    def gaps(self) -> list[Gaps]:
        """A cell's error is about that of an untreated residual that was left out of the fit."""
        counts = self._cells_by_unit
        spare = max(len(self.controls) - int((counts > 0).sum()) - self.controls.shape[1], 1)
        sd = (
            np.nan
            if self._one_control or self.spec.errors_from_rows
            else np.sqrt(self._residuals @ self._residuals / spare)
        )
        effects = np.where(self.known, self._gaps, np.nan)
        return [
            Gaps(rows, Estimates(gaps, sd * np.sqrt(1 + 1 / counts[rows.unit])))
            for rows, gaps in ((self.controls, self._residuals), (self.treated, effects))
        ]

    def _rows(self, request: Request) -> Rows:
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
            # The period effects' error is about the noise over the number of their controls.
            by_period = np.bincount(self.controls.time, minlength=treated.shape[1]).clip(min=1)
            leverage = treated.by_unit(weights * self._doses / by_period[treated.time])
            se = np.sqrt(self._unit_variances(weights) * (1 + leverage))
            table = Rows(Estimates(effects, se, self._noise.df), refusals, counts, remarks=remarks)
            return table.without_errors(np.full(count, self._one_control))
        if self.spec.errors_from_rows:
            shares, df = self._from_rows(by_unit, groups, weights)
            se = np.linalg.norm(shares, axis=0)
            remarks = np.where(remarks == "", FROM_ROWS, remarks)
            estimates = Estimates(effects, se, np.full(count, df))
            parts = {variance.ROWS: se**2}
            return Rows(estimates, refusals, counts, {}, remarks, np.nan_to_num(shares), parts)
        clusters = request.clusters
        scores = self._scores(by_unit, groups, weights, clusters)
        controls = self.effective_controls(averages, clusters)
        adopters = count_clusters(treated.by_unit(used)[:, None] > 0, clusters).item()
        if 0 < adopters < MIN_GROUP:
            return self._with_own_noise(averages, effects, counts, scores, controls, clusters)
        estimates = Estimates.in_blocks(
            cells > 0,
            treated.shape[0],
            lambda some: Estimates.from_scores(
                effects[some], scores(some), clusters=clusters, small_sample=True
            ),
        )
        errors = None
        if request.last_event is not None:
            every = scores(np.arange(count)).sum(axis=0)
            errors = error_shares(every, clusters, np.zeros((count, count)), estimates.se)
        parts = {}
        if request.by == "overall":
            adopts = treated.by_unit(used) > 0
            parts = variance.by_adoption(scores(np.arange(count)), adopts, clusters)
        table = Rows(estimates, refusals, counts, {}, remarks, errors, parts)
        return table.without_errors(self.thin(averages, clusters) | self._one_control)

    def _with_own_noise(
        self,
        averages: Averages,
        effects: Array,
        counts: dict[str, Array],
        scores: Callable[[Array], Array],
        controls: Array,
        clusters: Array | None,
    ) -> Rows:
        """For so few adopters that their part of the variance must come from the variogram."""
        rows = np.arange(len(averages))
        adopters = np.unique(self.treated.unit[averages.weights > 0])
        of_controls = scores(rows)[1]
        of_controls[adopters] = 0
        own = [self._unit_variances(averages.weights * (averages.groups == row)) for row in rows]
        variances = np.transpose(own)
        noise = variances.sum(axis=0) * design_effect(of_controls, np.sqrt(variances), clusters)
        estimates = Estimates.from_scores(
            effects, of_controls, clusters=clusters, other_variance=noise
        )
        df = ratio(variances.sum(axis=0) ** 2, 1 / self._noise.df @ variances**2, empty=1)
        most = count_clusters(self._cells_by_unit[:, None] > 0, clusters).item() - len(adopters) - 1
        estimates = replace(estimates, df=np.minimum(df, most).clip(min=1))
        shares = error_shares(of_controls, clusters, np.diag(np.nan_to_num(noise)), estimates.se)
        parts = {variance.CONTROLS: estimates.se**2 - noise, variance.PLACEBOS: noise}
        remarks = np.where(averages.remarks == "", FEW_ADOPTERS, averages.remarks)
        table = Rows(estimates, averages.refusals, counts, {}, remarks, shares, parts)
        return table.without_errors((controls < 2) | (most + 1 < MIN_GROUP))

    def _by_term(self, weights: Array, groups: Array, count: int) -> sparse.csc_array:
        return (summing(groups, count, weights) @ period_terms(self.treated)).T

    def _from_rows(
        self, by_unit: sparse.csc_array, groups: Array, weights: Array
    ) -> tuple[Array, float]:
        """The errors' shares if cells are means of sampled rows, and their degrees of freedom.

        A control cell counts by its weight in the treated ones' fitted unit and period effects.
        """
        two_way = self._two_way
        count = by_unit.shape[1]
        periods = two_way.period_effects(by_unit, self._by_term(weights, groups, count))
        units = two_way.unit_effects(by_unit.toarray(), periods)
        fitted = two_way.weights[:, None] * (units[two_way.rows.unit] + two_way.terms @ periods)
        parts = (
            (self.treated, summing(groups, count, weights).T.toarray()),
            (self.controls, -fitted),
        )
        excess, df = dispersion(self.used)
        sampling = self.problem.panel.sampling
        if sampling is None:
            variances = np.concatenate([np.asarray(rows.variances) for rows, _ in parts])
            contrasts = np.vstack([each for _, each in parts])
            errors = np.sqrt(excess * variances)[:, None] * contrasts
            return np.where(contrasts != 0, errors, 0), df
        times = np.searchsorted(self.problem.panel.positions, self._positions)
        shares = sum(sampling.shares(rows.unit, times[rows.time], each) for rows, each in parts)
        return np.sqrt(excess) * np.asarray(shares), min(df, sampling.deviations.shape[1] - 1)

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
        untreated = treated.outcomes - self._gaps
        sizes = (treated.weighted(used) * self._doses)[used]
        deviations[used] = jackknife.deviations(
            self._effects[used], sizes, self.events[used], owners, untreated[used]
        )
        deviations *= self._doses
        own = sparse.csc_array((weights * deviations, (treated.unit, groups)), by_unit.shape)
        by_period = self._by_term(weights, groups, count)
        gaps = summing(groups, count, weights) @ self._covariate_gaps
        residuals = self._two_way.table(self._two_way.weights * self._residuals)

        def block(some: Array) -> Array:
            periods = self._two_way.period_effects(by_unit[:, some], by_period[:, some])
            fitted = residuals @ periods + self._slope_influence @ gaps[some].T
            return np.array([own[:, some].toarray(), -fitted])

        return block

    @cached_property
    def _noise(self) -> Variogram:
        return Variogram(self.controls, self._residuals, self._positions)

    def _unit_variances(self, weights: Array) -> Array:
        """Of each unit's weighted treated cells, less as much of its untreated cells' mean."""
        controls = self.controls
        treated = self.treated
        shares = self._two_way.weights / self._two_way.counts[controls.unit]
        contrast = np.r_[-shares * treated.by_unit(weights)[controls.unit], weights]
        times = self._positions[np.r_[controls.time, treated.time]]
        return self._noise.variances(np.r_[controls.unit, treated.unit], times, contrast)
