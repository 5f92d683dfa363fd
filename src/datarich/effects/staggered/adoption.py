"""When units adopt a treatment, and whether they keep it."""

import numpy as np

from datarich.core.arrays import Array


class Adoption:
    """When units adopt, from their treatments alone, whatever else a cell lacks.

    `starts` is each unit's first treated measurement, or the number of measurements if it has none.
    `event_times` are those that occur, in periods, so they count absent periods too.
    """

    def __init__(self, treatments: Array, positions: Array) -> None:
        treated = treatments == 1
        self.starts = np.where(treated.any(axis=1), treated.argmax(axis=1), treated.shape[1])
        adopters = np.flatnonzero(treated.any(axis=1) & (treatments == 0).any(axis=1))
        self._since = {s: positions[s:] - positions[s] for s in np.unique(self.starts[adopters])}
        self.event_times = np.unique(np.concatenate([[0], *self._since.values()]))
        starts = self.starts[adopters]
        unseen = np.isnan(treatments[adopters, starts - 1]) | (np.diff(positions)[starts - 1] > 1)
        self.uncertain = adopters[unseen]  # whose treatment is unknown in the period before

    def events(self, start: int) -> Array:
        """The place among the event times of each measurement from a cohort's start."""
        return np.searchsorted(self.event_times, self._since[start])

    def by_event(self, values: Array) -> Array:
        """From columns of measurements to columns of event times."""
        moved = np.zeros((len(values), len(self.event_times)), values.dtype)
        for start in self._since:
            rows = np.flatnonzero(self.starts == start)
            moved[np.ix_(rows, self.events(start))] = values[rows, start:]
        return moved


def reversals(treatments: Array) -> Array:
    """Whether each unit is untreated at some time after being treated."""
    return ((treatments == 0) & np.maximum.accumulate(treatments == 1, axis=1)).sum(axis=1) > 0
