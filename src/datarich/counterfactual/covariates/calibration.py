"""The default for mismeasured or missing covariates: their best linear predictor.

Among clean units, the covariates are regressed on the outcomes and interventions. In the others,
what the residuals gain in mean and covariance is the measurement error's. This is regression
calibration, and is not the thesis's.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError

_RIDGES = np.logspace(-5, 3, 17)  # for each unit: from least squares to the mean, in half decades
MIN_UNITS = 10  # of each kind, to estimate a covariance from


def _predict(features: Array, v: Array, clean: Array) -> tuple[Array, Array]:
    """Ridge predictions for all units, and the clean units' leave-one-out residual covariance."""
    features = (features - features[clean].mean(axis=0)) / features[clean].std(axis=0).clip(
        min=1e-100
    )
    left, values, right = np.linalg.svd(features[clean], full_matrices=False)
    centred = v[clean] - v[clean].mean(axis=0)
    n = len(left)
    fits = []
    for ridge in n * _RIDGES:
        kept = values**2 / (values**2 + ridge)
        residuals = centred - left @ (kept[:, None] * (left.T @ centred))
        residuals /= (1 - 1 / n - left**2 @ kept).clip(min=1e-6)[:, None]
        fits.append(
            ((residuals.var(axis=0) / centred.var(axis=0).clip(min=1e-200)).sum(), ridge, residuals)
        )
    _, ridge, residuals = min(fits, key=lambda fit: fit[0])
    slopes = right.T @ ((values / (values**2 + ridge))[:, None] * (left.T @ centred))
    return v[clean].mean(axis=0) + features @ slopes, residuals.T @ residuals / n


def calibrate(features: Array, v: Array, clean: Array) -> tuple[Array, Array]:
    """Every unit's covariates and their errors' standard deviations. `v` may have NaN.

    With S the clean residuals' covariance and T the others', a residual r seen in the columns k
    predicts S_.k T_kk^-1 r, with the error covariance S - S_.k T_kk^-1 S_k..
    """
    if min(clean.sum(), (~clean).sum()) < MIN_UNITS:
        raise EstimationError(f"calibration needs {MIN_UNITS} clean units and as many others")
    expected, spread = _predict(features, v, clean)
    size = np.sqrt(np.diag(spread)).clip(min=1e-100)
    spread = spread / np.outer(size, size)
    residuals = (v - expected)[~clean] / size
    seen = ~np.isnan(residuals)
    residuals = np.nan_to_num(residuals)
    residuals -= seen * residuals.sum(axis=0) / seen.sum(axis=0).clip(min=1)
    pairs = (1.0 * seen.T) @ seen
    values, vectors = np.linalg.eigh(
        np.where(pairs > 0, residuals.T @ residuals / pairs.clip(min=1) - spread, 0)
    )
    total = spread + (vectors * values.clip(min=0)) @ vectors.T
    patterns, which = np.unique(seen, axis=0, return_inverse=True)
    variances = np.zeros_like(residuals)
    for number, known in enumerate(patterns):
        units = which.ravel() == number
        gain = np.linalg.lstsq(total[np.ix_(known, known)], spread[known])[0]
        residuals[units] = residuals[np.ix_(units, known)] @ gain
        variances[units] = np.diag(spread - spread[:, known] @ gain).clip(min=0)
    covariates = v.copy()
    covariates[~clean] = (expected[~clean] + size * residuals).clip(
        v[clean].min(axis=0), v[clean].max(axis=0)
    )
    se = np.zeros_like(v)
    se[~clean] = size * np.sqrt(variances)
    return covariates, se
