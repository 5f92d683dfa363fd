"""Doses that differ between units, and that each adopts once.

    y_it = c_i + d_t + b_e a_it + e_it,    for the time e since the unit's adoption.

The slopes use all of the variation in dose, between those that have one as well as beside those
that have none. An average is the total effect over the total dose.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.core.sandwich import Clustering
from datarich.effects.estimates import Gaps, Request, Rows
from datarich.effects.estimator import Problem
from datarich.effects.published.fixed_effects import MOST_VALUES, TOO_LARGE, LeastSquares
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.by_cells import ByCells
from datarich.panel_models.absorption import summing
from datarich.panel_models.two_way import TwoWay


class DoseResponse(ByCells):
    title = "FactorAdjustment, a slope on the dose for each time since adoption"
    words = (
        "The estimator is least squares with unit and period effects, and a slope on the dose for "
        "each time since adoption."
    )
    assumption = "parallel trends, with an effect in proportion to the dose"
    takes = "covariates", "weights", "clusters", "groups", "doses"
    links = "identity", "log"
    unknown = "the doses do not vary at their time since adoption"

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        rows = self.used.only(self.used.complete)
        self._cells = rows.only(np.isin(rows.unit, self.controls.unit))
        self._two_way = TwoWay(self._cells, self._cells.weights)
        self._columns = np.unique(self.events, return_inverse=True)[1]
        self.known = self._whole.free[len(rows.covariates) :][self._columns]

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        rows = problem.rows
        if len(rows) * rows.by_unit(rows.treated).max() > MOST_VALUES:
            return TOO_LARGE
        return super().obstacle(problem, stated)

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        return False

    def _fit(self, columns: Array) -> LeastSquares:
        """With a slope for the treated cells of each of these columns."""
        rows = self._cells
        doses = np.zeros((len(rows), columns.max(initial=-1) + 1))
        doses[rows.treated, columns] = self.treated.treatments
        raw = np.column_stack([rows.covariates.T, doses, rows.outcomes])
        return LeastSquares(rows, raw, self._two_way.residuals(raw))

    @cached_property
    def _whole(self) -> LeastSquares:
        return self._fit(self._columns)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return tuple(
            self._whole.free[: len(self._cells.covariates)] | self.problem.fixed_covariates
        )

    def _rows(self, request: Request) -> Rows:
        """The cells of each row of the table have slopes of their own."""
        averages = self.averages(request)
        count = len(averages)
        if request.by == "unit":
            return Rows.refused(count, "slopes on a dose are for all units")
        used = averages.weights > 0
        kinds = self._columns * (count + 1) + np.where(used, averages.groups, count)
        columns = np.unique(kinds, return_inverse=True)[1]
        if len(self._cells) * columns.max(initial=0) > MOST_VALUES:
            return Rows.refused(count, TOO_LARGE)
        fit = self._whole if np.array_equal(columns, self._columns) else self._fit(columns)
        shares = np.zeros((count, len(fit.free)))
        places = averages.groups, len(self._cells.covariates) + columns
        np.add.at(shares, places, averages.weights * self.treated.treatments)
        solver = shares @ fit.solver
        rows = self._cells
        scores = summing(rows.unit, rows.shape[0], fit.residuals) @ solver.T
        information = rows.by_unit((solver**2).sum(axis=0))
        clusters = np.arange(rows.shape[0]) if request.clusters is None else request.clusters
        clustering = Clustering.of(information, clusters)
        totals = clustering.totals(scores)
        estimates = Estimates.from_scores(shares @ fit.slopes, totals, small_sample=True)
        estimates = replace(estimates, df=np.minimum(np.array(estimates.df), clustering.df))
        table = averages.rows(estimates, totals)
        lacking = (shares @ ~fit.free > 0) & (table.refusals == "")
        table = replace(
            table, refusals=np.where(lacking, "their doses vary too little", table.refusals)
        )
        return table.without_errors(averages.thin(request.clusters))

    def gaps(self) -> list[Gaps]:
        rows = self._cells
        fit = self._whole
        gaps = fit.residuals.copy()
        effects = fit.slopes[len(rows.covariates) :][self._columns] * self.treated.treatments
        gaps[rows.treated] += np.where(self.known, effects, np.nan)
        return [Gaps(rows, Estimates(gaps, np.full(len(rows), np.nan)), self.unknown)]

    def control_weights(self) -> str:
        return "units with a smaller dose are controls too"
