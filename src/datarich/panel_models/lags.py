"""Lagged values, and what an error adds to later outcomes."""

import numpy as np

from datarich.core.arrays import Array


def lagged(values: Array, lag: int) -> Array:
    """(units, periods) values of `lag` periods before, with NaN at the start."""
    shifted = np.full_like(values, np.nan)
    shifted[:, lag:] = values[:, : max(values.shape[1] - lag, 0)]
    return shifted


def impulse_responses(carried: Array) -> Array:
    """Entry (t, s) is what an error of period s adds to outcome t, from (lags, periods) slopes."""
    impulses = np.eye(carried.shape[1])
    for t in range(len(impulses)):
        for lag, slope in enumerate(carried[:t, t], 1):
            impulses[t] += slope * impulses[t - lag]
    return impulses
