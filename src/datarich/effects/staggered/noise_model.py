"""The autocorrelation and the factors of untreated outcomes, by maximum likelihood.

Working with changes between periods removes each unit's own level.
"""

import numpy as np

from datarich.core.arrays import Array

# Over the noise's. Periods commonly differ this much in noise, which would pass for a factor.
MIN_EIGENVALUE = 1.5
_SERIAL = np.linspace(0, 1, 21)


def variogram(serial: Array | float, lags: Array) -> Array:
    """Half the variance of the noise's change over each lag, in units of that for one period."""
    serial = np.minimum(serial, 1 - 1e-9)
    return (1 - serial ** np.abs(lags)) / (1 - serial)


def complete(outcomes: Array) -> tuple[Array, Array]:
    """The (units, periods) outcomes with each NaN at its conditional mean, by Gaussian EM, and
    the mean conditional covariance that filling them in leaves out.
    """
    missing, (n, t) = np.isnan(outcomes), outcomes.shape
    if not missing.any():
        return outcomes, np.zeros((t, t))
    filled = np.where(missing, np.nanmean(outcomes, axis=1, keepdims=True), outcomes)
    for _ in range(10):  # Start from unit and period effects.
        additive = filled.mean(axis=0) + filled.mean(axis=1, keepdims=True) - filled.mean()
        filled = np.where(missing, additive, outcomes)
    noise = np.mean((filled - additive)[~missing] ** 2) + 1e-200
    rows = np.flatnonzero(missing.any(axis=1))
    gaps = np.argsort(~missing[rows], axis=1, kind="stable")[:, : missing.sum(axis=1).max()]
    real = missing[rows[:, None], gaps]
    both, pairs = real[:, :, None] & real[:, None], gaps[:, :, None] * t + gaps[:, None]
    hidden = np.diag(noise * missing.mean(axis=0))
    for _ in range(12):
        centred = filled - filled.mean(axis=0)
        # The ridge stands for t / 4 units of independent noise, and matters when units are few.
        precision = np.linalg.inv(
            centred.T @ centred / n + hidden + noise * t / (4 * n) * np.eye(t)
        )
        padding = np.eye(gaps.shape[1]) / noise
        spread = np.linalg.inv(np.where(both, precision.ravel()[pairs], padding)) * both
        pull = np.take_along_axis(centred[rows] @ precision, gaps, axis=1)
        filled[rows[:, None], gaps] -= (spread @ pull[..., None])[..., 0]
        hidden = np.bincount(pairs.ravel(), spread.ravel(), t * t).reshape(t, t) / n
    return filled, hidden


def _weights(sizes: Array, df: int) -> Array:
    """One over each unit's noise variance, shrunk by as much of their spread as is chance."""
    sizes = sizes + 0.1 * sizes.mean()  # so that units whose outcome never moves do not dominate
    logs, chance = np.log(sizes), 2 / max(df - 1, 0.5)
    weights = np.exp(-(logs - logs.mean()) * max(1 - chance / max(logs.var(), 1e-9), 0))
    return weights / weights.mean()


def structure(
    changes: Array, hidden: Array, times: Array, n: float, ranks: range
) -> tuple[float, Array]:
    """The autocorrelation and the loadings of the centred (units, d) changes between `times`.

    The rank is the first in `ranks` whose next eigenvalue is within the Marchenko-Pastur edge for
    a sample of size `n`. `hidden` is the covariance that filled-in changes lack.
    """
    d = changes.shape[1]
    if d < 2 or not changes.any():
        return 1.0, np.zeros((d, 0))
    apart = variogram(_SERIAL[:, None, None], np.subtract.outer(times, times))
    roots = np.linalg.cholesky(-np.diff(np.diff(apart, axis=1), axis=2))
    whiten = np.linalg.inv(roots)
    volumes = 2 * np.log(np.einsum("gii->gi", roots)).sum(axis=1)

    def fit(covariance: Array, rank: int) -> tuple[int, Array, Array]:
        """The likeliest autocorrelation's index, and the eigenpairs once that is whitened."""
        white = whiten @ covariance @ whiten.mT
        values = np.linalg.eigvalsh(white)[:, ::-1]
        values = np.maximum(values, 1e-12 * values[:, :1])
        misfit = np.log(values[:, :rank]).sum(axis=1) + (d - rank) * np.log(
            values[:, rank:].mean(axis=1)
        )
        best = int(np.argmin(volumes + misfit))
        return best, values[best], np.linalg.eigh(white[best])[1][:, ::-1]

    # A few noisy units would hide the factors, so weight each by its noise.
    best = fit(changes.T @ changes / len(changes) + hidden, 0)[0]
    sizes = ((changes @ whiten[best].T) ** 2).sum(axis=1)
    weights = _weights(sizes, d)
    covariance = changes.T @ (changes * weights[:, None]) / len(changes)
    covariance += hidden * np.mean(weights * sizes) / sizes.mean()
    for rank in ranks:
        best, values, vectors = fit(covariance, rank)
        # What inequality of noise the weights leave makes the sample count for less.
        sizes = weights * ((changes @ whiten[best].T @ vectors[:, rank:]) ** 2).sum(axis=1) + 1e-300
        unequal = max(np.mean((sizes / sizes.mean()) ** 2) / (1 + 2 / (d - rank)), 1)
        a, b = np.sqrt([n / unequal, d - rank])
        edge = (1 + b / a) ** 2 * (1 + 2 * (1 / a + 1 / b) ** (1 / 3) / (a + b))
        if values[rank] < values[rank:].mean() * max(edge, MIN_EIGENVALUE):
            break
    return _SERIAL[best], roots[best] @ vectors[:, :rank] * np.sqrt(values[rank:].mean())
