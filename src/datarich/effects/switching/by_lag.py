"""What one period's treatment does to later outcomes, with later treatments held fixed.

With slopes b_l on the treatment's lags and c_l on the outcome's, the effect after h periods and
that of sustained treatment are

    r_h = b_h + sum_l c_l r_(h - l),    sum_h r_h = sum_l b_l / (1 - sum_l c_l).

Noise that is merely correlated over time gives c_l = rho_l and b_l = -rho_l b_0, and so r_h = 0.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.panel_models.autoregression import OUTCOME, TREATMENT
from datarich.panel_models.interactive import Regression

# Standard errors by which the persistence must be under 1, for its ratio to be nearly normal.
_BELOW_ONE = 4


def _places(fit: Regression, source: int) -> dict[int, int]:
    """The number of the plain term at each lag of the variable."""
    terms = fit.regressors.terms
    return {
        int(terms.lag[j]): int(j) for j in np.flatnonzero(terms.plain & (terms.source == source))
    }


def effects_by_lag(fit: Regression, horizon: int) -> tuple[Array, Array]:
    """r_0 to r_horizon, and their (horizon + 1, terms) derivatives by the slopes."""
    slopes = fit.slopes[OUTCOME]
    direct = _places(fit, TREATMENT)
    effects = np.zeros(horizon + 1)
    gradients = np.zeros((horizon + 1, len(slopes)))
    for h in range(horizon + 1):
        if h in direct:
            effects[h] = slopes[direct[h]]
            gradients[h, direct[h]] = 1
        for lag, j in _places(fit, OUTCOME).items():
            if lag <= h:
                effects[h] += slopes[j] * effects[h - lag]
                gradients[h] += slopes[j] * gradients[h - lag]
                gradients[h, j] += effects[h - lag]
    return effects, gradients


def sustained_effect(fit: Regression) -> tuple[float, Array, str]:
    """The effect, its derivatives by the slopes, and the reason if it should have no number."""
    slopes = fit.slopes[OUTCOME]
    direct = list(_places(fit, TREATMENT).values())
    carried = list(_places(fit, OUTCOME).values())
    persistence = slopes[carried].sum()
    se = np.linalg.norm(fit.influence[:, carried].sum(axis=1))
    periods = np.median(np.bincount(fit.rows.unit)[fit.rows.unit])
    gradient = np.zeros(len(slopes))
    # The outcome's memory, 1 / (1 - persistence), must also fit twice into a unit's periods.
    if carried and 1 - persistence - _BELOW_ONE * se < 2 / periods:
        reason = (
            f"the outcome's persistence, {persistence:.2f} (se {se:.2g}), is too near 1 to tell "
            f"from {periods:.0f} periods a unit"
        )
        return np.nan, gradient, reason
    effect = slopes[direct].sum() / (1 - persistence)
    gradient[direct] = 1 / (1 - persistence)
    gradient[carried] = effect / (1 - persistence)
    return effect, gradient, ""
