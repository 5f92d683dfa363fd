"""How far units' slopes of the treatment differ, and each unit's slope shrunk toward the rest.

Least squares gives unit i a slope b_i with variance v_i. If true slopes are N(m_i, tau^2), then

    E[(b_i - m_i)^2 - v_i] = tau^2,    E[slope | b_i] = b_i - B_i (b_i - m_i),

where B_i = v_i / (v_i + tau^2) (Morris, 1983). The mean m_i is linear in the unit's summaries.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from datarich.core.arrays import Array, varies
from datarich.core.linear import whitened

_ROUNDS = 4  # between tau^2 and the weights that depend on it
_UNITS_PER_SUMMARY = 15  # With fewer, the prior's mean would follow the units' noise.


class Spread(NamedTuple):
    """The variance of the true slopes, and its standard error."""

    variance: float
    se: float

    @property
    def sd(self) -> float:
        return max(self.variance, 0) ** 0.5

    @property
    def p_value(self) -> float:
        """That it is zero."""
        return NormalDist().cdf(-self.variance / self.se) if self.se > 0 else np.nan


def spread(deviations: Array, variances: Array, typical: Array) -> Spread:
    """From each b_i - m_i, an unbiased v_i, and a `typical` v_i free of the unit's noise."""
    excess = deviations**2 - variances
    variance = 0.0
    for _ in range(_ROUNDS):
        weights = (typical + max(variance, 0)) ** -2
        weights /= weights.sum()
        variance = weights @ excess
    return Spread(variance, float(np.linalg.norm(weights * (excess - variance))))


class Prior(NamedTuple):
    """Each unit's m_i and the variance of its error, and tau^2.

    The mean of the m_i is that of the b_i with these `weights`, which average one.
    """

    mean: Array
    error: Array
    variance: float
    weights: Array


def fit_prior(slopes: Array, variances: Array, typical: Array, summaries: Array) -> Prior:
    """The means are fitted with the weights 1 / (v_i + tau^2), so a noisy slope counts for little.

    tau^2 is raised by its standard error, since too small a one costs more coverage than too
    large a one gains.
    """
    varying = summaries[:, varies(summaries)]
    features = whitened(varying / varying.std(axis=0))
    features = features[:, : len(slopes) // _UNITS_PER_SUMMARY]
    features = np.column_stack([np.ones(len(slopes)), features])
    variance = 0.0
    for _ in range(_ROUNDS):
        weighted = features / (typical + variance)[:, None]
        solver = np.linalg.solve(weighted.T @ features, weighted.T)
        mean = features @ (solver @ slopes)
        unexplained = spread(slopes - mean, variances, typical)
        variance = max(unexplained.variance, 0) + unexplained.se
    shares = solver * (slopes - mean)
    error = np.vecdot(features @ (shares @ shares.T), features)
    return Prior(mean, error, variance, features.sum(axis=0) @ solver)


def spread_between_halves(scores: Array, information: Array) -> Spread:
    """From each unit's (2, units) scores for the slope in two halves of its periods.

    A score is its `information` times the unit's deviation, plus noise that the halves do not
    share.
    """
    weights = information.prod(axis=0)
    if not weights.any():  # No unit's treatment varies in both halves.
        return Spread(np.nan, np.nan)
    centred = scores - information * (scores.sum(axis=1) / information.sum(axis=1))[:, None]
    products = centred.prod(axis=0)
    variance = products.sum() / weights.sum()
    return Spread(variance, float(np.linalg.norm(products - weights * variance) / weights.sum()))
