"""The coefficients of given terms, with each unit's own parameters conditioned out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.linear import independent_columns
from datarich.counterfactual.simultaneous.exchange import Drift, Exchange
from datarich.counterfactual.simultaneous.score_matching import Matching, weights
from datarich.counterfactual.simultaneous.terms import Term
from datarich.counterfactual.simultaneous.variables import Variables

MAX_TERMS = 8000
_PRIOR_PRECISION = 0.1  # on discrete outcomes' terms in standard units, against perfect separation


def _blocks(n: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n, size)]


@dataclass(frozen=True)
class Coefficients:
    """A minimiser, with zeros for the terms that are not `free`, and its sandwich's two parts.

    The gradient in an absent term y_t x_u is the sum over units of residuals_t x_u; if x_u is an
    outcome, add that of residuals_u y_t, and cross[t, u].
    """

    terms: list[Term]
    theta: Array
    free: Array
    hessian: Array
    meat: Array
    residuals: Array
    cross: Array

    def restricted(self, kept: Array) -> tuple[Array, Array]:
        """The coefficients and their covariance with only some terms, by one Newton step."""
        kept = np.flatnonzero(kept & self.free)
        theta, covariance = np.zeros_like(self.theta), np.zeros_like(self.meat)
        bread = np.linalg.inv(self.hessian[np.ix_(kept, kept)])
        theta[kept] = bread @ (self.hessian[kept] @ self.theta)
        covariance[np.ix_(kept, kept)] = bread @ self.meat[np.ix_(kept, kept)] @ bread
        return theta, covariance


def fit_terms(
    variables: Variables,
    basis: Array,
    terms: list[Term],
    drift: Drift,
    precision: Array | float = 0.0,
    centre: Array | float = 0.0,
) -> Coefficients:
    """Minimise the sum of the two losses, with a Gaussian prior on the terms that have a precision.

    A term that repeats those before it is left at zero.
    """
    m, n, p = len(terms), variables.n, variables.p_y
    if m > MAX_TERMS:
        raise EstimationError(
            f"the model has {m:,} terms, above the limit of {MAX_TERMS:,}; state narrower patterns"
        )
    weight, slope = weights(variables)
    matchings = {
        block.start: Matching(
            variables.values[:, block], weight[:, block], slope[:, block], basis, terms
        )
        for block in (_blocks(n, 1024) if weight.any() else [])
    }
    exchanges = {
        block.start: Exchange(variables, block, basis, terms, drift)
        for block in (_blocks(n, 16 * 1024) if variables.kinds.any() else [])
    }
    quadratic, linear = np.zeros((m, m)), np.zeros(m)
    # The first terms are the intercepts. Their part along the basis belongs to the units.
    quadratic[:p, :p] = n * basis @ np.linalg.pinv(basis)
    for matching in matchings.values():
        hessian, gradient = matching.equations()
        quadratic, linear = quadratic + hessian, linear + gradient

    continuous: Any = np.isin(terms, np.flatnonzero(variables.kinds == 0)).any(axis=1)
    theta, prior = np.zeros(m), _PRIOR_PRECISION * ~continuous + precision
    for iteration in range(50):
        hessian, gradient = quadratic.copy(), linear + quadratic @ theta + prior * (theta - centre)
        for exchange in exchanges.values():
            curvature, pull = exchange.derivatives(theta)
            hessian, gradient = hessian + curvature, gradient + pull
        if iteration == 0:
            free = independent_columns(hessian, least=1e-12 * n)
        hessian += np.diag(prior)
        step = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        theta[free] -= step / max(np.abs(step[~continuous[free]]).max(initial=0), 1)
        if not exchanges or step @ gradient[free] < 1e-2:
            break
    else:
        raise EstimationError("the discrete outcomes are too nearly determined to be fitted")

    losses: list[tuple[int, Matching | Exchange]] = [*matchings.items(), *exchanges.items()]
    meat, residuals, cross = np.diag(prior), np.zeros((p, n)), np.zeros((p, p))
    for block in _blocks(n, 16 * 1024):
        scores = np.zeros((m, len(range(n)[block])))
        for start, loss in losses:
            if block.start <= start < block.stop:
                part, left, sums = loss.scores(theta)
                scores[:, start - block.start :][:, : part.shape[1]] += part
                residuals[:, start : start + part.shape[1]] += left
                cross += sums
        meat += scores @ scores.T
    # Fitted residuals are smaller than errors by the terms that each outcome has.
    meat *= n / max(n - 1.5 * free.sum() / p, 1)
    return Coefficients(terms, theta, free, hessian, meat, residuals, cross)
