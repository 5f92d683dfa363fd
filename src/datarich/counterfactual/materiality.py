"""Whether a departure from a model is large enough to cost its answers."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.words import number

FALSE_ALARMS = 0.005  # of each test, since a fit has about six, and any may cost it coverage
_MATERIAL_SHARE = 0.1  # of the effect
_VISIBLE_SHARE = 0.5  # of a standard error, which as a bias takes coverage from 0.95 to 0.92
# The standard error in so many cells is a hundredth of the noise for each standard deviation of the
# treatment. A smaller change is negligible even beside an effect of zero.
_AMPLE_CELLS = 10_000


@dataclass(frozen=True)
class EffectScale:
    """Some `effects` that stand for a fit's answers, and their standard errors in so many cells."""

    effects: Array
    se: Array
    cells: int

    def visible(self, change: Array | float) -> bool:
        """Whether it would spoil the intervals."""
        return bool((np.abs(change) > _VISIBLE_SHARE * self.se).any())

    def material(self, change: Array | float) -> bool:
        """Whether it is large beside both an effect and its standard error."""
        noise = self.se * max(np.sqrt(self.cells / _AMPLE_CELLS), 1)
        least = np.maximum(_MATERIAL_SHARE * np.abs(self.effects), noise)
        return bool((np.abs(change) > least).any())

    def first(self) -> "EffectScale":
        return EffectScale(self.effects[:1], self.se[:1], self.cells)

    def describe(self, change: Array | float) -> str:
        """The change that is largest beside its standard error."""
        changes = np.broadcast_to(change, self.se.shape)
        j = np.argmax(ratio(np.abs(changes), self.se, empty=0))
        return f"{number(abs(changes[j]), 2)}, in an effect of {number(self.effects[j])}"
