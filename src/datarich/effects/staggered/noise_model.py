"""The autocorrelation and the factors of untreated outcomes, by maximum likelihood.

Working with changes between periods removes each unit's own level. The periods may run on past a
history's end, where a factor that is faint in the history is plain to see.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.sandwich import cluster_sums
from datarich.effects.staggered.completion import Completed

# Over the noise's. Periods commonly differ this much in noise, which would pass for a factor.
MIN_EIGENVALUE = 1.5
# A factor that later periods show is of use if its variance in the history is this share of the
# noise's, and so many times what chance gives it, which is periods / units.
_LEAST_SIGNAL = 0.1
_TIMES_CHANCE = 4
_SERIAL = np.linspace(0, 1, 21)  # A finer grid is within the error of the estimate.
_NOISE_FLOOR = 0.1  # of the mean, so that units whose outcome never moves do not dominate


@dataclass(frozen=True)
class NoiseModel:
    """The noise's autocorrelation, and the history's (periods, rank) loadings less the first's.

    `signals` are the factors' variances in the history over the noise's, in falling order. The
    first `visible` of them are beyond chance.
    """

    serial: float
    loadings: Array
    signals: Array
    visible: int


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


def _design_effect(residuals: Array, clusters: Array | None) -> float:
    """By how much unequal noise and clusters add to the variance of a covariance's entries.

    The (units, d) residuals are in a basis in which they are uncorrelated.
    """
    sizes = (residuals**2).sum(axis=1) + 1e-300
    unequal = np.mean((sizes / sizes.mean()) ** 2) / (1 + 2 / residuals.shape[1])
    products = residuals[:, 1:] * residuals[:, :-1]
    shared = (cluster_sums(products, clusters) ** 2).sum() / ((products**2).sum() + 1e-300)
    return max(unequal, 1) * max(shared, 1)


def _edge(n: float, d: int) -> float:
    """Marchenko and Pastur's, and two of the Tracy-Widom scales by which an eigenvalue varies."""
    a, b = np.sqrt([n, d])
    return (1 + b / a) ** 2 * (1 + 2 * (1 / a + 1 / b) ** (1 / 3) / (a + b))


def fit_noise_model(
    outcomes: Completed, clusters: Array | None, times: Array, past: int, ranks: range
) -> NoiseModel:
    """By maximum likelihood, from outcomes at `times`, of which the first `past` are the history.

    The rank is the first in `ranks` whose next eigenvalue is within the Marchenko-Pastur edge.
    """
    changes = np.diff(outcomes.filled - outcomes.filled.mean(axis=0))
    unseen = np.diff(np.diff(outcomes.unseen), axis=0)
    n = len(changes) * outcomes.known**2  # the units in a typical pair of periods
    d = changes.shape[1]
    if d < 2 or not changes.any():
        return NoiseModel(1.0, np.zeros((past, 0)), np.zeros(0), 0)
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
        residuals = np.sqrt(weights)[:, None] * changes @ whiten[best].T @ vectors[:, rank:]
        effective = n / _design_effect(residuals, clusters)
        if values[rank] < values[rank:].mean() * max(_edge(effective, d - rank), MIN_EIGENVALUE):
            break
    noise = values[rank:].mean()
    # The root is triangular, so the first whitened changes are those of the history alone.
    early = slice(past - 1)
    white_loadings = vectors[early, :rank] * np.sqrt((values[:rank] / noise - 1).clip(min=0))
    directions, sizes, _ = np.linalg.svd(white_loadings, full_matrices=False)
    signals = sizes**2
    least = max(_LEAST_SIGNAL, _TIMES_CHANCE * past / effective) if past < len(times) else 0
    steps = roots[best][early, early] @ directions * np.sqrt(noise)
    loadings = np.vstack([np.zeros(len(signals)), steps.cumsum(axis=0)])
    return NoiseModel(_SERIAL[best], loadings, signals, int(np.count_nonzero(signals > least)))
