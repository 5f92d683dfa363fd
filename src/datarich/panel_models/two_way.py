"""Unit and period effects, fitted to rows in any pattern, for very many right-hand sides."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from datarich.core.arrays import Array
from datarich.data.observations import Observations
from datarich.panel_models.absorption import summing

_RIDGE = 1e-11  # on the terms after the groups' own, which those and the unit effects partly cover
_REACHED = 1e-4


def period_terms(rows: Observations) -> sparse.csr_array:
    """(rows, terms): an indicator for each period of each group, each trait in each period, and
    an indicator for each period of each group that is crossed with the first.
    """
    cells = rows.by_group()
    blocks = [summing(cells.time, cells.shape[1])]
    if rows.traits is not None:
        blocks += [summing(rows.time, rows.shape[1], trait[rows.unit]) for trait in rows.traits.T]
    for groups in rows.crossed:
        others = replace(rows, groups=groups).by_group()
        blocks.append(summing(others.time, others.shape[1]))
    return sparse.vstack(blocks).T.tocsr()


class TwoWay:
    """With B the `period_terms`, W the weights, C the (units, terms) sums of W B, and n the units'
    total weights, the coefficients d of those terms solve

        (B' W B - C' diag(1 / n) C) d = B' W y - C' (means by unit).

    Each connected part of the panel has the effect of its first period at zero.
    """

    def __init__(self, rows: Observations, weights: Array | None = None) -> None:
        self.rows = rows
        self.weights = np.ones(len(rows))
        if weights is not None and len(rows):
            self.weights = weights / weights.mean()
        self.terms = period_terms(rows)
        self.counts = rows.by_unit(self.weights)
        self._divisors = np.where(self.counts > 0, self.counts, 1)[:, None]
        incidence = self.table(self.weights)
        self._incidence = incidence if rows.sparse else incidence.toarray()
        shared = sparse.csr_array(self._incidence.T @ (self._incidence / self._divisors))
        periods = rows.by_group().shape[1]
        self._parts = connected_components(shared[:periods, :periods], directed=False)[1]
        matrix = (self.terms.T * self.weights @ self.terms - shared).toarray()
        first = np.unique(self._parts, return_index=True)[1]
        matrix[first, first] += 1
        slopes = np.arange(periods, len(matrix))
        matrix[slopes, slopes] += _RIDGE * max(len(rows), 1)
        self._factor = linalg.cho_factor(matrix, overwrite_a=True)

    def table(self, values: Array) -> sparse.csr_array:
        """(units, terms) sums."""
        return summing(self.rows.unit, self.rows.shape[0], values) @ self.terms

    def reaches(self, others: Observations) -> Array:
        """Whether the rows fix the fitted value in each of the other cells."""
        unit_parts = np.full(self.rows.shape[0], -1)
        unit_parts[self.rows.unit] = self._parts[self.rows.by_group().time]
        linked = unit_parts[others.unit] == self._parts[others.by_group().time]
        if self.rows.traits is None and not self.rows.crossed:
            return linked
        probe = np.sin(np.arange(self.terms.shape[1]) ** 2)[:, None]
        misses = self.predict(self.terms @ probe, others) - period_terms(others) @ probe
        return linked & (np.abs(misses[:, 0]) < _REACHED)

    def period_effects(self, by_unit: Array, by_term: Array) -> Array:
        """(terms, k), from the sums by unit and by term, which may be sparse."""
        right: Any = by_term - self._incidence.T @ (by_unit / self._divisors)
        return linalg.cho_solve(self._factor, right.toarray() if sparse.issparse(right) else right)

    def unit_effects(self, by_unit: Array, periods: Array) -> Array:
        """(units, k), from the sums by unit and the period effects."""
        return (by_unit - self._incidence @ periods) / self._divisors

    def fit(self, values: Array) -> tuple[Array, Array]:
        """The unit effects and the terms' coefficients, for the rows' (rows, k) values."""
        values = values * self.weights[:, None]
        by_unit = summing(self.rows.unit, self.rows.shape[0]) @ values
        periods = self.period_effects(by_unit, self.terms.T @ values)
        return self.unit_effects(by_unit, periods), periods

    def residuals(self, values: Array) -> Array:
        """The within transform."""
        units, periods = self.fit(values)
        return values - units[self.rows.unit] - self.terms @ periods

    def predict(self, values: Array, others: Observations) -> Array:
        """The fit, in other cells."""
        units, periods = self.fit(values)
        return units[others.unit] + period_terms(others) @ periods
