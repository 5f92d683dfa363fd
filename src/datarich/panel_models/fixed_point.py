"""Solving b = least squares + shift(b), where the shift takes out the bias of lags.

`scale` is each slope's natural size: the residuals' spread in units of its regressor's.
"""

from collections.abc import Callable

import numpy as np

from datarich.core.arrays import Array

Shift = Callable[[Array], Array]
_MAX_ITERATIONS = 200
_SETTLED = 1e-4  # a step, over the scale
_DIFFERENCE = 1e-4  # in the same units, for derivatives
# Near a unit root the correction follows the estimate one for one, and a derivative would give an
# endless error, where the true one only shrinks more slowly.
_MOST_AMPLIFICATION = 0.8


def nearest_root(least_squares: Array, shift: Shift, scale: Array) -> Array:
    """By iterating from least squares, which reaches the true root before a false one.

    Near a unit root there may be none, and the result is where the two sides come closest.
    """
    slopes = least_squares
    shortest = np.inf
    for _ in range(_MAX_ITERATIONS):
        step = least_squares + shift(slopes) - slopes
        length = float(np.linalg.norm(step / scale))
        if length > shortest:
            break
        slopes = slopes + step
        shortest = length
        if length < _SETTLED:
            break
    return slopes


def amplification(slopes: Array, shift: Shift, scale: Array, moving: Array) -> Array:
    """(I - d shift / d b)^-1, which takes an error in least squares to that in the root.

    The shift depends only on the slopes marked `moving`.
    """
    here = shift(slopes)
    derivative = np.zeros((slopes.size, slopes.size))
    chosen = np.flatnonzero(moving)
    for j in chosen:
        step = np.zeros_like(slopes)
        step.flat[j] = _DIFFERENCE * scale.flat[j]
        derivative[:, j] = (here - shift(slopes - step)).ravel() / step.flat[j]
    largest = np.linalg.eigvals(derivative[np.ix_(chosen, chosen)]).real.max(initial=0)
    derivative /= max(largest / _MOST_AMPLIFICATION, 1)
    return np.linalg.inv(np.eye(slopes.size) - derivative)
