"""The doubly robust estimator of Chapter 4, with each of its sources of nuisances."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from datarich.core.alignment import align
from datarich.core.arrays import Array
from datarich.core.choices import explained
from datarich.core.inference import Estimates
from datarich.data.observations import Observations
from datarich.effects.arm_means import Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells, Estimand
from datarich.effects.design import Design
from datarich.effects.estimates import NO_WEIGHT, Request, Rows
from datarich.effects.estimator import Estimator, Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.endings import adoption_notes, usable_rows
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.crossfit import CrossFittedSVD, Partition, chosen_ranks
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances
from datarich.panel_models.regression import shares

_MOST_RANK = 40
_BEST = "that which predicts hidden blocks best"
_SHARED_BIAS = (
    "the thesis's intervals are for each measurement: the completion's bias is small beside the "
    "error of one, but does not average away over them"
)


def _without_interval(found: Rows) -> Rows:
    return found.without_errors(np.ones(len(found.refusals), bool), _SHARED_BIAS)


class _DoublyRobust(Estimator):
    words = "The estimator is the doubly robust one of Shah (2025), Chapter 4."
    designs: ClassVar[tuple[Design, ...]] = ("switching",)
    absorbs = ()

    def __init__(self, problem: Problem, spec: Any) -> None:
        super().__init__(problem, spec)
        cells = self._cells()
        nuisances = self._nuisances(cells)
        self._propensity = nuisances.propensity
        self._columns = self._column_rows(cells, nuisances)

    @property
    def settings(self) -> Any:
        """The object that holds them, if the estimator was asked for by its name."""
        return self.spec

    def _cells(self) -> Cells:
        panel = self.problem.panel
        outcomes = panel.outcomes
        if panel.weights is not None:
            outcomes = np.where(panel.weights > 0, outcomes, np.nan)
        return Cells.of(outcomes, panel.treatments, panel.covariates)

    @abstractmethod
    def _nuisances(self, cells: Cells) -> Nuisances: ...

    def _column_rows(self, cells: Cells, nuisances: Nuisances) -> ColumnRows:
        transposed = DoublyRobust(cells.transposed(), nuisances.transposed())
        return ColumnRows(cells, DoublyRobust(cells, nuisances), transposed)

    def rows(self, request: Request) -> Rows:
        return self._columns.rows(request)

    @property
    def propensity(self) -> Array:
        return self._propensity


class ByNuisances(_DoublyRobust):
    """It takes covariates, since the user's nuisances may have used them."""

    title = "Nuisances"
    takes = "covariates", "clusters"

    def _nuisances(self, cells: Cells) -> Nuisances:
        axes = self.problem.panel.units, self.problem.panel.measurements
        aligned = {name: align(matrix, name, *axes) for name, matrix in vars(self.spec).items()}
        return Nuisances(**aligned).nuisances(cells)


class ByCompletion(_DoublyRobust):
    title = "CrossFittedMC"
    takes = "clusters", "arms"

    def _nuisances(self, cells: Cells) -> Nuisances:
        method = self.settings
        if method.partition is not None:
            panel = self.problem.panel
            rows = align(method.partition.rows, "partition", panel.units)
            columns = align(method.partition.columns, "partition", panel.measurements)
            method = replace(method, partition=Partition(rows, columns))
        return method.nuisances(cells)

    def rows(self, request: Request) -> Rows:
        found = super().rows(request)
        return _without_interval(found) if request.by == "overall" else found

    def by_arm(self, request: Request) -> Rows:
        """The ATE of each arm, over all of the cells wanted.

        Section 4.2 says that the results extend to several arms. Each then has its own propensity
        and its own doubly robust mean (eq. 4.11), and an effect is the difference of two of them.
        """
        panel = self.problem.panel
        assert panel.arms is not None
        count = len(panel.arm_names)
        if request.estimand == "att":
            return Rows.refused(count, "the thesis's estimator gives the ate of each arm")
        arms = np.where(self._columns.cells.observed, panel.arms, np.nan)
        means = []
        notes = []
        for arm in range(count + 1):
            cells = Cells.of(panel.outcomes, np.where(np.isnan(arms), np.nan, arms == arm))
            wanted = 1.0 * cells.target("ate", request.units).sum(axis=0)
            weights = shares(
                wanted if request.measurements is None else wanted * request.measurements
            )
            columns = DoublyRobust(cells, self._nuisances(cells)).effects("ate", request.units)
            means.append(weights @ columns.means[1])
            lacking = next(filter(None, columns.notes[weights > 0]), "")
            notes.append(lacking if weights.any() else NO_WEIGHT)
        effects = np.array(means[1:]) - means[0]
        refusals = np.array([note or notes[0] for note in notes[1:]], object)
        return _without_interval(Rows(Estimates(effects, effects * np.nan), refusals))


