"""The population's quantiles under a plan, from the mixture of its units' (section 3.9).

A quantile's error has two parts: that of the plan's mean effect, and that of sampling the units.
The second is the error of the share below it, turned into outcomes by the mixture (Woodruff, 1952).
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import critical_value
from datarich.core.sandwich import standard_errors
from datarich.counterfactual.intervals import SharedError


def mixture_quantiles(
    draws: Array, weights: Array, probabilities: Array, error: SharedError, rows: Array
) -> tuple[Array, Array]:
    """From (draws, units) outcomes of the units numbered `rows`: each quantile, and its error from
    sampling. That is NaN if too few units lie beyond it.
    """
    known = ~np.isnan(draws[0]) & (weights > 0)
    if not known.any():
        return np.full(len(probabilities), np.nan), np.full(len(probabilities), np.nan)
    draws = draws[:, known]
    shares = weights[known] / weights[known].sum()

    def quantile(chances: Array) -> Array:
        each = np.broadcast_to(shares, draws.shape)
        return np.quantile(draws, chances.clip(0, 1), weights=each, method="inverted_cdf")

    estimates = quantile(probabilities)
    scores = shares[:, None] * ((draws[0][:, None] <= estimates) - probabilities)
    totals = scores if error.clustering is None else error.clustering.totals(scores, rows[known])
    z = critical_value(0.95)
    binomial = np.sqrt(probabilities * (1 - probabilities) * (shares @ shares))
    margin = z * np.maximum(standard_errors(totals), binomial)
    se = (quantile(probabilities + margin) - quantile(probabilities - margin)) / (2 * z)
    inside = (margin < probabilities) & (probabilities + margin < 1)
    return estimates, np.where(inside, se, np.nan)
