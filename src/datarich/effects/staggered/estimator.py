"""The default estimator when units adopt a treatment once, at any time. It may later end.

Each cohort is compared with the units not yet treated, given what all of their outcomes before
its adoption say about them. It is ours, not the thesis's: see docs/methods/staggered.md.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from datarich.core.arrays import Array
from datarich.core.choices import BY_DEFAULT, filled
from datarich.core.errors import listing
from datarich.core.words import counted
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import Estimand
from datarich.effects.covariates import covariate_slopes
from datarich.effects.estimates import Gaps, Placebos, Request, Rows
from datarich.effects.estimator import Problem, Record
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered import paths, window
from datarich.effects.staggered.anticipation import with_anticipation
from datarich.effects.staggered.base import Earlier, Staggered
from datarich.effects.staggered.choose import adjusted_cells, given_anticipation
from datarich.effects.staggered.cohort_tables import CohortTables
from datarich.panel_models.rank import nearby_ranks

_ABOUT_FACTORS = ("factor_periods", "equalize_noise", "correct_noise")


class Cohorts(Staggered):
    title = "FactorAdjustment, comparing each cohort with the units not yet treated"
    words = (
        "Each cohort of adopters was compared with the units not yet treated, allowing for unit "
        "and period effects."
    )
    takes = "covariates", "weights", "clusters", "doses", "arms"
    links = "identity", "log"
    fields = (
        *Staggered.fields,
        "rank",
        "serial_correlation",
        "weighted_share",
        "drop_short_cohorts",
        *_ABOUT_FACTORS,
    )

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        assert self.adoption is not None
        cells = adjusted_cells(self.used, self.adoption, problem.clusters)
        left_out = problem.too_short if isinstance(problem, Earlier) else ()
        self.tables = CohortTables(cells, self.adoption, spec, left_out)

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        return "the panel is too sparse" if problem.rows.sparse else ""

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        spec = filled(stated, BY_DEFAULT, later_cells=False)
        return with_anticipation(cls, problem, spec, partial(given_anticipation, problem))

    def _rows(self, request: Request) -> Rows:
        return self.tables.rows(request)

    @property
    def ranks(self) -> dict[str, int]:
        measurements = self.problem.panel.measurements
        return {f"cohort {measurements[start]}": rank for start, rank in self.tables.ranks.items()}

    def other_ranks(self) -> list[int]:
        units, periods = self.problem.panel.shape
        used = max(self.tables.ranks.values(), default=0)
        return nearby_ranks(used, window.largest_rank(periods - 1, units))

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        """By a slope in each period or, where the controls are too few for that, by one for all."""
        cells = self.tables.cells
        if any(cohort.by_period for cohort in self.tables.whole.cohorts.values()):
            return cells.varying_covariates()
        return tuple((covariate_slopes(cells, cells.control) != 0) | self.problem.fixed_covariates)

    def record(self, estimand: Estimand) -> Record:
        record = super().record(estimand)
        ranks = list(self.tables.ranks.values())
        choices = dict(record.choices, rank=max(ranks, default=0))
        if not any(ranks):
            choices = {name: v for name, v in choices.items() if name not in _ABOUT_FACTORS}
        parallel = "parallel trends"
        if self.spec.weighted_share:
            parallel += " with the weighted controls"
        text = "that whatever drives both adoption and later outcomes shows in earlier ones"
        fewer = [rank for rank in ranks if rank < max(ranks)]
        if fewer:
            text += f". Fewer factors could be fitted for {counted(len(fewer), 'cohort')}"
        if 0 in fewer:
            text += f". For {fewer.count(0)} with none, it assumes {parallel}"
        return replace(record, choices=choices, assumption=text if any(ranks) else parallel)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*super().notes, *_cohort_notes(self.problem.panel, self.tables))

    @property
    def periods_answered(self) -> Array:
        return self.tables.whole.known.sum(axis=0) > 0

    @cached_property
    def _room_for_leads(self) -> Array:
        """A history must still hold its cohort's factors."""
        starts = self.tables.adoption.starts
        room = np.full(len(starts), np.inf)
        for start, cohort in self.tables.whole.cohorts.items():
            if cohort.rank:
                room[starts == start] = cohort.spare_periods
        room[np.isin(starts, self.tables.left_out)] = 0
        return room

    def event_weights(self) -> Array:
        return self.tables.adoption.by_event(self.tables.whole.weights).sum(axis=0)

    def averaged(self, treated: Observations) -> Array:
        return self.tables.whole.known[treated.unit, treated.time]

    def gaps(self) -> list[Gaps]:
        return [paths.adopters_gaps(self.tables, self.observations)]

    def control_weights(self) -> Array:
        return paths.implied_weights(self.tables)

    def _stand_ins(self) -> Placebos | str:
        return paths.placebos(self.tables)


def _cohort_notes(panel: Panel, fit: CohortTables) -> list[str]:
    notes = []
    most = max(fit.ranks.values(), default=0)
    if 0 < most < (fit.spec.rank or 0):
        notes.append(
            f"Rank {fit.spec.rank} is more than the histories support; at most {most} is used."
        )
    if fit.left_out:
        notes.append(
            f"The cohorts of {listing(panel.measurements[fit.left_out])} get no estimate: "
            "hidden factors matter, and they have too few periods before adoption, or too few "
            "units still untreated, to measure them. A rank of 0 assumes parallel trends."
        )
    plain = [panel.measurements[start] for start, rank in fit.ranks.items() if not rank]
    if plain:
        controls = " with controls whose history is like theirs" if fit.spec.weighted_share else ""
        notes.append(
            f"No factor is fitted for the cohorts of {listing(plain)}: their history is short or "
            f"shows none, so their effects rest on parallel trends{controls}."
        )
    return notes
