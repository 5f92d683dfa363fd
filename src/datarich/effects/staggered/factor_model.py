"""The autocorrelation and the factors of untreated outcomes, by maximum likelihood.

Working with changes between periods removes each unit's own level. Once the changes are whitened
for the autocorrelation, the model is that of probabilistic principal components (Tipping and
Bishop, 1999): the leading eigenvectors are the loadings, and the other eigenvalues' mean is the
variance of the noise.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.sandwich import cluster_sums
from datarich.effects.staggered.completion import Completed
from datarich.panel_models.rank import noise_edge
from datarich.panel_models.unit_noise import moderated

SERIAL_GRID = np.arange(21) / 20  # A finer grid is within the error of the estimate.
# Over the noise's. Periods commonly differ this much in noise, which would pass for a factor.
_MIN_EIGENVALUE = 1.5


def variogram(serial: float, lags: Array) -> Array:
    """Half the variance of the noise's change over each lag, in units of that for one period.

    It is (1 - rho^|l|) / (1 - rho), and |l| for a random walk.
    """
    if serial == 1:
        return np.abs(lags)
    return (1 - serial ** np.abs(lags)) / (1 - serial)


def _root(serial: float, times: Array) -> Array:
    """The Cholesky factor of the covariance of the noise's changes between these times."""
    apart = variogram(serial, np.subtract.outer(times, times))
    return np.linalg.cholesky(-np.diff(np.diff(apart, axis=0), axis=1))


@dataclass(frozen=True)
class Spectrum:
    """Of the changes' covariance once it is whitened by `root`, with the largest first."""

    root: Array
    values: Array
    vectors: Array
    changes: Array

    def scores(self, rank: int) -> Array:
        """The weighted, whitened `changes` of each unit along the eigenvectors past this rank."""
        return self.changes @ np.linalg.solve(self.root.T, self.vectors[:, rank:])

    def deviance(self, rank: int) -> float:
        """Minus twice the log likelihood of a unit with so many factors, up to a constant."""
        noise = self.values[rank:]
        log_determinant = np.log(self.values[:rank]).sum() + len(noise) * np.log(noise.mean())
        return float(2 * np.log(np.diag(self.root)).sum() + log_determinant)

    def loadings(self, rank: int, periods: int) -> Array:
        """(periods, rank) for the first periods, less the first's, with the strongest there first.

        The root is triangular, so the first whitened changes are those of the first periods alone.
        """
        early = slice(periods - 1)
        noise = self.values[rank:].mean()
        white = self.vectors[early, :rank] * np.sqrt((self.values[:rank] / noise - 1).clip(min=0))
        directions = np.linalg.svd(white, full_matrices=False)[0][:, : np.linalg.matrix_rank(white)]
        steps = self.root[early, early] @ directions * np.sqrt(noise)
        return np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])


class Changes:
    """The changes between `times` of completed outcomes, less each period's mean.

    With `equalize`, a unit is weighted by one over its noise, or a few noisy ones would hide the
    factors.
    """

    def __init__(self, outcomes: Completed, times: Array, equalize: bool) -> None:
        self._times = times
        self._equalize = equalize
        self._changes = np.diff(outcomes.filled - outcomes.filled.mean(axis=0))
        self._unseen = np.diff(np.diff(outcomes.unseen), axis=0)
        self._pairs = len(self._changes) * outcomes.known**2  # the units in two typical periods

    @property
    def informative(self) -> bool:
        return self._changes.shape[1] > 1 and bool(self._changes.any())

    def _weights(self) -> tuple[Array, float]:
        """Each unit's, and that of the missing cells' covariance."""
        units, count = self._changes.shape
        if not self._equalize:
            return np.ones(units), 1.0
        sizes = np.einsum("ut,ut->u", self._changes, self._changes) / count
        weights = 1 / moderated(sizes, np.full(units, count))[0]
        weights /= weights.mean()
        return weights, float(np.mean(weights * sizes) / sizes.mean())

    def spectra(self, serials: Array) -> list[Spectrum]:
        """One for each autocorrelation."""
        weights, of_unseen = self._weights()
        weighted = self._changes * np.sqrt(weights)[:, None]
        covariance = weighted.T @ weighted / len(weighted) + of_unseen * self._unseen
        spectra = []
        for serial in serials:
            root = _root(serial, self._times)
            whiten = np.linalg.inv(root)
            values, vectors = np.linalg.eigh(whiten @ covariance @ whiten.T)
            values = values[::-1].clip(min=1e-12 * values.max())  # for an exact fit
            vectors = vectors[:, ::-1]
            spectra.append(Spectrum(root, values, vectors, weighted))
        return spectra

    def excess(self, spectra: list[Spectrum], rank: int, clusters: Array | None) -> float:
        """What one more factor takes off the deviance, over the most that noise would.

        Each rank has its own likeliest autocorrelation, or a smooth factor would pass for
        persistent noise. Of d eigenvalues with mean 1, one of size e takes off

            - log(e) - (d - 1) log((d - e) / (d - 1)).
        """
        narrow = spectra[likeliest(spectra, rank)]
        wide = spectra[likeliest(spectra, rank + 1)]
        d = len(narrow.values) - rank
        units = self._pairs / _design_effect(narrow.scores(rank), clusters)
        edge = max(noise_edge(units, d), _MIN_EIGENVALUE)
        if edge >= d:
            return 0.0
        by_chance = -np.log(edge) - (d - 1) * np.log((d - edge) / (d - 1))
        return float((narrow.deviance(rank) - wide.deviance(rank + 1)) / by_chance)


def likeliest(spectra: list[Spectrum], rank: int) -> int:
    return int(np.argmin([spectrum.deviance(rank) for spectrum in spectra]))


def _design_effect(residuals: Array, clusters: Array | None) -> float:
    """By how much unequal noise and clusters add to the variance of a covariance's entries.

    The (units, d) residuals are in a basis in which they are uncorrelated.
    """
    squares = residuals**2
    products = residuals[:, 1:] * residuals[:, :-1]
    gaussian = len(residuals) * squares.mean(axis=0)[1:] @ squares.mean(axis=0)[:-1]
    unequal = ratio((products**2).sum(), gaussian, empty=1)
    shared = ratio((cluster_sums(products, clusters) ** 2).sum(), (products**2).sum(), empty=1)
    return max(float(unequal), 1) * max(float(shared), 1)