class BySVD(ByCompletion):
    title = "CrossFittedSVD"
    words = (
        "The estimator is the doubly robust one of Shah (2025), Chapter 4, with propensities and "
        "mean outcomes from Cross-Fitted-SVD."
    )
    fields = "rank", "completion_ranks"

    @classmethod
    def obstacle(cls, problem: Problem, stated: Any) -> str:
        rows = problem.rows
        missing = rows.shape[0] * rows.shape[1] - rows.complete.sum()
        if missing:
            return f"it needs a complete panel, and {missing:,} cells are missing"
        values = stated.values()
        if values.get("rank") == 0 or {"rank", "completion_ranks"} <= set(values):
            return "it takes a `rank` above 0 or a specification's `completion_ranks`, and not both"
        return "it needs two units and two measurements" * (min(rows.shape) < 2)

    @classmethod
    def choose(cls, problem: Problem, stated: Any) -> Any:
        """A stated `rank` is that of the mean outcomes, from which Proposition 4.4 gives theirs."""
        named = isinstance(stated, FactorAdjustment)
        if (stated.completion_ranks if named else stated.ranks) is not None:
            return stated
        y, a = problem.panel.outcomes, problem.panel.treatments
        if named and stated.rank:
            (rank,) = chosen_ranks([a], _MOST_RANK)
            ranks = rank, stated.rank * (rank + 1), stated.rank * rank
            reason = f"those of Proposition 4.4 for rank {stated.rank}"
            return explained(stated, reason, completion_ranks=ranks, rank=None)
        found = chosen_ranks([a, y * (1 - a), y * a], _MOST_RANK)
        return (
            explained(stated, _BEST, completion_ranks=found)
            if named
            else replace(stated, ranks=found)
        )

    @property
    def settings(self) -> Any:
        named = isinstance(self.spec, FactorAdjustment)
        return CrossFittedSVD(self.spec.completion_ranks) if named else self.spec

    @property
    def ranks(self) -> dict[str, int]:
        return dict(zip(("assignment", "control", "treated"), self.settings.ranks, strict=True))


class ByRegression(_DoublyRobust):
    """Appendix 4.J."""

    title = "CrossFittedRegression"
    words = (
        "The estimator is the doubly robust one of Shah (2025), Chapter 4, with propensities and "
        "mean outcomes from Cross-Fitted-Regression."
    )
    designs = ("staggered",)
    takes = ("clusters",)
    fields = ("rank",)

    @staticmethod
    def _history(problem: Problem) -> Array:
        """The outcomes before any unit is treated."""
        rows = problem.rows
        start = rows.time[rows.treated].min(initial=rows.shape[1])
        return rows.wide(np.where(rows.complete, rows.outcomes, np.nan))[:, :start]

    @classmethod
    def obstacle(cls, problem: Problem, stated: Any) -> str:
        if problem.rows.sparse:
            return "the panel is too sparse"
        if stated.rank == 0:
            return "it needs a rank above 0"
        if not problem.rows.treated.any():
            return "no unit is treated"
        history = cls._history(problem)
        missing = np.isnan(history).sum()
        if missing:
            return f"the periods before any unit is treated must be complete, and lack {missing:,}"
        rank = stated.rank or 1
        return (
            f"rank {rank} needs as many complete periods before any unit is treated; there are "
            f"{history.shape[1]}"
        ) * bool(history.shape[1] < rank)

    @classmethod
    def choose(cls, problem: Problem, stated: Any) -> Any:
        if stated.rank is not None:
            return stated
        history = cls._history(problem)
        one = history.shape[1] < 2 or getattr(stated, "link", None) == "geometric"
        (rank,) = (1,) if one else chosen_ranks([history], _MOST_RANK)
        named = isinstance(stated, FactorAdjustment)
        return explained(stated, _BEST, rank=rank) if named else replace(stated, rank=rank)

    @property
    def settings(self) -> Any:
        named = isinstance(self.spec, FactorAdjustment)
        return CrossFittedRegression(self.spec.rank, constant=True) if named else self.spec

    def rows(self, request: Request) -> Rows:
        found = super().rows(request).times(1 / self.problem.step)
        details = {
            n: v / self.problem.step if n in ("oi", "ipw") else v for n, v in found.details.items()
        }
        return replace(found, details=details)

    def _cells(self) -> Cells:
        rows: Observations = usable_rows(self.problem.rows, later_cells=False)
        return replace(Cells.of_rows(rows), weights=None)

    def _nuisances(self, cells: Cells) -> Nuisances:
        return self.settings.nuisances(cells, self.problem.seed)

    def _column_rows(self, cells: Cells, nuisances: Nuisances) -> ColumnRows:
        columns = DoublyRobust(cells, nuisances, least=2 * self.spec.rank + 2)
        by_unit = Refusal(cells.outcomes.T.shape, self._lacks("effects by unit"))
        return ColumnRows(cells, columns, by_unit)

    @property
    def estimand(self) -> Estimand:
        return "att"

    @property
    def ranks(self) -> dict[str, int]:
        return {"outcome": self.spec.rank}

    @property
    def always_treated(self) -> str:
        return "They have no history to compare, and are left out of every average."

    @property
    def notes(self) -> tuple[str, ...]:
        return adoption_notes(self.problem, later_cells=False)
