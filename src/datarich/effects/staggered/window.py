"""The periods and units from which a cohort's factors are learnt.

A short history shows too few factors, and misses those that are faint in it and strong later. So it
is continued by later periods of the units that stay untreated.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.staggered.completion import complete
from datarich.effects.staggered.factor_model import Changes

MAX_PERIODS = 60  # Time grows as their cube, and older ones say little about the present.
MAX_RANK = 8  # Past this, so many periods leave the proxies mostly noise.
_MIN_SEEN = 0.25  # A period with fewer units than this share of the fullest one is skipped.
_CONTROLS_PER_FACTOR = 10
# Later periods cost the adopters, whose histories vary most in the factors that matter. They are
# added while so many units, and such a share of the controls, stay untreated.
_MIN_STAYING = 40
_STAYING_SHARE = 0.5


def largest_rank(periods: int, controls: int) -> int:
    """With two periods for each factor, beyond one each for unit effects, noise and its memory."""
    return max(0, min((periods - 3) // 2, controls // _CONTROLS_PER_FACTOR, MAX_RANK))


@dataclass(frozen=True)
class Window:
    """The history's `times`, those and any later ones as `periods`, and the `units` that are
    untreated throughout. It supports `largest_rank` factors.
    """

    times: Array
    periods: Array
    units: Array
    largest_rank: int

    def changes(self, outcomes: Array, equalize: bool) -> Changes:
        completed = complete(outcomes.T[self.periods].compress(self.units, axis=1).T)
        return Changes(completed, self.periods, equalize)


def find_window(known: Array, end: int, length: int) -> Window:
    """From the (units, periods) cells whose untreated outcome is known.

    The history is before `end`, and is continued up to `length` periods in all.
    """
    counts = known.sum(axis=0)
    times = np.flatnonzero(counts[:end] >= _MIN_SEEN * counts[:end].max())[-MAX_PERIODS:]
    present = np.asarray(known[:, times].any(axis=1))
    controls = int(known[:, end:].any(axis=1).sum())
    enough = counts[end:] >= max(_STAYING_SHARE * controls, _MIN_STAYING)
    later = end + np.flatnonzero(enough)[: max(length - len(times), 0)]
    if len(later):
        staying = present & known[:, later[-1] :].any(axis=1)
        if (known[:, times].T & staying).sum(axis=1).min() > _MIN_SEEN * staying.sum():
            periods = np.r_[times, later]
            return Window(times, periods, staying, largest_rank(len(periods), controls))
    return Window(times, times, present, largest_rank(len(times), controls))
