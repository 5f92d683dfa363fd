"""How an estimator fared over many draws, with Monte Carlo errors from resampling the draws."""

from collections.abc import Callable

import numpy as np

from datarich.core.arrays import Array

POWER = 0.8  # at which an effect counts as detected
_RESAMPLES = 200


def with_error(name: str, measure: Callable[[Array], float], draws: Array) -> dict[str, float]:
    """The measure of the draws, which are along the first axis, and its error as `name`_mc_se."""
    if len(draws) < 2:
        return {name: np.nan, f"{name}_mc_se": np.nan}
    rng = np.random.default_rng(0)
    resampled = np.array([measure(rng.choice(draws, len(draws))) for _ in range(_RESAMPLES)])
    error = resampled.std(ddof=1) if np.isfinite(resampled).all() else np.nan
    return {name: float(measure(draws)), f"{name}_mc_se": float(error)}


def detectable(thresholds: Array) -> float:
    """From the least effect that each draw would find, that which `POWER` of them would."""
    return float(np.quantile(thresholds, POWER, method="inverted_cdf"))


def under_no_effect(estimates: Array, margins: Array) -> dict[str, float]:
    """The measures of estimates whose truth is zero, and whose intervals have these half widths.

    An effect of the same size in every treated cell would move each interval by that size. So a
    draw finds a rise once it passes the margin less the estimate, and a fall likewise.
    """
    errors = estimates[~np.isnan(estimates)]
    pairs = np.column_stack([estimates, margins])[~np.isnan(estimates + margins)]
    thresholds = pairs[:, 1:] + pairs[:, :1] * [-1, 1]
    return (
        with_error("rmse", lambda e: np.sqrt(np.mean(e**2)), errors)
        | with_error("bias", np.mean, errors)
        | with_error("coverage", np.mean, 1.0 * (thresholds >= 0).all(axis=1))
        | with_error("detectable", detectable, thresholds)
    )
