"""The linear problem that stands for a log-linear one, around Poisson's fit.

Its outcomes are the working ones of `panel_models/glm.py`, times the mean `level` of the outcome
without treatment. So an effect in it is a log ratio times that level, to first order.

Under adoption the fit has unit and period effects alone, from the untreated cells, and the linear
estimator finds any factors in what that leaves. Otherwise the factors are in the fit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.data.adoption import after_leaving
from datarich.data.observations import Observations
from datarich.effects.estimator import Problem
from datarich.effects.staggered.endings import all_take_turns
from datarich.panel_models.glm import Model
from datarich.panel_models.glm_factors import Factors
from datarich.panel_models.interactive import affordable_rank


def _doses(problem: Problem, lags: int) -> Array:
    """(rows, 1 + lags) for the complete rows. Where a lag is unknown, the next later stands in."""
    rows = problem.rows
    columns = [rows.treatments]
    for lag in range(1, lags + 1):
        earlier = rows.earlier(problem.positions, lag)
        known = (earlier >= 0) & ~np.isnan(rows.treatments[earlier])
        columns.append(np.where(known, rows.treatments[earlier], columns[-1]))
    return np.column_stack(columns)[rows.complete]


def _lift(model: Model, index: Array, groups: Array, outcomes: Array) -> Array:
    """What gives half of the least count to each group whose counts are all in unused cells.

    Their ratios to a mean of zero would be infinite. The linear estimator takes the lift out again.
    """
    used, every = (np.bincount(groups, marks * outcomes) for marks in (model.used, 1))
    fitted = np.bincount(groups, model.used * model.means(index))
    lacking = (used == 0) & (every > 0) & (fitted > 0)
    factors = ratio(outcomes[outcomes > 0].min() / 2, fitted * lacking, empty=1)
    return np.log(factors)[groups]


@dataclass(frozen=True)
class Working:
    """For the `original` problem's complete `rows`: the `means` that were fitted, and the common
    log `ratio` for each unit of treatment. `earlier` is what earlier treatments add to a log mean.
    """

    original: Problem
    rows: Observations
    model: Model
    index: Array
    ratio: float
    earlier: Array
    factors: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, problem: Problem, rank: int | None, lags: int | None) -> "Working":
        """A `rank` of None is chosen, and `lags` of None are one."""
        rows = problem.rows.only(problem.rows.complete)
        covariates = (rows.covariates - rows.covariates.mean(axis=1, keepdims=True)).T
        if problem.design == "staggered" and rows.on_off:
            return cls._of_untreated(problem, rows, covariates)
        moves = problem.design != "staggered" and problem.panel.ordered
        doses = _doses(problem, moves * (1 if lags is None else lags))
        model = Model.of(rows, np.hstack([doses, covariates]), np.ones(len(rows), bool))
        fit = Factors(model, rank, affordable_rank(rows) * (problem.design != "staggered"))
        earlier = doses[:, 1:] @ fit.slopes[1 : doses.shape[1]]
        return cls(problem, rows, model, fit.index, fit.slopes[0], earlier, fit.pair)

    @classmethod
    def _of_untreated(cls, problem: Problem, rows: Observations, covariates: Array) -> "Working":
        """The ratio is that of the treated cells' total to its prediction."""
        used = ~rows.treated & (all_take_turns(rows) | ~after_leaving(rows))
        model = Model.of(rows, covariates, used)
        index = model.fit()[0]
        cells = rows.by_group()
        for groups in (cells.unit, cells.time):
            index = index + _lift(model, index, groups, rows.outcomes)
        predicted = (cells.by_unit(used)[cells.unit] > 0) & (cells.by_time(used)[cells.time] > 0)
        weights = rows.weighted(rows.treated & predicted & ~after_leaving(rows))
        totals = weights @ model.rows.outcomes, weights @ model.means(index)
        b = float(np.log(totals[0] / totals[1])) if weights.any() else 0.0
        return cls(problem, rows, model, index + b * rows.treatments, b, np.zeros(len(rows)))

    @property
    def rank(self) -> int:
        return 0 if self.factors is None else self.factors[0].shape[1]

    @cached_property
    def means(self) -> Array:
        return self.model.means(self.index)

    @cached_property
    def untreated(self) -> Array:
        """The means without their own period's treatment. A dose that moves is left as it is."""
        if self.original.design == "doses":
            return self.means
        return self.means * np.exp(-self.ratio * self.rows.treatments)

    @cached_property
    def _target(self) -> Array:
        rows = self.rows
        adopted = self.original.design == "staggered" and rows.treated.any()
        seen = rows.by_unit(~rows.treated)[rows.unit] > 0
        target = rows.treated & seen & ~after_leaving(rows) if adopted else rows.complete
        return rows.weighted(target if target.any() else rows.complete)

    @cached_property
    def level(self) -> float:
        return float(np.average(self.untreated, weights=self._target))

    @cached_property
    def common(self) -> float:
        """The common ratio as an effect in the linear problem, over the level.

        Under adoption it is the share, so that the overall effect there needs no conversion.
        """
        if self.original.design != "staggered":
            return self.ratio
        effects = self._target @ (self.means - self.untreated)
        return float(effects / max(self._target @ (self.untreated * self.rows.treatments), 1e-300))

    @cached_property
    def problem(self) -> Problem:
        every = self.original.rows
        assert self.model.rows.exposure is not None
        z = self.model.working(self.index)[0] + (self.common - self.ratio) * self.rows.treatments
        outcomes, weights = np.full((2, len(every)), [[np.nan], [0]])
        outcomes[every.complete] = self.level * z
        weights[every.complete] = self.rows.weighted(self.rows.complete) * self.means / self.level
        linear = replace(every, outcomes=outcomes, weights=weights, factors=self.factors)
        if every.variances is not None:
            variances = every.variances.copy()
            variances[every.complete] *= (self.level / self.means) ** 2
            linear = replace(linear, variances=variances)
        return self.original.with_rows(replace(linear, exposure=None))
