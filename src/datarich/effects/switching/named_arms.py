"""The terms that named arms add to the pooled regression.

Beside the treatment, each arm after the first has a term at each lag: its indicator, less its share
of the treated cells times the treatment. The treatment's slope is then the effect of that mix.
"""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.data.observations import Observations
from datarich.panel_models.autoregression import OTHER, TREATMENT, Terms
from datarich.panel_models.interactive import Regression, Regressors


def indicators(rows: Observations, count: int) -> Array:
    """(arms, rows)."""
    return np.asarray(rows.arms) == np.arange(1, count + 1)[:, None]


def of_arms(fit: Regression) -> Array:
    """The places of all terms that depend on this period's arm."""
    terms = fit.regressors.terms
    return np.flatnonzero((terms.source == OTHER) & (terms.lag == 0))[len(fit.rows.covariates) :]


def with_mix(fit: Regression, target: Array) -> Regressors:
    """The fit's regressors, for the mix of arms in the treated cells of the `target` weights."""
    regressors = fit.regressors
    present = of_arms(fit)
    if not len(present):
        return regressors
    terms = regressors.terms
    change = ratio(target @ regressors.values[:, present], target @ fit.rows.treated, empty=0)
    values = regressors.values.copy()
    for lag, treatment in terms.places(TREATMENT).items():
        places = np.flatnonzero((terms.source == OTHER) & (terms.lag == lag))[-len(present) :]
        values[:, places] -= np.outer(values[:, treatment], change)
    return replace(regressors, values=values)


def with_terms(regressors: Regressors, columns: list[Array]) -> Regressors:
    """With these multiples of this period's treatment, which the lags' bias does not touch."""
    if not columns:
        return regressors
    count = len(columns)
    terms = regressors.terms
    wider = Terms(
        np.r_[terms.source, np.full(count, OTHER)],
        np.r_[terms.lag, np.zeros(count, int)],
        np.r_[terms.modifier, np.full(count, regressors.modifiers.shape[1] + 1)],
    )
    modifiers = np.column_stack([regressors.modifiers, np.zeros(len(regressors.values))])
    values = np.column_stack([regressors.values, *columns])
    return Regressors(wider, values, modifiers, (*regressors.names, ""))
