"""Generalised linear models beside unit effects, period effects and factors.

    E[y_it] = m_it = n_it exp(h_it),    h_it = c_i + d_t + g_i' l_t + x_it' b,

for an exposure n. Poisson's equations hold for any outcome with that mean (Wooldridge, 1999). At
their solution they are those of least squares on a working outcome (McCullagh and Nelder, 1989),

    z_it = h_it + (y_it - m_it) / m_it,    with the weights w_it m_it.

So a linear estimator on z is the log-linear one, to first order around h. Under the identity link,
m and h are the same, and z is y.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.linear import independent_columns
from datarich.data.observations import Observations
from datarich.panel_models.effects_and_factors import Absorbed

Link = Literal["identity", "log"]
# Of the least rate above zero. Added to each, it keeps the effect of a unit with no count finite.
_TRACE = 1e-7
_UNUSED = 1e-10  # times the weight, for a cell that is only to be predicted
_LONGEST_STEP = 2  # upward, in a log mean, past which Newton's method overshoots
_TOLERANCE = 1e-6  # of the residuals' weighted squares, for those of the last step
_MOST_STEPS = 30


@dataclass(frozen=True)
class Model:
    """For complete `rows` and their (rows, k) regressors `x`, fitted to those that are `used`."""

    rows: Observations
    x: Array
    used: Array
    link: Link
    telling: Array  # whether each row is used, and its unit's are not all zero

    @classmethod
    def of(cls, rows: Observations, x: Array, used: Array, link: Link = "log") -> "Model":
        exposure = np.ones(len(rows)) if rows.exposure is None else rows.exposure
        rates = rows.outcomes / exposure
        trace = _TRACE * rates[rates > 0].min() * exposure * (link == "log")
        telling = used & (rows.by_unit(used * rows.outcomes) > 0)[rows.unit]
        rows = replace(rows, outcomes=rows.outcomes + trace, exposure=exposure)
        return cls(rows, x, used, link, telling)

    def means(self, index: Array) -> Array:
        return self.rows.exposure * np.exp(index) if self.link == "log" else index

    def working(self, index: Array) -> tuple[Array, Array]:
        """The working outcomes z, and the derivatives of the means."""
        if self.link == "identity":
            return self.rows.outcomes, np.ones(len(index))
        means = self.means(index)
        return index + self.rows.outcomes / means - 1, means

    def _start(self) -> Array:
        """From the totals of units and of periods, matched in turn."""
        rows = self.rows
        if self.link == "identity":
            return np.zeros(len(rows))
        means = self.means(np.zeros(len(rows)))
        for groups in (rows.unit, rows.by_group().time) * 2:
            seen = np.bincount(groups, self._weights * rows.outcomes)
            means *= ratio(seen, np.bincount(groups, self._weights * means))[groups]
        return np.log(means / rows.exposure)

    @property
    def _weights(self) -> Array:
        return self.rows.weighted(self.rows.complete) * np.where(self.used, 1, _UNUSED)

    def step(
        self, index: Array, factors: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array, bool]:
        """Newton's next index and slopes, by weighted least squares, and whether it has settled.

        Any `factors` are the units' g and the periods' l, and each gets slopes on the other.
        """
        z, derivatives = self.working(index)
        z = np.where(self.used, z, index)
        rows = replace(self.rows, weights=self._weights * derivatives, factors=factors)
        absorbed = Absorbed(rows, np.arange(rows.shape[1]))
        sizes = np.abs(self.x).max(axis=0, initial=0)
        within = absorbed.residuals(np.column_stack([ratio(self.x, sizes, empty=0), z]))
        gram = within.T @ within
        free = np.flatnonzero(independent_columns(gram[:-1, :-1], 1e-10 * len(rows)))
        slopes = np.zeros(len(sizes))
        slopes[free] = np.linalg.solve(gram[np.ix_(free, free)], gram[free, -1])
        residuals = within[:, -1] - within[:, :-1] @ slopes
        change = z - residuals / absorbed.scale - index
        size = np.sum((absorbed.scale * change) ** 2)
        settled = self.link == "identity" or size <= _TOLERANCE * residuals @ residuals + 1e-20
        return self.toward(index, index + change), ratio(slopes, sizes, empty=0), settled

    def toward(self, index: Array, goal: Array) -> Array:
        return np.minimum(goal, index + _LONGEST_STEP) if self.link == "log" else goal

    def fit(self) -> tuple[Array, Array]:
        """Each row's index h, and the slopes b, without factors."""
        index = self._start()
        for _ in range(_MOST_STEPS):
            index, slopes, settled = self.step(index)
            if settled:
                break
        return index, slopes
