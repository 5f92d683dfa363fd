"""One variable's least squares within units, on which the linear estimators build."""

import itertools
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.counterfactual.dynamic.design import Design
from datarich.panel_models.autoregression import OTHER
from datarich.panel_models.equations import Solved
from datarich.panel_models.fixed_effects import unit_solver

_ROUNDS = 2  # between the units' variances and the periods'; a balanced panel needs one
_UNSEEN = 0.02  # A pattern of variances that moves the residuals by less would be mostly noise.


class Within:
    """`y` is the variable over its spread, `size`, and `noise` is about its errors' variance.

    A coefficient that is not `free` is zero.
    """

    def __init__(self, design: Design, free: Array) -> None:
        self.design = design
        self.free = free
        used = design.y[design.used]
        self.size = used.std() or 1.0
        centre = used.mean() * design.spec.unit_effects
        self.y = np.where(design.used, design.y - centre, 0) / self.size
        self.gram = design.plain_gram
        self.inverse = np.zeros_like(self.gram)
        self.inverse[np.ix_(free, free)] = np.linalg.inv(self.gram[np.ix_(free, free)])
        self.least_squares = self.inverse @ design.collect(design.x * self.demeaned(self.y)).sum(0)
        # The floor is for a variable that is fitted exactly.
        self._least = (self.residuals(self.least_squares) ** 2).sum() + 1e-12 * len(used)
        self.noise = self._least * self.size**2 / (len(used) - (design.own_span**2).sum())
        self.scale = np.sqrt(self._least / np.where(free, np.diag(self.gram), 1))
        terms = design.terms
        self.responding = np.flatnonzero((terms.source != OTHER) & (terms.lag >= 0))

    def demeaned(self, cells: Array) -> Array:
        span = self.design.own_span
        return cells - np.einsum("itr,ir->it", span, np.einsum("itr,it->ir", span, cells))

    def residuals(self, beta: Array) -> Array:
        return self.demeaned(self.y - self.design.predict(beta))

    def squares(self, beta: Array) -> float:
        """The residuals' sum of squares."""
        change = beta - self.least_squares
        return self._least + change @ self.gram @ change

    def variances(self, residuals: Array) -> Array:
        """Each cell's error variance v, without bias: E[r_t^2] = sum_s (I - P)_ts^2 v_s.

        Beside a unit effect alone, that can be solved in each unit however the variances differ.
        """
        used = self.design.used
        if self.design.z.shape[2] > 1:
            return self._unit_times_period(residuals**2)
        count = used.sum(axis=1, keepdims=True)
        direct = np.where(count > 2, count / (count - 2).clip(min=1), 0)
        pooled = used * (1 - direct * (1 - 1 / count.clip(min=1))) / (count - 1).clip(min=1)
        return direct * residuals**2 + pooled * (residuals**2).sum(axis=1, keepdims=True)

    def _unit_times_period(self, squares: Array) -> Array:
        """With more terms a unit has too few residuals for that, so the periods share a pattern."""
        used = self.design.used
        columns = np.moveaxis(self.design.own_span, -1, 0)
        leverage = (columns**2).sum(axis=0)
        by_period = np.ones(used.shape[1])
        for _ in range(_ROUNDS):
            shares = (used * (1 - leverage)) @ by_period
            by_unit = squares.sum(axis=1) / shares.clip(min=1e-6)
            matrix = np.diag(by_unit @ (used * (1 - 2 * leverage)))
            for one, other in itertools.product(columns, repeat=2):
                matrix += (one * other).T * by_unit @ (one * other)
            shortfall = squares.sum(axis=0) - matrix @ by_period
            by_period = (by_period + np.linalg.lstsq(matrix, shortfall, _UNSEEN)[0]).clip(min=1e-3)
        return used * np.outer(by_unit, by_period)

    @cached_property
    def slope_weights(self) -> Array:
        """(units, periods) weights that give a unit's slope of the treatment, where it has one."""
        solver = unit_solver(self.design.z, 1.0 * self.design.used)[:, 1]
        return solver * (np.vecdot(solver, self.design.z[..., 1]) > 1 - 1e-6)[:, None]

    def typical_slope(self, beta: Array) -> float:
        """The units' own slopes of the treatment, averaged by their precision."""
        if not self.design.own:
            return 0.0
        weights = self.slope_weights
        variances = np.vecdot(weights, weights)
        precision = 1 / np.where(variances > 0, variances, np.inf)
        slopes = np.vecdot(weights, self.y - self.design.predict(beta))
        return float(ratio(precision @ slopes, precision.sum(), empty=0))

    def direct(self, beta: Array, own_slope: float, lags: int) -> Array:
        """The (lag, variable, period) slopes on the treatment and the outcome, in natural units."""
        design = self.design
        rows = self.responding
        slopes = beta[design.index[rows]]
        slopes[:1] += own_slope
        direct = np.zeros((lags + 1, 2, slopes.shape[1]))
        natural = slopes * self.size / design.scale[rows, None]
        direct[design.terms.lag[rows], design.terms.source[rows]] = natural
        return direct

    def natural(self, beta: Array, influence: Array) -> Solved:
        return Solved(beta * self.size, self.free, influence * self.size)
