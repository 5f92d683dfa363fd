"""Lagged values in a table of cells."""

import numpy as np

from datarich.core.arrays import Array


def lagged(values: Array, lag: int) -> Array:
    """(units, periods) values of `lag` periods before, with NaN at the start."""
    shifted = np.full_like(values, np.nan)
    shifted[:, lag:] = values[:, : max(values.shape[1] - lag, 0)]
    return shifted
