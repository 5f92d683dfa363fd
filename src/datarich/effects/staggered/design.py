"""The default for staggered adoption: which estimator runs, and its fits on earlier dates."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.data.adoption import Adoption, after_leaving
from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.effects.estimates import Gaps, Request, Rows
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.staggered.imputation import TwoWayImputation
from datarich.effects.staggered.paths import adopters_gaps

_MOST_LEADS = 5  # by default, which is enough to see a trend
_PERIODS_PER_LEAD = 3  # of the typical history, so that what is left still shows its factors
_MOST_SPREAD = 5  # times the measurements, for the periods that they span


class Adopting:
    """`estimator` compares cohorts with controls. It uses two-way effects instead in a sparse
    panel, or if the rows have cells after a treatment's end.
    """

    def __init__(
        self,
        rows: Observations,
        positions: Array,
        clusters: Array | None,
        rank: int | None,
        starts: Array | None = None,
        left_out: Iterable[int] = (),
    ) -> None:
        self.observations = rows
        self.positions = positions
        self.clusters = clusters
        self.rank = rank
        self.adoption = Adoption(rows, positions, starts)
        self.uses_later_cells = bool(after_leaving(rows).any())
        self.estimator: Staggered | TwoWayImputation = (
            TwoWayImputation(rows, positions, self.adoption)
            if rows.sparse or self.uses_later_cells
            else Staggered(
                replace(Cells.of_rows(rows), clusters=clusters), self.adoption, rank, left_out
            )
        )
        self._earlier: dict[int, Adopting] = {}

    def rows(self, request: Request) -> Rows:
        return self.estimator.rows(request)

    @property
    def adopters(self) -> Array:
        """Whether each unit is seen before its adoption and after."""
        rows = self.observations
        return rows.by_unit(rows.treatments == 0) * rows.by_unit(rows.treatments == 1) > 0

    @property
    def default_leads(self) -> int:
        rows = self.observations
        history = rows.by_unit(rows.complete & (rows.treatments == 0))[self.adopters]
        typical = int(np.median(history)) if len(history) else 0
        leads = np.clip(typical // _PERIODS_PER_LEAD, 1 + (typical > 3), _MOST_LEADS)
        room = np.sort(self._room_for_leads[self.adopters])
        return int(np.clip(room[len(room) // 2] if len(room) else 1, 1, leads))

    @cached_property
    def _room_for_leads(self) -> Array:
        """The periods that each unit's history can lose, and still hold the factors of its fit."""
        room = np.full(len(self.adoption.starts), np.inf)
        if isinstance(self.estimator, Staggered):
            for start, cohort in self.estimator.whole.cohorts.items():
                room[self.adoption.starts == start] = cohort.spare if cohort.rank else np.inf
            room[np.isin(self.adoption.starts, self.estimator.left_out)] = 0
        return room

    @property
    def evenly_spaced(self) -> bool:
        return bool(self.positions[-1] < _MOST_SPREAD * len(self.positions) + 100)

    def earlier(self, leads: int, trend: float = 0.0) -> "Adopting":
        """The same fit, had every unit adopted so many periods sooner.

        It has a column for every period, present or not. A `trend` is added to the adopters.
        Cohorts whose history would be too short for their factors are left out.
        """
        if not trend and leads in self._earlier:
            return self._earlier[leads]
        rows = self.observations
        span = int(self.positions[-1]) + 1
        starts = np.r_[self.positions - leads, span][self.adoption.starts].clip(min=0)
        time = self.positions[rows.time]
        moved = replace(
            rows,
            shape=(rows.shape[0], span),
            time=time,
            outcomes=rows.outcomes + trend * (starts < span)[rows.unit] * time,
            treatments=((time >= starts[rows.unit]) & ~after_leaving(rows)) + 0 * rows.treatments,
        )
        too_short = np.unique(starts[self._room_for_leads < leads])
        found = Adopting(moved, np.arange(span), self.clusters, self.rank, starts, too_short)
        return found if trend else self._earlier.setdefault(leads, found)

    def event_weights(self) -> Array:
        """Each event time's weight in the overall effect, up to a factor."""
        if isinstance(self.estimator, TwoWayImputation):
            return self.estimator.event_weights()
        return self.adoption.by_event(self.estimator.whole.weights).sum(axis=0)

    def gaps(self) -> list[Gaps]:
        if isinstance(self.estimator, TwoWayImputation):
            return self.estimator.gaps()
        return [adopters_gaps(self.estimator, self.observations)]
