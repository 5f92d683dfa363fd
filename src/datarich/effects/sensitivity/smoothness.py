"""Intervals that allow adopters a trend whose slope changes by at most M from period to period.

This is the fixed-length interval of Rambachan and Roth (2023), for their restriction on second
differences. Take the overall effect less a combination of the leads, with weights c over event
times t, that takes out any straight line. Its bias is at most

    B = M sum_j |sum_t c_t max(t - j, 0)|,

and its interval is plus or minus the quantile of |N(B, se^2)|. The leads' weights make that
shortest.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.special import ndtr

from datarich.core.arrays import Array
from datarich.core.inference import Estimates, critical_value
from datarich.effects.estimates import Rows


def _folded_quantile(bias: float, se: float, level: float) -> float:
    ratio = bias / se
    upper = ratio + critical_value(level) + 1e-9
    return se * optimize.brentq(
        lambda c: ndtr(c - ratio) - ndtr(-c - ratio) - level, 0, upper, xtol=1e-12
    )


class Smoothness:
    """`rows` are leads at the `times`, and then the effect with `weights` on `later` times."""

    def __init__(self, rows: Rows, times: Array, later: Array, weights: Array) -> None:
        assert rows.shares is not None
        self._rows = rows
        self.se = rows.estimates.se[-1]
        self._covariance = rows.shares.T @ rows.shares / self.se**2
        lines = np.array([np.ones(len(times)), times])
        self._start = np.linalg.lstsq(lines, -np.array([1, weights @ later]))[0]
        self._free = linalg.null_space(lines)
        kinks = np.arange(times.min() + 1, later.max())[:, None]
        self._of_leads = (times - kinks).clip(min=0)
        self._of_effect = (later - kinks).clip(min=0) @ weights
        self._movable = kinks[:, 0] < times.max()

    def _contrast(self, free: Array) -> Array:
        return np.r_[self._start + self._free @ free, 1]

    def _kinks(self, free: Array) -> Array:
        return self._of_leads @ self._contrast(free)[:-1] + self._of_effect

    def interval(self, bend: float, level: float) -> tuple[float, float]:
        """Its centre and half of its width, with Student's allowance for the standard error."""
        count = self._free.shape[1]

        def half_width(free: Array, sizes: Array, widen: float = 1) -> float:
            contrast = self._contrast(free)
            total = sizes.sum() + np.abs(self._kinks(free)[~self._movable]).sum()
            se = np.sqrt(max(contrast @ self._covariance @ contrast, 1e-18))
            return _folded_quantile(bend / self.se * max(total, 0), widen * se, level)

        def slack(point: Array) -> Array:
            kinks = self._kinks(point[:count])[self._movable]
            return np.r_[point[count:] - kinks, point[count:] + kinks]

        free = np.zeros(count)
        if count:  # Each movable kink's size is a variable, which bounds it from both sides.
            start = np.r_[free, np.abs(self._kinks(free)[self._movable])]
            scale = half_width(free, start[count:])
            free = optimize.minimize(
                lambda point: half_width(point[:count], point[count:]) / scale,
                start,
                method="SLSQP",
                constraints={"type": "ineq", "fun": slack},
                options={"ftol": 1e-10},
            ).x[:count]
        found: Estimates = self._rows.combination(self._contrast(free))
        widen = found.margin(level).item() / (critical_value(level) * found.se.item())
        sizes = np.abs(self._kinks(free)[self._movable])
        return found.estimate.item(), self.se * half_width(free, sizes, widen)
