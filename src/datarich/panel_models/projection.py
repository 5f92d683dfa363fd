"""Taking a factor model's structure out of other variables, to estimate slopes beside it.

Arrays are (variables, units), in units of each variable's noise and zero where it is unobserved.
"""

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.panel_models.factors import FactorModel

_RIDGE = 1e-3  # for a unit whose cells say nothing about a factor


class Projection:
    """Uses the model's first `layers` layers, which must not overlap."""

    def __init__(self, model: FactorModel, layers: int) -> None:
        used = slice(len(model.mask) // model.layers * layers)
        self.mask = model.mask[used]
        rank = model.rank
        self.noise_sd = (model.scale * np.sqrt(model.noise))[used]
        self.loadings = (model.loadings / np.sqrt(model.noise)[:, None])[used]
        centred = model.values - model.intercepts[:, None] * model.mask
        self.values = (centred / np.sqrt(model.noise)[:, None])[used]  # those that were fitted
        precision = (self.mask.T @ pairs_of(self.loadings)).reshape(self.mask.shape[1], rank, rank)
        self.inverse = np.linalg.inv(precision + _RIDGE * np.eye(rank))

    def standardise(self, values: Array) -> Array:
        """From (measurements, units) values, centred within each variable."""
        values = np.tile(values, (len(self.mask) // len(values), 1)) * self.mask
        means = values.sum(axis=1) / self.mask.sum(axis=1).clip(min=1)
        return (values - means[:, None]) * self.mask / self.noise_sd[:, None]

    def factors(self, values: Array) -> Array:
        """Each unit's least squares coefficients on the loadings."""
        return (self.inverse @ (values.T @ self.loadings)[..., None])[..., 0]

    def less_loadings(self, values: Array) -> Array:
        return values - self.mask * (self.loadings @ self.factors(values).T)

    def less_factors(self, values: Array, factors: Array) -> Array:
        """Each variable's residuals on the (units, rank) factors and a constant."""
        design = np.column_stack([factors, np.ones(len(factors))])
        size = design.shape[1]
        gram = (self.mask @ pairs_of(design)).reshape(-1, size, size) + 1e-6 * np.eye(size)
        fitted = np.linalg.solve(gram, (values @ design)[..., None])[..., 0]
        return values - self.mask * (fitted @ design.T)
