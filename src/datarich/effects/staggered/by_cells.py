"""Estimators that give each treated cell an effect, and average those."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.errors import listing
from datarich.data.adoption import Adoption
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS, ROW_COUNTS
from datarich.data.panel import Panel
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.base import Staggered
from datarich.effects.staggered.treated import TreatedCells

# Cohorts times cells, for those whose time is in proportion to that: for any fit, and for a rival.
_MOST_WORK = 50_000_000
_QUICK_WORK = 200_000


class ByCells(Staggered, TreatedCells):
    """One that works `by_cohort` repeats its work for each, on the whole table.

    Under switching, it may average over `every_unit`, and not just those seen untreated.
    """

    by_cohort = False
    every_unit = False

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        Staggered.__init__(self, problem, spec)
        every_unit = self.every_unit and self.adoption is None
        TreatedCells.__init__(self, self.used, self.adoption, every_unit)

    @classmethod
    def _work(cls, problem: Problem) -> int:
        if not cls.by_cohort:
            return 0
        rows = problem.rows
        return len(Adoption(rows, problem.positions).cohorts) * rows.shape[0] * rows.shape[1]

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        if cls._work(problem) > _MOST_WORK:
            return f"the cohorts times the cells are above its limit of {_MOST_WORK:,}"
        if not cls.by_cohort and problem.panel.shape[1] > MAX_SPARSE_MEASUREMENTS:
            return "there are too many measurements"
        return super().obstacle(problem, stated)

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        return cls._work(problem) <= _QUICK_WORK

    @property
    def notes(self) -> tuple[str, ...]:
        left_out = np.setdiff1d(self.treated.unit, self.treated.unit[self.known])
        if not (len(left_out) and self.known.any()):
            return super().notes
        names = listing(self.problem.panel.units[left_out])
        note = f"Adopters with no estimate ({len(left_out):,}): {names}. For these, {self.unknown}."
        return (*super().notes, note)

    @property
    def periods_answered(self) -> Array:
        return self.treated.by_time(self.known) > 0

    def event_weights(self) -> Array:
        assert self.adoption is not None
        weights = self.treated.weighted(self.known) * self.treated.treatments
        return np.bincount(self.events, weights, len(self.adoption.event_times))

    def control_weights(self) -> Array | str:
        """As if a treated cell is compared with the mean of its period's controls."""
        if self.adoption is None:
            return super().control_weights()
        if self.treated.crossed:
            return "in triple differences, some controls count for and others against"
        treated = self.treated.by_group()
        controls = self.controls.by_group()
        own = controls.weighted(controls.complete)
        wanted = treated.by_time(treated.weighted(self.known))
        per_weight = ratio(wanted, controls.by_time(own), empty=0)
        return controls.by_unit(own * per_weight[controls.time])


def counting_cells_alike(panel: Panel) -> Panel:
    """Without any weights that only count each cell's rows."""
    rows = panel.observations()
    if rows.weights is None or panel.weight_name != ROW_COUNTS:
        return panel
    panel = panel.with_observations(replace(rows, weights=None))
    panel.notes += ("This estimator counts each cell alike, however many rows it has.",)
    return panel
