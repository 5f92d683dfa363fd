"""The periods and units from which a cohort's factors are learnt.

A short history shows too few factors, and misses those that are faint in it and strong later. So it
is continued by later periods of the units that stay untreated.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array

MAX_PERIODS = 60  # Time grows as their cube, and older ones say little about the present.
MIN_SEEN = 0.25  # A period with fewer units than this share of the fullest one is skipped.
# Later periods cost the adopters, whose histories vary most in the factors that matter. They are
# added up to this length, while so many units, and such a share of the controls, stay untreated.
_LONG_ENOUGH = 20
_LEAST_STAYING = 40
_STAYING_SHARE = 0.5


@dataclass(frozen=True)
class Window:
    """The history's `times`, any `later` ones, and the `units` that are untreated throughout."""

    times: Array
    later: Array
    units: Array

    @property
    def periods(self) -> Array:
        return np.r_[self.times, self.later]


def choose_window(known: Array, start: int) -> Window:
    """From the (units, periods) cells whose untreated outcome is known."""
    counts = known.sum(axis=0)
    times = np.flatnonzero(counts[:start] >= MIN_SEEN * counts[:start].max())[-MAX_PERIODS:]
    present = known[:, times].sum(axis=1) > 0
    controls = known[:, start:].any(axis=1).sum()
    enough = counts[start:] >= max(_STAYING_SHARE * controls, _LEAST_STAYING)
    later = start + np.flatnonzero(enough)[: max(_LONG_ENOUGH - len(times), 0)]
    if len(later):
        staying = present & known[:, later[-1] :].any(axis=1)
        seen = known[np.ix_(staying, times)].sum(axis=0)
        if seen.min() > MIN_SEEN * staying.sum():
            return Window(times, later, staying)
    return Window(times, later[:0], present)
