"""Gaussian posteriors of the units' own coefficients."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array


@dataclass(frozen=True)
class Posterior:
    """`mean` is (units, k) and `covariance` (units, k, k). `information` is the sum over units."""

    mean: Array
    covariance: Array
    information: Array

    def points(self, units: Array | slice = slice(None)) -> Array:
        """(k + 1, units, k) corners of a simplex with each unit's mean and covariance."""
        k = self.mean.shape[1]
        if not self.covariance.any():
            return self.mean[None, units]
        corners = np.linalg.qr(np.tri(k + 1))[0][:, 1:] * np.sqrt(k + 1)
        roots = np.linalg.cholesky(self.covariance[units])
        return self.mean[units] + (roots @ corners.T).transpose(2, 0, 1)

    def draw(self, units: Array, rng: np.random.Generator) -> Array:
        """(units, k) random coefficients."""
        corners = self.points(units) - self.mean[units]
        weights = rng.standard_normal((*corners.shape[:2], 1)) / np.sqrt(len(corners))
        return self.mean[units] + (weights * corners).sum(axis=0)
