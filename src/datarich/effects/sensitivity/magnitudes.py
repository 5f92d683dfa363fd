"""Intervals that allow parallel trends to fail by a multiple M of how they failed before.

This is Rambachan and Roth's (2023) restriction on relative magnitudes. After adoption, the bias
changes from one period to the next by at most M times its largest change d_s before. An effect with
weights w on event times t, measured from the last period before adoption, is then biased by at most

    M max_s |d_s| sum_t w_t (t + 1).

The interval is the union, over s and both signs, of those for the effect plus or minus that bound
with d_s in it. One of them is the true bound, so it covers, and it counts the error in each d_s.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.estimates import Rows


class Magnitudes:
    """`rows` are leads at the `times`, and then the effect with `weights` on `later` times."""

    def __init__(self, rows: Rows, times: Array, later: Array, weights: Array) -> None:
        self._rows = rows
        each = np.eye(len(times) + 1)
        self._effect = each[-1] - each[-2]
        self._changes = np.diff(each[:-1], axis=0) / np.diff(times)[:, None]
        self._periods = weights @ (later - times[-1])

    def interval(self, multiple: float, level: float) -> tuple[float, float]:
        """Its centre and half of its width."""
        ends = []
        for change in (*self._changes, *-self._changes):
            bound = self._rows.combination(self._effect + multiple * self._periods * change)
            margin = bound.margin(level).item()
            ends += [bound.estimate.item() - margin, bound.estimate.item() + margin]
        return (max(ends) + min(ends)) / 2, (max(ends) - min(ends)) / 2
