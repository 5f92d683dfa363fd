"""When units adopt a treatment, and whether they keep it."""

from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.data.observations import Observations

# One unit may break a design's pattern, or this share of the number that adopt.
_FEW_EXCEPTIONS = 0.2


def _first(rows: Observations, marked: Array) -> Array:
    """Each unit's first marked measurement, or the number of measurements if it has none."""
    first = np.full(rows.shape[0], rows.shape[1])
    np.minimum.at(first, rows.unit[marked], rows.time[marked])
    return first


def after_leaving(rows: Observations) -> Array:
    """Whether each row is at or after its unit's return from treatment."""
    starts = _first(rows, rows.treated)
    returns = _first(rows, (rows.treatments == 0) & (rows.time > starts[rows.unit]))
    return rows.time >= returns[rows.unit]


def _adopters(rows: Observations) -> Array:
    """Whether each unit is seen untreated, and later treated for the first time."""
    starts = _first(rows, rows.treated)
    return (starts < rows.shape[1]) & (_first(rows, rows.treatments == 0) < starts)


def _few(exceptions: Array, adopters: Array) -> bool:
    return bool(exceptions.sum() <= max(_FEW_EXCEPTIONS * adopters.sum(), 1))


def is_staggered(rows: Observations) -> bool:
    """Whether units adopt treatment, and all but a few keep it."""
    adopters = _adopters(rows)
    leavers = rows.by_unit(after_leaving(rows)) > 0
    return _few(leavers, adopters) and bool((adopters & ~leavers).sum() > leavers.sum())


def is_adopted_once(rows: Observations) -> bool:
    """Whether units adopt treatment for one spell, which may end, and all but a few never again.

    Treatments that mostly end after one period are shocks, with no course to follow.
    """
    adopters = _adopters(rows)
    left = after_leaving(rows)
    treated = rows.treated
    leavers = rows.by_unit(left) > 0
    once = adopters & (rows.by_unit(left & treated) == 0)
    lasting = once & (~leavers | (rows.by_unit(treated) > 1))
    return _few(leavers & ~once, adopters) and bool(lasting.sum() > (leavers & ~lasting).sum())


def unit_doses(rows: Observations) -> Array:
    """Each unit's greatest treatment, or 1 if it has none."""
    doses = np.zeros(rows.shape[0])
    np.fmax.at(doses, rows.unit, rows.treatments)
    return np.where(doses > 0, doses, 1)


def has_one_dose_each(rows: Observations) -> bool:
    """Whether each unit's treatment is either zero or one positive dose of its own."""
    return bool((rows.treatments == unit_doses(rows)[rows.unit])[rows.treated].all())


def has_staggered_doses(rows: Observations) -> bool:
    """As `is_staggered`, where each unit may have a dose of its own in place of 1."""
    return has_one_dose_each(rows) and is_staggered(rows)


def uncertain_adopters(rows: Observations, positions: Array) -> Array:
    """The numbers of those whose treatment is unknown in the period before it is first seen."""
    adopting = (rows.time == _first(rows, rows.treated)[rows.unit]) & _adopters(rows)[rows.unit]
    before = rows.earlier(positions, 1)
    return rows.unit[adopting & ((before < 0) | np.isnan(rows.treatments[before]))]


class Adoption:
    """When units adopt, from their treatments alone, whatever else a cell lacks.

    `starts` is each unit's first treated measurement, or the number of measurements if it has none.
    `event_times` are those that occur, in periods, so they count absent periods too.
    """

    def __init__(self, rows: Observations, positions: Array, starts: Array | None = None) -> None:
        self._positions = positions
        self.starts = _first(rows, rows.treated) if starts is None else starts
        seen_untreated = rows.by_unit(rows.treatments == 0) > 0
        self.cohorts = np.unique(self.starts[seen_untreated & (self.starts < len(positions))])
        last = len(positions) - 1
        if rows.sparse:  # Most of the times up to the panel's end are seen for no unit.
            since = positions[rows.time] - positions[self.starts.clip(max=last)][rows.unit]
            times = [since[rows.treated & seen_untreated[rows.unit]]]
        else:
            times = [positions[start:] - positions[start] for start in self.cohorts]
        self.event_times = np.unique(np.concatenate([[0], *times]))

    def history_end(self, start: Array | int, anticipation: int) -> Any:
        """The first measurement that is at most so many periods before this start."""
        return np.searchsorted(self._positions, self._positions[start] - anticipation)

    def anticipating(self, rows: Observations, anticipation: int) -> Array:
        """Whether each row is in the last so many periods before its unit adopts."""
        never = len(self._positions)
        starts = self.starts[rows.unit]
        ends = self.history_end(self.starts.clip(max=never - 1), anticipation)[rows.unit]
        return (starts < never) & (ends <= rows.time) & (rows.time < starts)

    def place(self, start: Array | int, time: Array | slice) -> Array:
        """The place among the event times of a measurement, for a unit with that start."""
        return np.searchsorted(self.event_times, self._positions[time] - self._positions[start])

    def events(self, start: int) -> Array:
        """The place of each measurement from a cohort's start."""
        return self.place(start, slice(start, None))

    def by_event(self, values: Array) -> Array:
        """From columns of measurements to columns of event times."""
        moved = np.zeros((len(values), len(self.event_times)), values.dtype)
        for start in self.cohorts:
            rows = np.flatnonzero(self.starts == start)
            moved[rows[:, None], self.events(start)] = values[rows, start:]
        return moved

    def by_cohort(self, values: Array) -> Array:
        """From columns of measurements to each unit's sum, in the column of its cohort."""
        return values.sum(axis=1, keepdims=True) * (self.starts[:, None] == self.cohorts)
