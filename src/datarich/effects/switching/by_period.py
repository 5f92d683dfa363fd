"""The default estimator for a switching treatment whose periods are large enough to stand alone.

Its effects on later periods, its event study and its paths are the pooled regression's.
"""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.choices import BY_DEFAULT, explained, filled
from datarich.data.observations import Observations
from datarich.effects.arms import stacked
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Estimand
from datarich.effects.estimates import Request, Rows
from datarich.effects.estimator import Estimator, Problem, Record
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.adjustment import Transposed, too_small
from datarich.effects.switching.choose import SPARE, with_ranks
from datarich.effects.switching.estimator import PooledOverPeriods
from datarich.effects.switching.over_time import OverTime
from datarich.effects.switching.placebo import among_untreated


class ByPeriod(PooledOverPeriods):
    title = "FactorAdjustment, period by period"
    words = "The estimator is a doubly robust regression in each period."
    takes = "covariates", "weights", "clusters", "arms"
    fields = "lags", "rank", "assignment_rank", "ranks_by_unit", "correct_noise"
    links = ("identity",)
    fixed = ("lags",)
    absorbs = ("period",)  # A unit's level is one of its factors.
    estimands = ("ate", "att")

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self._adjuster = problem.models.adjuster(spec)
        cells = self._adjuster.cells
        ranks = spec.ranks_by_unit or (None, None)
        self._by_unit = Transposed(cells, ranks, bool(spec.correct_noise))
        self._columns = ColumnRows(cells, self._adjuster, self._by_unit)

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        rows = problem.rows
        if rows.sparse:
            return "the panel is too sparse"
        given = rows.treatments if rows.arms is None else rows.arms
        changes = (np.abs(np.diff(given)) > 0) & (np.diff(rows.unit) == 0)
        if problem.panel.ordered and np.bincount(rows.unit[1:], changes).max(initial=0) == 1:
            return "it needs a treatment that switches, and no unit's changes more than once"
        return super().obstacle(problem, stated) or too_small(
            rows.shape, rows.by_unit(rows.complete)
        )

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        spec = with_ranks(problem.models.adjuster(stated), stated)
        return filled(spec, BY_DEFAULT, lags=0, correct_noise=True)

    @property
    def specification(self) -> FactorAdjustment:
        """The ranks behind the table by unit take a second fit."""
        if self.spec.ranks_by_unit is not None:
            return self.spec
        ranks = tuple(self._by_unit.adjuster.ranks.values())
        return explained(self.spec, SPARE, ranks_by_unit=ranks)

    def _present(self, request: Request) -> Rows:
        return self._columns.rows(request)

    def record(self, estimand: Estimand) -> Record:
        record = OverTime.record(self, estimand)
        if self.spec.rank:
            return record
        choices = {name: v for name, v in record.choices.items() if name != "correct_noise"}
        return replace(record, choices=choices)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return self._adjuster.cells.varying_covariates()

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    @property
    def estimand(self) -> Estimand:
        return "ate"

    @property
    def ranks(self) -> dict[str, int]:
        return self._adjuster.ranks

    @property
    def propensity(self) -> Array:
        return self._adjuster.propensity

    @property
    def _unidentified(self) -> str:
        return ""

    def by_arm(self, request: Request) -> Rows:
        """From each arm's cells and the control's alone, which is enough without lags."""
        rows = self.problem.rows
        tables = []
        for arm in range(1, 1 + len(self.problem.panel.arm_names)):
            problem = self.problem.with_rows(rows.only(~rows.treated | (rows.arms == arm)))
            tables.append(self.refit(problem).rows(request))
        return stacked(tables)

    def averaged(self, treated: Observations) -> Array:
        return Estimator.averaged(self, treated)

    def error_scale(self, estimand: Estimand) -> float:
        return self._adjuster.error_scale(estimand)

    def placebo(self, request: Request) -> Rows:
        return among_untreated(self._adjuster.cells, self.spec, request)
