"""Lagged values, and the one rule for how many lags a model has."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.words import counted

MAX_LAGS = 6  # that are tried; each costs a period, and the cells after each gap
KEPT_SHARE = 0.5  # of the complete cells, which must have every lag
LEVEL = 0.01
# The first lag is kept on less evidence, since it does the most harm if it is wrongly left out.
_FIRST_LAG_LEVEL = 0.1


def lagged(values: Array, lag: int) -> Array:
    """(units, periods) values of `lag` periods before, with NaN at the start."""
    shifted = np.full_like(values, np.nan)
    shifted[:, lag:] = values[:, : max(values.shape[1] - lag, 0)]
    return shifted


def most_lags(periods: float, periods_per_lag: int, least: int = 0, most: int = MAX_LAGS) -> int:
    """How many to try, in units that have so many periods to spare."""
    return int(np.clip(int(periods) // periods_per_lag, least, most))


def longest_significant(p_values: list[float]) -> tuple[int, str]:
    """The number of lags and its reason, from the p-value of lag 1, 2, ... in a model with all."""
    if not p_values:
        return 0, "the panel has no room for a lag"
    tried = f"of {counted(len(p_values), 'lag')} tried"
    for lag in range(len(p_values), 0, -1):
        if p_values[lag - 1] < (LEVEL if lag > 1 else _FIRST_LAG_LEVEL):
            return lag, f"the longest that is significant (p = {p_values[lag - 1]:.2g}), {tried}"
    return 0, f"none is significant (the first has p = {p_values[0]:.2g}), {tried}"
