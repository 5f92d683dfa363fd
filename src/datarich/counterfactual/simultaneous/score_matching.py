"""Score matching for continuous outcomes, along the directions that leave D'y as it is.

Given D'y, a unit's own parameters drop out of eq. 3.4. With weights W that vanish on the bounds
and G = W - WD(D'WD)^-1 D'W, the loss is s'Gs / 2 + div(Gs), for the gradient s of the log
density. It is quadratic in the coefficients.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous.terms import Derivatives, Term
from datarich.counterfactual.simultaneous.variables import Variables
from datarich.panel_models.absorption import summing


def weights(variables: Variables) -> tuple[Array, Array]:
    """The (p_y, units) weights and their derivatives, which are zero for discrete outcomes.

    Their mean is about an outcome's variance within units, as a likelihood would weigh it.
    """
    y = variables.values[: variables.p_y]
    value = np.zeros_like(y)
    slope = np.zeros_like(y)
    continuous = np.flatnonzero(variables.kinds == 0)
    within = max(y[continuous].var(axis=0).mean(), 1e-3) if len(continuous) else 0
    for t in continuous:
        lower = variables.ranges[t].lower
        upper = variables.ranges[t].upper
        above = y[t] - lower if np.isfinite(lower) else np.ones_like(y[t])
        below = upper - y[t] if np.isfinite(upper) else np.ones_like(y[t])
        size = np.mean(above * below) / within
        value[t] = above * below / size + 1e-12
        slope[t] = (np.isfinite(lower) * below - np.isfinite(upper) * above) / size
    return value, slope


class Matching:
    """The loss of a block of units. G is diag(weight) less the outer products of `_low`."""

    def __init__(
        self, values: Array, weight: Array, slope: Array, basis: Array, terms: list[Term]
    ) -> None:
        continuous = np.flatnonzero(weight[:, 0])
        self.values = values
        self.weight = weight
        self.count = len(terms)
        self.first = first = Derivatives(terms, continuous)
        self._to_terms = summing(first.term, len(terms))
        # Second derivatives: a term, two of its outcomes, and its remaining factor.
        sides = (first.left, first.right), (first.right, first.left)
        second = np.hstack([[first.term, first.outcome, *side] for side in sides])
        self._second = second[:, np.isin(second[2], continuous)]

        columns: list[Array] = []  # the basis, made orthonormal under each unit's weights
        for vector in basis.T[basis[continuous].any(axis=0)]:
            column = np.tile(vector[:, None], weight.shape[1])
            for earlier in columns:
                column -= earlier * (weight * earlier * column).sum(axis=0)
            columns.append(column / np.sqrt((weight * column**2).sum(axis=0)))
        self._low = [weight * column for column in columns]
        own = slope * (1 - sum(weight * column**2 for column in columns))
        self._divergence = own - sum(
            low * (column * own).sum(axis=0) for low, column in zip(self._low, columns, strict=True)
        )

    def _curvature(self) -> Array:
        """The (terms, units) traces of G times each term's matrix of second derivatives."""
        term, t, u, other = self._second
        entries = (t == u)[:, None] * self.weight[t]
        for low in self._low:
            entries -= low[t] * low[u]
        return summing(term, self.count) @ (entries * self.values[other])

    def equations(self) -> tuple[Array, Array]:
        """The loss's Hessian, and its gradient at zero."""
        first = self.first
        entries = self.first.at(self.values)
        hessian = np.zeros((self.count, self.count))
        for t in np.unique(first.outcome):
            own = first.outcome == t
            block = entries[own] * self.weight[t] @ entries[own].T
            np.add.at(hessian, np.ix_(first.term[own], first.term[own]), block)
        for low in self._low:
            shared = self._to_terms @ (entries * low[first.outcome])
            hessian -= shared @ shared.T
        linear = self._to_terms @ np.vecdot(entries, self._divergence[first.outcome])
        return hessian, linear + self._curvature().sum(axis=1)

    def scores(self, theta: Array) -> tuple[Array, Array, Array]:
        """Each unit's gradient, (terms, units), and the residuals and sums of `Coefficients`."""
        entries = self.first.at(self.values)
        gradient = self.first.gradient(theta, entries, len(self.weight))
        residuals = self.weight * gradient + self._divergence
        cross = np.diag(self.weight.sum(axis=1))
        for low in self._low:
            residuals -= low * (low * gradient).sum(axis=0)
            cross -= low @ low.T
        entries *= residuals[self.first.outcome]
        return self._to_terms @ entries + self._curvature(), residuals, 2 * cross


def unit_effects(
    variables: Variables, terms: list[Term], theta: Array, vector: Array, summaries: Array
) -> Array:
    """The best linear predictor of each unit's coefficient of `vector`, by plain score matching.

    It depends on the outcomes only through their inner product with `vector`.
    """
    weight, slope = weights(variables)
    first = Derivatives(terms, np.flatnonzero(vector))
    gradient = first.gradient(theta, first.at(variables.values), variables.p_y)
    features = np.column_stack([vector @ variables.values[: variables.p_y], summaries])
    size = vector**2 @ weight
    right = vector @ (weight * gradient + slope) @ features
    right[0] += size.sum()
    return features @ np.linalg.lstsq(features.T * size @ features, -right)[0]
