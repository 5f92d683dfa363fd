"""What one period's treatment does to later outcomes, with later treatments held fixed.

With slopes b_l on the treatment's lags and c_l on the outcome's, the effect after h periods and
that of sustained treatment are

    r_h = b_h + sum_l c_l r_(h - l),    sum_h r_h = sum_l b_l / (1 - sum_l c_l).

Noise that is merely correlated over time gives c_l = rho_l and b_l = -rho_l b_0, and so r_h = 0.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.words import counted
from datarich.panel_models.autoregression import OUTCOME, TREATMENT, Terms

# Standard errors by which the persistence must be under 1, for its ratio to be nearly normal.
_BELOW_ONE = 4


@dataclass(frozen=True)
class DistributedLag:
    """An outcome's `slopes`, the independent (rows, terms) shares of their error, and the number of
    `periods` that the typical unit has.
    """

    terms: Terms
    slopes: Array
    influence: Array
    periods: float

    def by_lag(self, horizon: int) -> tuple[Array, Array]:
        """r_0 to r_horizon, and their (horizon + 1, terms) derivatives by the slopes."""
        direct = self.terms.places(TREATMENT)
        carried = self.terms.places(OUTCOME)
        effects = np.zeros(horizon + 1)
        gradients = np.zeros((horizon + 1, len(self.slopes)))
        for h in range(horizon + 1):
            if h in direct:
                effects[h] = self.slopes[direct[h]]
                gradients[h, direct[h]] = 1
            for lag, j in carried.items():
                if lag <= h:
                    effects[h] += self.slopes[j] * effects[h - lag]
                    gradients[h] += self.slopes[j] * gradients[h - lag]
                    gradients[h, j] += effects[h - lag]
        return effects, gradients

    def sustained(self) -> tuple[float, Array, str]:
        """The effect, its derivatives by the slopes, and the reason if it should have no number."""
        direct = list(self.terms.places(TREATMENT).values())
        carried = list(self.terms.places(OUTCOME).values())
        persistence = self.slopes[carried].sum()
        se = np.linalg.norm(self.influence[:, carried].sum(axis=1))
        gradient = np.zeros(len(self.slopes))
        # The outcome's memory, 1 / (1 - persistence), must also fit twice into a unit's periods.
        if carried and 1 - persistence - _BELOW_ONE * se < 2 / self.periods:
            reason = (
                f"{counted(round(self.periods), 'period')} a unit cannot show that the effect "
                f"settles, where the outcome's persistence is {persistence:.2f} (se {se:.2g})"
            )
            return np.nan, gradient, reason
        effect = self.slopes[direct].sum() / (1 - persistence)
        gradient[direct] = 1 / (1 - persistence)
        gradient[carried] = effect / (1 - persistence)
        return effect, gradient, ""
