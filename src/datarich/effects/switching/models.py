"""The fits of one switching panel, each made once, so that estimating reuses those of choosing."""

from functools import cached_property

from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.adjustment import Adjuster
from datarich.effects.switching.lagged_panel import LaggedPanel


class Models:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        panel = problem.panel
        self.positions = panel.positions
        self.ordered = panel.ordered
        self.covariate_names = list(map(str, panel.covariate_names))
        self._adjuster: Adjuster | None = None

    @property
    def rows(self) -> Observations:
        return self._problem.rows

    @cached_property
    def lagged(self) -> LaggedPanel:
        return LaggedPanel(self.rows, self.positions, self.ordered)

    def adjuster(self, spec: FactorAdjustment) -> Adjuster:
        """Factors are added in the same steps whether their number is stated or chosen."""
        ranks = spec.rank, spec.assignment_rank
        if self._adjuster is None or tuple(self._adjuster.ranks.values()) != ranks:
            correct = spec.correct_noise is not False
            self._adjuster = Adjuster(Cells.of_rows(self.rows), *ranks, correct_noise=correct)
        return self._adjuster
