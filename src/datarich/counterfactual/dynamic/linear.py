"""The linear models: least squares within units, less the bias that lagged outcomes bring.

A lagged outcome holds earlier errors, and so does a residual once the unit's own terms are taken
out (Nickell, 1981). With P the projection on those terms, H the errors' impulse responses and s_u^2
their variances, the product of lag l with the residuals has the mean

    - sum_t sum_u P_tu H_(t - l, u) s_u^2,

which is subtracted from the normal equations (Breitung, Kripfganz and Hayakawa, 2022).
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.equations import Solved, solve
from datarich.panel_models.fixed_effects import orthonormal
from datarich.panel_models.lags import impulse_responses

_LONGEST_STEP = (
    0.1  # The equations have a false root beyond the true one, which must not be reached.
)


@dataclass(frozen=True)
class Within:
    """The standardised outcomes `y`, and an orthonormal basis `own` of each unit's own terms."""

    design: Design
    y: Array
    size: float
    own: Array

    @classmethod
    def of(cls, design: Design) -> "Within":
        used = design.y[design.used]
        size = used.std() or 1.0
        y = np.where(design.used, design.y - used.mean() * design.spec.unit_effects, 0) / size
        return cls(design, y, size, orthonormal(design.z))

    def demeaned(self, cells: Array) -> Array:
        return cells - np.einsum("itr,ir->it", self.own, np.einsum("itr,it->ir", self.own, cells))

    @property
    def lag_scale(self) -> Array:
        """Takes the lagged outcomes' coefficients to natural units."""
        return self.size / self.design.scale[self.design.lag_rows, None]

    def impulses(self, beta: Array) -> Array:
        return impulse_responses(beta[self.design.index[self.design.lag_rows]] * self.lag_scale)

    def least_squares(self, gram: Array, free: Array) -> Array:
        products = self.design.collect(self.design.x * self.demeaned(self.y)).sum(axis=0)
        beta = np.zeros(self.design.size)
        beta[free] = np.linalg.solve(gram[np.ix_(free, free)], products[free])
        return beta

    def natural(self, found: Solved) -> Solved:
        return Solved(found.beta * self.size, found.free, found.influence * self.size)


def _variance_weights(within: Within) -> tuple[Array, Array]:
    """Of a cell's squared residual and of its unit's sum of squares, in the cell's error variance.

    The mixture is unbiased; with unit effects alone that holds however the variances differ.
    """
    used = within.design.used
    count = used.sum(axis=1, keepdims=True)
    leverage = (within.own**2).sum(axis=2)
    rank = leverage.sum(axis=1, keepdims=True).round()
    direct = np.where(count > 2 * rank, count / (count - 2 * rank).clip(min=1), 0)
    return direct, used * (1 - direct * (1 - leverage)) / (count - rank).clip(min=1)


def fit_linear(design: Design, free: Array) -> Solved:
    within = Within.of(design)
    biased = bool(design.lag_rows) and design.spec.unit_effects
    direct, pooled = _variance_weights(within)

    def scores(beta: Array) -> Array:
        residuals = within.demeaned(within.y - design.predict(beta))
        cells = design.x * residuals
        if biased:
            variances = direct * residuals**2 + pooled * (residuals**2).sum(axis=1, keepdims=True)
            impulses = within.impulses(beta)
            for column in np.moveaxis(within.own, -1, 0):
                held = (column * variances) @ impulses.T
                for lag, row in enumerate(design.lag_rows, 1):
                    scale = within.lag_scale[lag - 1]
                    cells[row, :, lag:] += scale * column[:, lag:] * held[:, :-lag]
        return design.collect(cells)

    gram = design.gram(1.0 * design.used)
    found = solve(
        scores,
        lambda *_: gram,
        within.least_squares(gram, free),
        free,
        np.isin(range(design.size), design.index[design.lag_rows]) & biased,
        longest=_LONGEST_STEP if biased else np.inf,
        failure="the lags cannot be told from the unit effects: either treatment reacts to "
        "outcomes (allow for feedback), or outcomes are too persistent for so few periods "
        "(take differences, or use time effects alone)",
    )
    return within.natural(found)
