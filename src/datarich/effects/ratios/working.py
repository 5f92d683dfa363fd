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


def _least(outcomes: Array) -> float:
    return float(outcomes[outcomes > 0].min())


def _lift(model: Model, index: Array, groups: Array, outcomes: Array) -> Array:
    """What gives half of the least count to each group whose counts are all in unused cells.

    Their ratios to a mean of zero would be infinite. The linear estimator takes the lift out again.
    """
    used, every = (np.bincount(groups, marks * outcomes) for marks in (model.used, 1))
    fitted = np.bincount(groups, model.used * model.means(index))
    lacking = (used == 0) & (every > 0) & (fitted > 0)
    factors = ratio(_least(outcomes) / 2, fitted * lacking, empty=1)
    return np.log(factors)[groups]


def _other_arms(rows: Observations) -> Array:
    """(rows, arms less one): an indicator for each after the first."""
    if rows.arms is None:
        return np.zeros((len(rows), 0))
    return rows.arms[:, None] == np.arange(2, rows.arms.max() + 1)


@dataclass(frozen=True)
class Working:
    """For the `original` problem's complete `rows`: the fitted `index`, of which their `own`
    treatments add one part and `earlier` ones another.

    `ratio` is the common log ratio for each unit of treatment, or that of the arms' mixture.
    """

    original: Problem
    rows: Observations
    model: Model
    index: Array
    ratio: float
    own: Array
    earlier: Array
    factors: tuple[Array, Array] | None

    @classmethod
    def of(cls, problem: Problem, rank: int | None, lags: int | None) -> "Working":
        """A `rank` of None is chosen, and `lags` of None are one."""
        rows = problem.rows.only(problem.rows.complete)
        covariates = (rows.covariates - rows.covariates.mean(axis=1, keepdims=True)).T
        adopted = problem.design == "staggered"
        most = affordable_rank(rows) * (not adopted)
        if rows.on_off and (adopted or not rows.outcomes[rows.treated].any()):
            later = after_leaving(rows) & (adopted and not all_take_turns(rows))
            model = Model.of(rows, covariates, ~rows.treated & ~later)
            return cls._of_untreated(problem, rows, model, Factors(model, rank, most), ~later)
        moves = not adopted and problem.panel.ordered
        doses = _doses(problem, moves * (1 if lags is None else lags))
        now = np.column_stack([doses[:, 0], _other_arms(rows)])
        model = Model.of(rows, np.hstack([now, doses[:, 1:], covariates]), rows.complete)
        fit = Factors(model, rank, most)
        at_once, later, _ = np.split(fit.slopes, np.cumsum([now.shape[1], doses.shape[1] - 1]))
        own = now @ at_once
        b = at_once[0] if rows.arms is None else np.log(np.exp(own[rows.treated]).mean())
        return cls(problem, rows, model, fit.index, b, own, doses[:, 1:] @ later, fit.pair)

    @classmethod
    def _of_untreated(
        cls, problem: Problem, rows: Observations, model: Model, fit: Factors, wanted: Array
    ) -> "Working":
        """The ratio is that of the wanted treated cells' total to its prediction.

        A total of zero counts as half of the least count.
        """
        index = fit.index
        cells = rows.by_group()
        for groups in (cells.unit, cells.time):
            index = index + _lift(model, index, groups, rows.outcomes)
            wanted = wanted & (np.bincount(groups, model.used)[groups] > 0)
        weights = rows.weighted(rows.treated & wanted)
        b = 0.0
        if weights.any():
            total = weights @ rows.outcomes or weights.max() * _least(rows.outcomes) / 2
            b = float(np.log(total / (weights @ model.means(index))))
        own = b * rows.treatments
        return cls(problem, rows, model, index + own, b, own, 0 * own, fit.pair)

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
        return self.means * np.exp(-self.own)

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
        if self.original.design == "switching" and self.rows.treated.any():
            weights = self.rows.weighted(self.rows.treated) * self.untreated
            return float(np.log(np.average(np.exp(self.own), weights=weights)))
        if self.original.design != "staggered":
            return self.ratio
        effects = self._target @ (self.means - self.untreated)
        return float(effects / max(self._target @ (self.untreated * self.rows.treatments), 1e-300))

    @property
    def shift(self) -> Array:
        """What the linear problem adds to each working outcome. It gives all arms one effect."""
        return (self.original.design != "doses") * (self.common * self.rows.treatments - self.own)

    @cached_property
    def problem(self) -> Problem:
        every = self.original.rows
        assert self.model.rows.exposure is not None
        z = self.model.working(self.index)[0] + self.shift
        outcomes, weights = np.full((2, len(every)), [[np.nan], [0]])
        outcomes[every.complete] = self.level * z
        weights[every.complete] = self.rows.weighted(self.rows.complete) * self.means / self.level
        linear = replace(every, outcomes=outcomes, weights=weights, factors=self.factors)
        if every.variances is not None:
            variances = every.variances.copy()
            variances[every.complete] *= (self.level / self.means) ** 2
            linear = replace(linear, variances=variances)
        problem = self.original.with_rows(replace(linear, exposure=None))
        return (
            replace(problem, emphasis=self._emphasis) if problem.design == "switching" else problem
        )

    def ratio_of(self, arm: int) -> float:
        """The log ratio of one named arm that switches."""
        cells = np.asarray(self.rows.arms) == arm
        return float(ratio(cells @ self.own, cells.sum(), empty=0))

    @property
    def _emphasis(self) -> Array:
        """A cell has the weight of its mean under its own arm. But an error in an arm's log ratio
        moves its effect by its mean under that arm or, if it has that arm, under none.
        """
        given = self.original.rows.arms
        count = 0 if given is None else int(np.nanmax(given))
        arms = np.array([self.ratio_of(arm) for arm in range(1, 1 + count)] or [self.ratio])
        named = arms[:, None] * (1 - np.eye(len(arms), 1 + len(arms), 1))
        mixed = np.r_[self.ratio, 0 * arms]
        return np.exp(np.vstack([mixed, named]) - np.r_[0, arms])
