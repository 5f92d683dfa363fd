"""The coefficients of given terms, with each unit's own parameters conditioned out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.linear import independent_columns
from datarich.core.newton import Local, newton
from datarich.core.sandwich import sandwich
from datarich.counterfactual.simultaneous.exchange import Drift, Exchange
from datarich.counterfactual.simultaneous.score_matching import Matching, weights
from datarich.counterfactual.simultaneous.terms import Term
from datarich.counterfactual.simultaneous.variables import Variables

MAX_TERMS = 8000  # Their Hessian takes half a gigabyte.
_MATCHED_UNITS = 1024  # at a time, to stay in the processor's cache
_EXCHANGED_UNITS = 16 * _MATCHED_UNITS
_TOLERANCE = 1e-2  # of the squared step in standard errors, so a tenth of one
_OUTCOMES_PER_TERM = 1.5  # One in a term with an intervention, and two in a link.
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

    @cached_property
    def estimate(self) -> tuple[Array, Array]:
        """The coefficients and their covariance."""
        return self.restricted(self.free)

    def restricted(self, kept: Array) -> tuple[Array, Array]:
        """The coefficients and their covariance with only some terms, by one Newton step."""
        kept = np.flatnonzero(kept & self.free)
        theta = np.zeros_like(self.theta)
        covariance = np.zeros_like(self.meat)
        bread = np.linalg.inv(self.hessian[np.ix_(kept, kept)])
        theta[kept] = bread @ (self.hessian[kept] @ self.theta)
        covariance[np.ix_(kept, kept)] = sandwich(bread, self.meat[np.ix_(kept, kept)])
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
    m = len(terms)
    n = variables.n
    p = variables.p_y
    if m > MAX_TERMS:
        raise EstimationError(
            f"the model has {m:,} terms, above the limit of {MAX_TERMS:,}; state narrower patterns"
        )
    weight, slope = weights(variables)
    matchings = {
        block.start: Matching(
            variables.values[:, block], weight[:, block], slope[:, block], basis, terms
        )
        for block in (_blocks(n, _MATCHED_UNITS) if weight.any() else [])
    }
    exchanges = {
        block.start: Exchange(variables, block, basis, terms, drift)
        for block in (_blocks(n, _EXCHANGED_UNITS) if variables.kinds.any() else [])
    }
    quadratic = np.zeros((m, m))
    linear = np.zeros(m)
    # The first terms are the intercepts. Their part along the basis belongs to the units.
    quadratic[:p, :p] = n * basis @ np.linalg.pinv(basis)
    for matching in matchings.values():
        hessian, gradient = matching.equations()
        quadratic = quadratic + hessian
        linear = linear + gradient

    continuous: Any = np.isin(terms, np.flatnonzero(variables.kinds == 0)).any(axis=1)
    prior = _PRIOR_PRECISION * ~continuous + precision

    def derivatives(theta: Array) -> tuple[Array, Array]:
        hessian = quadratic.copy()
        gradient = linear + quadratic @ theta + prior * (theta - centre)
        for exchange in exchanges.values():
            curvature, slope = exchange.derivatives(theta)
            hessian += curvature
            gradient += slope
        return hessian, gradient

    theta = np.zeros(m)
    hessian, gradient = derivatives(theta)
    free = independent_columns(hessian, least=1e-12 * n)

    def local(points: Array, _: Array) -> Local:
        nonlocal hessian, gradient
        if points.any():
            theta[free] = points[0]
            hessian, gradient = derivatives(theta)
        hessian += np.diag(prior)
        return Local(gradient[None, free], hessian[np.ix_(free, free)][None])

    solution = newton(
        local,
        theta[None, free],
        tolerance=_TOLERANCE if exchanges else np.inf,  # One step solves a quadratic.
        max_iterations=50,
        length=lambda steps: np.abs(steps[:, ~continuous[free]]).max(axis=1, initial=0),
    )
    if not solution.converged.all():
        raise EstimationError("the discrete outcomes are too nearly determined to be fitted")
    theta[free] = solution.point[0]

    losses: list[tuple[int, Matching | Exchange]] = [*matchings.items(), *exchanges.items()]
    meat = np.diag(prior)
    residuals = np.zeros((p, n))
    cross = np.zeros((p, p))
    for block in _blocks(n, _EXCHANGED_UNITS):
        scores = np.zeros((m, len(range(n)[block])))
        for start, loss in losses:
            if block.start <= start < block.stop:
                part, left, sums = loss.scores(theta)
                scores[:, start - block.start :][:, : part.shape[1]] += part
                residuals[:, start : start + part.shape[1]] += left
                cross += sums
        meat += scores @ scores.T
    # Fitted residuals are smaller than errors by the terms that each outcome has.
    meat *= n / max(n - _OUTCOMES_PER_TERM * free.sum() / p, 1)
    return Coefficients(terms, theta, free, hessian, meat, residuals, cross)
