"""Unit and period effects, fitted to rows in any pattern, for very many right-hand sides."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from datarich.core.arrays import Array
from datarich.data.observations import Observations


class TwoWay:
    """With C the (units, periods) incidence and n, m its margins, the period effects d solve

        (diag(m) - C' diag(1 / n) C) d = (sums by period) - C' (means by unit).

    C may hold positive `weights` in place of ones. Each connected part of the panel has the
    effect of its first period at zero. With groups of units, each has periods of its own.
    """

    def __init__(self, rows: Observations, weights: Array | None = None) -> None:
        rows = rows.by_group()
        self.rows = rows
        self.weights = (
            np.ones(len(rows)) if weights is None or not len(rows) else weights / weights.mean()
        )
        self._incidence = self.table(self.weights) if rows.sparse else rows.wide(self.weights, 0)
        self.counts = self._incidence.sum(axis=1)
        self._divisors = np.where(self.counts > 0, self.counts, 1)[:, None]
        shared = sparse.csr_array(self._incidence.T @ (self._incidence / self._divisors))
        self._parts = connected_components(shared, directed=False)[1]
        matrix = np.diag(self._incidence.sum(axis=0)) - shared.toarray()
        first = np.unique(self._parts, return_index=True)[1]
        matrix[first, first] += 1
        self._factor = linalg.cho_factor(matrix, overwrite_a=True)

    def table(self, values: Array) -> sparse.csr_array:
        return sparse.csr_array((values, (self.rows.unit, self.rows.time)), shape=self.rows.shape)

    def reaches(self, others: Observations) -> Array:
        """Whether the rows fix the sum of the two effects in each of the other cells."""
        others = others.by_group()
        unit_parts = np.full(self.rows.shape[0], -1)
        unit_parts[self.rows.unit] = self._parts[self.rows.time]
        return unit_parts[others.unit] == self._parts[others.time]

    def period_effects(self, by_unit: Array, by_period: Array) -> Array:
        """(periods, k), from the sums by unit and by period, which may be sparse."""
        right: Any = by_period - self._incidence.T @ (by_unit / self._divisors)
        return linalg.cho_solve(self._factor, right.toarray() if sparse.issparse(right) else right)

    def unit_effects(self, by_unit: Array, periods: Array) -> Array:
        """(units, k), from the sums by unit and the period effects."""
        return (by_unit - self._incidence @ periods) / self._divisors

    def residuals(self, values: Array) -> Array:
        """The within transform of the rows' (rows, k) values."""
        return values - self.predict(values, self.rows)

    def predict(self, values: Array, others: Observations) -> Array:
        """The fit to the rows' (rows, k) values, in other cells."""
        others = others.by_group()
        values = values * self.weights[:, None]
        by_unit = np.column_stack([self.rows.by_unit(column) for column in values.T])
        by_period = np.column_stack([self.rows.by_time(column) for column in values.T])
        periods = self.period_effects(by_unit, by_period)
        units = self.unit_effects(by_unit, periods)
        return units[others.unit] + periods[others.time]
