"""The autocorrelation and the factors of untreated outcomes, by maximum likelihood.

Working with changes between periods removes each unit's own level.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array

# Over the noise's. Periods commonly differ this much in noise, which would pass for a factor.
MIN_EIGENVALUE = 1.5
_SERIAL = np.linspace(0, 1, 21)  # A finer grid is within the error of the estimate.
_NOISE_FLOOR = 0.1  # of the mean, so that units whose outcome never moves do not dominate


@dataclass(frozen=True)
class NoiseModel:
    """The noise's autocorrelation, and the (periods, rank) loadings less those of the first."""

    serial: float
    loadings: Array


def variogram(serial: Array | float, lags: Array) -> Array:
    """Half the variance of the noise's change over each lag, in units of that for one period."""
    serial = np.minimum(serial, 1 - 1e-9)
    return (1 - serial ** np.abs(lags)) / (1 - serial)


def _weights(sizes: Array, df: int) -> Array:
    """One over each unit's noise variance, shrunk by as much of their spread as is chance."""
    sizes = sizes + _NOISE_FLOOR * sizes.mean()
    logs = np.log(sizes)
    chance = 2 / max(df - 1, 0.5)
    weights = np.exp(-(logs - logs.mean()) * max(1 - chance / max(logs.var(), 1e-9), 0))
    return weights / weights.mean()


def fit_noise_model(
    changes: Array, unseen: Array, times: Array, n: float, ranks: range
) -> NoiseModel:
    """By maximum likelihood, from the centred (units, d) changes between `times`.

    The rank is the first in `ranks` whose next eigenvalue is within the Marchenko-Pastur edge for
    a sample of size `n`. `unseen` is the covariance that filled-in changes lack.
    """
    d = changes.shape[1]
    if d < 2 or not changes.any():
        return NoiseModel(1.0, np.zeros((d + 1, 0)))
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
    best = fit(changes.T @ changes / len(changes) + unseen, 0)[0]
    sizes = ((changes @ whiten[best].T) ** 2).sum(axis=1)
    weights = _weights(sizes, d)
    covariance = changes.T @ (changes * weights[:, None]) / len(changes)
    covariance += unseen * np.mean(weights * sizes) / sizes.mean()
    for rank in ranks:
        best, values, vectors = fit(covariance, rank)
        # What inequality of noise the weights leave makes the sample count for less.
        sizes = weights * ((changes @ whiten[best].T @ vectors[:, rank:]) ** 2).sum(axis=1) + 1e-300
        unequal = max(np.mean((sizes / sizes.mean()) ** 2) / (1 + 2 / (d - rank)), 1)
        # The edge, and two of the Tracy-Widom scales by which the top eigenvalue varies.
        a, b = np.sqrt([n / unequal, d - rank])
        edge = (1 + b / a) ** 2 * (1 + 2 * (1 / a + 1 / b) ** (1 / 3) / (a + b))
        if values[rank] < values[rank:].mean() * max(edge, MIN_EIGENVALUE):
            break
    loadings = roots[best] @ vectors[:, :rank] * np.sqrt(values[rank:].mean())
    return NoiseModel(_SERIAL[best], np.vstack([np.zeros(rank), loadings.cumsum(axis=0)]))
