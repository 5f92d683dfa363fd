"""Two-way fixed effects: least squares on the treatment, beside unit and period effects."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.choices import BY_DEFAULT, filled
from datarich.core.inference import Estimates, effective_size
from datarich.core.linear import independent_columns
from datarich.core.sandwich import MIN_CLUSTERS, cluster_sums
from datarich.data.adoption import after_leaving
from datarich.data.observations import Observations
from datarich.effects.estimates import Gaps, Request, Rows, count_clusters
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.by_cells import ByCells
from datarich.effects.staggered.treated import controls_for_an_error
from datarich.panel_models.absorption import summing
from datarich.panel_models.two_way import TwoWay

MOST_VALUES = 50_000_000  # of the regressors, which is 400 MB
TOO_LARGE = "the panel is too large for a regression with so many terms"


class LeastSquares:
    """Of the last column on the others, with the rows' weights.

    `within` has the `raw` columns less the effects. A slope that is not `free` is zero, and the
    `solver` takes outcomes to slopes.
    """

    def __init__(self, rows: Observations, raw: Array, within: Array) -> None:
        weights = rows.weighted(rows.complete)
        sizes = raw[:, :-1].std(axis=0) if len(rows) else np.ones(raw.shape[1] - 1)
        x = ratio(within[:, :-1], sizes, empty=0)
        self.free = free = independent_columns(x.T * weights @ x, 1e-10 * weights.sum())
        solver = np.zeros(x.T.shape)
        solver[free] = np.linalg.solve(x.T[free] * weights @ x[:, free], x.T[free] * weights)
        self.residuals = within[:, -1] - x @ (solver @ within[:, -1])
        self.solver = ratio(solver, sizes[:, None], empty=0)
        self.slopes = self.solver @ within[:, -1]


def slopes(
    rows: Observations, raw: Array, within: Array, count: int, clusters: Array | None
) -> Rows:
    """The last so many of `LeastSquares`, with errors clustered and the usual G / (G - 1)."""
    weights = rows.weighted(rows.complete)
    fit = LeastSquares(rows, raw, within)
    scores = summing(rows.unit, rows.shape[0], fit.residuals) @ fit.solver[-count:].T
    groups = count_clusters(rows.by_unit(weights)[:, None] > 0, clusters).item()
    df = max(groups - 1, 1)
    shares = cluster_sums(scores, clusters) * np.sqrt(groups / df)
    se = np.linalg.norm(shares, axis=0)
    estimates = Estimates(fit.slopes[-count:], se, np.full(count, df), shares)
    refusals = np.where(fit.free[-count:], "", "the treatment does not vary beside the other terms")
    members = summing(rows.unit, rows.shape[0]) @ np.abs(raw[:, -count - 1 : -1]) > 0
    thin = count_clusters(members, clusters) < MIN_CLUSTERS
    return Rows(estimates, refusals.astype(object), shares=shares).without_errors(thin)


class TwoWayFixedEffects(ByCells):
    """A table's rows come from one regression, in which the cells of each row have a slope."""

    title = "two-way fixed effects"
    words = (
        "The estimator is least squares with unit and period effects. If effects change with time "
        "since adoption, it can be biased (Goodman-Bacon, 2021)."
    )
    designs = "staggered", "switching", "doses"
    takes = "covariates", "weights", "clusters", "groups", "doses", "arms"
    fixed = ()
    every_unit = True  # One that is never untreated may still change its arm.

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self._observations = self.used.only(self.used.complete)
        self._two_way = TwoWay(self._observations, self._observations.weights)

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        """It uses every cell."""
        ends = bool(after_leaving(problem.rows).any())
        return super().choose(problem, filled(stated, BY_DEFAULT, later_cells=ends))

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        rows = self._observations
        raw = np.column_stack([rows.covariates.T, rows.outcomes])
        free = LeastSquares(rows, raw, self._two_way.residuals(raw)).free
        return tuple(free | self.problem.fixed_covariates)

    def averaged(self, treated: Observations) -> Array:
        return np.ones(len(treated), bool) if self.adoption is None else super().averaged(treated)

    def control_weights(self) -> Array | str:
        if self.adoption is None:
            return super().control_weights()
        return f"{self.title} use treated cells as controls too"

    def _regression(self, treatments: Array, count: int, clusters: Array | None) -> Rows:
        rows = self._observations
        raw = np.column_stack([rows.covariates.T, treatments, rows.outcomes])
        table = slopes(rows, raw, self._two_way.residuals(raw), count, clusters)
        if not rows.on_off:
            return table
        # The controls of a slope are the units that are untreated in some period of its cells.
        cells = rows.by_group()
        periods = summing(cells.time, cells.shape[1]) @ raw[:, -count - 1 : -1] > 0
        untreated = self.controls.by_group()
        controls = summing(untreated.unit, cells.shape[0]) @ periods[untreated.time] > 0
        sizes = ratio(
            rows.by_unit(rows.weighted(rows.complete)), rows.by_unit(rows.complete), empty=0
        )
        effective = effective_size(cluster_sums(controls * sizes[:, None], clusters).T)
        own = (
            summing(rows.unit, rows.shape[0], rows.weighted(rows.complete))
            @ raw[:, -count - 1 : -1]
        )
        few = effective.round() < controls_for_an_error(rows, own, clusters)
        return table.without_errors(few & ~np.isnan(table.estimates.se))

    def _rows(self, request: Request) -> Rows:
        rows = self._observations
        whole = request.by == "overall" and request.subset(rows).all()
        if whole and self.adoption is None and request.estimand == "att":
            return self._regression(rows.treatments, 1, request.clusters)
        averages = self.averages(request)
        count = len(averages)
        if request.by == "unit":
            return Rows.refused(count, "two-way fixed effects give no effects by unit")
        if self.adoption is None and not rows.on_off and request.estimand == "att":
            return Rows.refused(count, "a dose has one slope for all cells here")
        if len(rows) * count > MOST_VALUES:
            return Rows.refused(count, TOO_LARGE)
        # The first columns are for the treated cells that are in no row, by their arm.
        arms = np.zeros(len(rows), int) if rows.arms is None else rows.arms.astype(int)
        columns = arms.copy()
        first = 1 + arms.max()
        adopting = rows.treated & np.isin(rows.unit, self.treated.unit)
        columns[adopting] = np.where(averages.weights > 0, first + averages.groups, arms[adopting])
        treatments = np.zeros((len(rows), first + count))
        treatments[np.arange(len(rows)), columns] = rows.treatments
        table = self._regression(treatments, count, request.clusters)
        refusals = np.where(averages.refusals == "", table.refusals, averages.refusals)
        return replace(table, refusals=refusals, counts={"treated_cells": averages.cells})

    def gaps(self) -> list[Gaps]:
        """The residuals, and in treated cells the slope too."""
        rows = self._observations
        raw = np.column_stack([rows.covariates.T, rows.treatments, rows.outcomes])
        fit = LeastSquares(rows, raw, self._two_way.residuals(raw))
        gaps = fit.residuals + fit.slopes[-1] * rows.treatments
        return [Gaps(rows, Estimates(gaps, np.full(len(rows), np.nan)))]
