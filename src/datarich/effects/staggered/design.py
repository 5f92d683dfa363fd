"""Staggered adoption: the specification's estimator, and the same fit on earlier dates."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.data.adoption import Adoption, after_leaving, unit_doses
from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.effects.covariates import less_covariates
from datarich.effects.estimates import Gaps, Request, Rows
from datarich.effects.published.callaway import CallawaySantAnna
from datarich.effects.published.fixed_effects import TwoWayFixedEffects
from datarich.effects.published.synthetic import Synthetic
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.estimator import CohortEstimator
from datarich.effects.staggered.imputation import TwoWayImputation
from datarich.effects.staggered.paths import Placebos, adopters_gaps, implied_weights, placebos

Estimator = CohortEstimator | TwoWayImputation | TwoWayFixedEffects | CallawaySantAnna | Synthetic

_MAX_LEADS = 5  # by default, which is enough to see a trend
_PERIODS_PER_LEAD = 3  # of the typical history, so that what is left still shows its factors
_MAX_SPREAD = 5  # times the measurements, for the periods that they span


def without_anticipation(rows: Observations, adoption: Adoption, periods: int) -> Observations:
    return rows.only(~adoption.anticipating(rows, periods)) if periods else rows


def adjusted_cells(rows: Observations, clusters: Array | None) -> Cells:
    """With the covariates' pooled effect on the untreated outcomes taken out."""
    cells = Cells.of_rows(rows)
    outcomes = less_covariates(cells, cells.control)
    return replace(cells, outcomes=outcomes, clusters=clusters, doses=unit_doses(rows))


class Staggered:
    """The specification's `estimator` on these rows, with any other `starts` of adoption."""

    def __init__(
        self,
        rows: Observations,
        positions: Array,
        clusters: Array | None,
        spec: FactorAdjustment,
        starts: Array | None = None,
        left_out: Iterable[int] = (),
    ) -> None:
        self.observations = rows
        self.positions = positions
        self.clusters = clusters
        self.spec = spec
        self.anticipation = spec.anticipation or 0
        self.adoption = Adoption(rows, positions, starts)
        used = without_anticipation(rows, self.adoption, self.anticipation)
        self.estimator: Estimator
        if spec.estimator == "cohorts":
            cells = adjusted_cells(used, clusters)
            self.estimator = CohortEstimator(cells, self.adoption, spec, left_out)
        elif spec.estimator == "imputation":
            self.estimator = TwoWayImputation(used, positions, self.adoption)
        elif spec.estimator == "two-way-fixed-effects":
            self.estimator = TwoWayFixedEffects(used, self.adoption)
        elif spec.estimator == "callaway-santanna":
            self.estimator = CallawaySantAnna(used, self.adoption, self.anticipation)
        else:
            self.estimator = Synthetic(used, self.adoption, spec.estimator == "synthetic-did")
        self._earlier: dict[int, Staggered] = {}

    def rows(self, request: Request) -> Rows:
        return self.estimator.rows(request)

    @property
    def adopters(self) -> Array:
        """Whether each unit is seen before its adoption and after."""
        rows = self.observations
        return rows.by_unit(rows.treatments == 0) * rows.by_unit(rows.treated) > 0

    @property
    def default_leads(self) -> int:
        """Those that test for trends, after any of anticipation."""
        rows = self.observations
        history = rows.by_unit(rows.complete & (rows.treatments == 0))[self.adopters]
        typical = int(np.median(history)) - self.anticipation if len(history) else 0
        leads = np.clip(typical // _PERIODS_PER_LEAD, 1 + (typical > 3), _MAX_LEADS)
        room = np.sort(self._room_for_leads[self.adopters])
        return self.anticipation + int(np.clip(room[len(room) // 2] if len(room) else 1, 1, leads))

    @cached_property
    def _room_for_leads(self) -> Array:
        """The periods that each unit's history can lose, and still hold the factors of its fit."""
        room = np.full(len(self.adoption.starts), np.inf)
        if isinstance(self.estimator, CohortEstimator):
            for start, cohort in self.estimator.whole.cohorts.items():
                if cohort.rank:
                    room[self.adoption.starts == start] = cohort.spare_periods
            room[np.isin(self.adoption.starts, self.estimator.left_out)] = 0
        return room

    @property
    def evenly_spaced(self) -> bool:
        return bool(self.positions[-1] < _MAX_SPREAD * len(self.positions) + 100)

    def earlier(self, leads: int, trend: float = 0.0) -> "Staggered":
        """The same specification, had every unit adopted so many periods sooner.

        It has a column for every period, present or not. A `trend` is added to the adopters.
        Cohorts whose history would be too short for their factors are left out.
        """
        if not trend and leads in self._earlier:
            return self._earlier[leads]
        rows = self.observations
        span = int(self.positions[-1]) + 1
        starts = np.r_[self.positions - leads, span][self.adoption.starts].clip(min=0)
        time = self.positions[rows.time]
        treated = (time >= starts[rows.unit]) & ~after_leaving(rows)
        moved = replace(
            rows,
            shape=(rows.shape[0], span),
            time=time,
            outcomes=rows.outcomes + trend * (starts < span)[rows.unit] * time,
            treatments=treated * unit_doses(rows)[rows.unit] + 0 * rows.treatments,
        )
        lost = max(leads - self.anticipation, 0)
        too_short = np.unique(starts[self._room_for_leads < max(lost, 1)])
        still = max(self.anticipation - leads, 0)
        spec = replace(self.spec, anticipation=still, drop_short_cohorts=False)
        fit = Staggered(moved, np.arange(span), self.clusters, spec, starts, too_short)
        return fit if trend else self._earlier.setdefault(leads, fit)

    def held_out(self, leads: int, trend: float = 0.0) -> Rows:
        """The leads and then the overall effect, all from the history before the leads."""
        request = Request("event_time", "att", clusters=self.clusters, last_event=leads)
        return self.earlier(leads, trend).rows(request)

    def event_weights(self) -> Array:
        """Each event time's weight in the overall effect, up to a factor."""
        if isinstance(self.estimator, CohortEstimator):
            return self.adoption.by_event(self.estimator.whole.weights).sum(axis=0)
        return self.estimator.event_weights()

    def gaps(self) -> list[Gaps]:
        if isinstance(self.estimator, CohortEstimator):
            return [adopters_gaps(self.estimator, self.observations)]
        return self.estimator.gaps()

    def control_weights(self) -> Array | str:
        """Each unit's, up to a factor, or why there are none."""
        if isinstance(self.estimator, CohortEstimator):
            return implied_weights(self.estimator)
        if isinstance(self.estimator, TwoWayFixedEffects):
            return "two-way fixed effects use treated cells as controls too"
        return self.estimator.control_weights()

    def placebos(self) -> Placebos | str:
        if self.clusters is not None and len(set(self.clusters)) < len(self.clusters):
            return "units that share a cluster cannot stand in for each other"
        if isinstance(self.estimator, CohortEstimator):
            return placebos(self.estimator)
        if isinstance(self.estimator, Synthetic):
            return self.estimator.placebos()
        return f'the estimator "{self.spec.estimator}" has none; a backtest tries it on placebos'
