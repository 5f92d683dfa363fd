"""Missing covariates that take two values, by logistic regression among the clean units."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.panel_models.regression import logistic

# Of a standardised slope: the usual weak prior. A tighter one pulls an analysis's slopes to zero.
_PRIOR_SD = 2.5


@dataclass(frozen=True)
class BinaryCovariates:
    """`upper` (units, k) is whether each has the greater of its two `values` (2, k), if `clean`."""

    upper: Array
    values: Array
    clean: Array

    @classmethod
    def of(cls, v: Array, clean: Array) -> "BinaryCovariates":
        values = np.array([v[clean].min(axis=0), v[clean].max(axis=0)])
        return cls(v == values[1], values, clean)

    def _chances(self, features: Array, column: int, weights: Array) -> Array:
        return logistic(features.T[None], self.upper[None, :, column], weights[None], _PRIOR_SD)[0]

    def best(self, features: Array) -> tuple[Array, Array]:
        """The other units' means and standard deviations, given the (units, p) features."""
        chances: Array = np.zeros(self.upper.shape)
        for column in range(chances.shape[1]):
            chances[:, column] = self._chances(features, column, self.clean)
        chances = chances[~self.clean]
        step = self.values[1] - self.values[0]
        return self.values[0] + step * chances, step * np.sqrt(chances * (1 - chances))

    def draw(self, features: Array, rng: np.random.Generator) -> Array:
        """The other units' values, each given the features and the covariates before it.

        The clean units get exponential weights, which makes the slopes a draw too (Newton and
        Raftery, 1994).
        """
        upper = self.upper.copy()
        for column in range(upper.shape[1]):
            weights = self.clean * rng.exponential(size=len(upper))
            chances = self._chances(np.hstack([features, upper[:, :column]]), column, weights)
            upper[~self.clean, column] = (rng.random(len(upper)) < chances)[~self.clean]
        return np.where(upper[~self.clean], self.values[1], self.values[0])
