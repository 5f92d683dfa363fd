"""The default for mismeasured or missing covariates: their best linear predictor.

Among clean units, the covariates are regressed on the outcomes and interventions. In the others,
what the residuals gain in mean and covariance is the measurement error's. This is regression
calibration, and is not the thesis's.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError


def _predict(features: Array, v: Array, clean: Array) -> tuple[Array, Array]:
    """Ridge predictions for all units, and the clean units' leave-one-out residual covariance."""
    features = (features - features[clean].mean(axis=0)) / features[clean].std(axis=0).clip(
        min=1e-100
    )
    left, values, right = np.linalg.svd(features[clean], full_matrices=False)
    centred, n = v[clean] - v[clean].mean(axis=0), len(left)
    fits = []
    for ridge in n * np.logspace(-5, 3, 17):
        kept = values**2 / (values**2 + ridge)
        residuals = centred - left @ (kept[:, None] * (left.T @ centred))
        residuals /= (1 - 1 / n - left**2 @ kept).clip(min=1e-6)[:, None]
        fits.append(
            ((residuals.var(axis=0) / centred.var(axis=0).clip(min=1e-200)).sum(), ridge, residuals)
        )
    _, ridge, residuals = min(fits, key=lambda fit: fit[0])
    slopes = right.T @ ((values / (values**2 + ridge))[:, None] * (left.T @ centred))
    return v[clean].mean(axis=0) + features @ slopes, residuals.T @ residuals / n


def calibrate(features: Array, v: Array, clean: Array) -> Array:
    """The covariates of every unit, from `v` with NaN where a unit that is not clean lacks one."""
    if min(clean.sum(), (~clean).sum()) < 10:
        raise EstimationError("calibration needs 10 clean units and 10 others")
    expected, spread = _predict(features, v, clean)
    size = np.sqrt(np.diag(spread)).clip(min=1e-100)
    spread, residuals = spread / np.outer(size, size), (v - expected)[~clean] / size
    seen = ~np.isnan(residuals)
    residuals = np.nan_to_num(residuals)
    residuals -= seen * residuals.sum(axis=0) / seen.sum(axis=0).clip(min=1)
    pairs = (1.0 * seen.T) @ seen
    values, vectors = np.linalg.eigh(
        np.where(pairs > 0, residuals.T @ residuals / pairs.clip(min=1) - spread, 0)
    )
    total = spread + (vectors * values.clip(min=0)) @ vectors.T
    patterns, which = np.unique(seen, axis=0, return_inverse=True)
    for number, known in enumerate(patterns):
        units = which.ravel() == number
        gain = np.linalg.lstsq(total[np.ix_(known, known)], spread[known])[0]
        residuals[units] = residuals[np.ix_(units, known)] @ gain
    covariates = v.copy()
    covariates[~clean] = (expected[~clean] + size * residuals).clip(
        v[clean].min(axis=0), v[clean].max(axis=0)
    )
    return covariates
