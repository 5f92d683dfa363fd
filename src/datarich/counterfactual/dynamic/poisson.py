"""The model for counts: E[y_it] = c_i exp(x_it' beta), whatever their variance or correlation.

Given a unit's total, its effect drops out of the Poisson likelihood (Hausman, Hall and Griliches,
1984), whose equations hold for any outcome with that mean (Wooldridge, 1999):

    sum_t x_it (y_it - m_it) = 0,    m_it = (sum_s y_is) exp(x_it' beta) / sum_s exp(x_is' beta).
"""

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.equations import Solved, solve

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


def exposures(design: Design, beta: Array) -> Array:
    """The exposure times exp(x' beta), in the cells that are used."""
    return np.where(design.used, design.exposure, 0) * np.exp(design.predict(beta))


def means(design: Design, beta: Array) -> Array:
    relative = exposures(design, beta)
    if not design.spec.unit_effects:
        return relative
    totals = np.vecdot(design.y, design.used)
    return relative * ratio(totals, relative.sum(axis=1), empty=0)[:, None]


def poisson_scores(design: Design, beta: Array) -> Array:
    return design.collect(design.x * (design.y - means(design, beta)))


def fit_poisson(design: Design, free: Array) -> Solved:
    return solve(
        lambda beta: poisson_scores(design, beta),
        free,
        information=lambda beta: design.gram(means(design, beta)),
        failure="the regressors predict some counts of zero perfectly, so the coefficients have no "
        "finite value; use fewer covariates or the linear link",
    )
