"""The model for counts: E[y_it] = c_i n_it exp(x_it' beta), whatever their variance or correlation.

Given a unit's total, its effect drops out of the Poisson likelihood (Hausman, Hall and Griliches,
1984), whose equations hold for any outcome with that mean (Wooldridge, 1999):

    sum_t w_it x_it (y_it - m_it) = 0,    m_it = c_i n_it exp(x_it' beta),

where n is an exposure, w are weights, and c_i makes the unit's weighted totals of m and y equal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio
from datarich.panel_models.absorption import summing
from datarich.panel_models.equations import Solved, solve

# The log of a unit's variance rises with that of its mean by 1 for counts, and by 0 for outcomes
# that are merely rounded.
_LEAST_POWER = 0.5


def looks_like_counts(outcomes: Array) -> bool:
    """Whole numbers from zero up, which vary more in the units where they are larger."""
    values = np.ma.masked_invalid(outcomes)
    if (values < 0).any() or (values != values.round()).any():
        return False
    means = values.mean(axis=1).filled(0)
    variances = values.var(axis=1).filled(0)
    logs = np.log([means[variances > 0], variances[variances > 0]])
    if logs.shape[1] < 3 or not np.ptp(logs[0]):
        return False
    power, covariance = np.polyfit(logs[0], logs[1], 1, cov=True)
    return bool(power[0] - 2 * np.sqrt(covariance[0, 0]) > _LEAST_POWER)


@dataclass(frozen=True)
class Poisson:
    """For rows in any pattern. The (rows, k) regressors `x` hold any period effects.

    `unit` numbers each row's among so many `units`. Without `unit_effects`, every c_i is 1.
    """

    y: Array
    x: sparse.csr_array
    unit: Array
    units: int
    exposure: Array | float = 1.0
    weights: Array | float = 1.0
    unit_effects: bool = True

    @cached_property
    def _sums(self) -> sparse.csr_array:
        return summing(self.unit, self.units, self.weights)

    def relative(self, beta: Array) -> Array:
        """n exp(x' beta)."""
        return self.exposure * np.exp(self.x @ beta)

    def means(self, beta: Array) -> Array:
        relative = self.relative(beta)
        if not self.unit_effects:
            return relative
        return relative * ratio(self._sums @ self.y, self._sums @ relative, empty=0)[self.unit]

    def scores(self, beta: Array) -> Array:
        """(units, k)."""
        return (self._sums * (self.y - self.means(beta)) @ self.x).toarray()

    def information(self, beta: Array) -> Array:
        means = self.means(beta)
        gram = (self.x.T * (self.weights * means) @ self.x).toarray()
        if not self.unit_effects:
            return gram
        by_unit = (self._sums * means @ self.x).toarray()
        return gram - by_unit.T * ratio(1, self._sums @ means, empty=0) @ by_unit

    def fit(self, free: Array) -> Solved:
        return solve(
            self.scores,
            free,
            information=self.information,
            failure="the regressors predict some counts of zero perfectly, so the coefficients "
            "have no finite value; use fewer covariates, or a linear model",
        )
