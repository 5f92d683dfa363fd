"""A unit's own terms in the logistic models, as Gaussian given its regressors and first outcomes.

Outcomes that never change would put a fixed effect at infinity, so counterfactuals need this prior
(Mundlak, 1978; Wooldridge, 2005). So do unit slopes, which no count removes. With s_i the unit's
summaries and z_it the regressors of its own terms c_i,

    c_i = G s_i + L v_i,    v_i ~ N(0, I),    P(y_it = 1) = expit(x_it' beta + z_it' c_i).

The likelihood is integrated over v by Gauss-Hermite nodes that follow each unit's posterior.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.linear import independent_columns, whitened
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.logit import SEPARATED
from datarich.panel_models.equations import DIVERGED, Solved

NODES = {1: 11, 2: 5, 3: 3, 4: 3}  # along each axis, by the number of a unit's own terms
_FIRST_SPREAD = 0.5  # of the prior, away from zero, where its gradient vanishes
_TOLERANCE = 1e-2  # of the squared step in standard errors, so a tenth of one
_CENTRED = 0.1  # the distance of the nodes from a posterior's mean, in the prior's deviations
_INERTIA = 0.2  # of the nodes' spread, so that it cannot collapse onto one node
_SUFFICIENT_GAIN = 0.25  # of that promised; the outer product often overshoots
_HALVINGS = 8
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class OwnTerms:
    """Each unit's own terms as (nodes, units, r) values with (nodes, units) chances."""

    nodes: Array
    chances: Array

    @property
    def mean(self) -> Array:
        return np.einsum("qi,qir->ir", self.chances, self.nodes)


def _summaries(design: Design) -> Array:
    """A one, then the regressors' means and first values; for lagged outcomes only the latter."""
    counts = design.used.sum(axis=1)
    first = design.used.argmax(axis=1)
    x = design.x[int(design.spec.time_effects) :]
    means = x[: len(x) - design.spec.lags].sum(axis=2) / counts.clip(min=1)
    starts = x[:, np.arange(len(first)), first][: len(x) * bool(design.spec.lags)]
    return np.column_stack([np.ones(len(first)), whitened(np.vstack([means, starts]).T)])


class _Likelihood:
    """A point holds the coefficients, then the prior's slopes G, then the lower triangle of L."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.summaries = _summaries(design)
        self.r = r = design.z.shape[2]
        self.triangle = np.tril_indices(r)
        self.slopes = slice(design.size, design.size + r * self.summaries.shape[1])
        self.factor = slice(self.slopes.stop, None)
        axis, weights = np.polynomial.hermite_e.hermegauss(NODES[r])
        self.grid = np.array(list(itertools.product(axis, repeat=r)))
        self._log_weights = np.log(list(itertools.product(weights, repeat=r))).sum(axis=1)
        self._log_weights += (self.grid**2).sum(axis=1) / 2

    def root(self, point: Array) -> Array:
        root = np.zeros((self.r, self.r))
        root[self.triangle] = point[self.factor]
        return root

    def evaluate(self, point: Array, latent: Array) -> tuple[float, OwnTerms]:
        """The log likelihood and the posteriors, from the (nodes, units, r) values of v."""
        design = self.design
        prior_means = self.summaries @ point[self.slopes].reshape(self.r, -1).T
        nodes = prior_means + latent @ self.root(point).T
        index = design.predict(point[: design.size])
        signs = 2 * design.y - 1
        logs = self._log_weights[:, None] - (latent**2).sum(axis=2) / 2
        for row, node in zip(logs, nodes, strict=True):
            chances = expit(signs * (index + np.vecdot(design.z, node[:, None])))
            row += (np.log(chances + 1e-300) * design.used).sum(axis=1)
        by_unit = logsumexp(logs, axis=0)
        return by_unit.sum(), OwnTerms(nodes, np.exp(logs - by_unit))

    def scores(self, point: Array, latent: Array, own: OwnTerms) -> Array:
        """Each unit's gradient: the posterior mean of that with its own terms known."""
        design = self.design
        index = design.predict(point[: design.size])
        residuals = np.zeros(design.used.shape)
        by_terms = np.zeros_like(latent)
        for gradient, node, chance in zip(by_terms, own.nodes, own.chances, strict=True):
            fitted = expit(index + np.vecdot(design.z, node[:, None]))
            weighted = chance[:, None] * design.used * (design.y - fitted)
            residuals += weighted
            gradient[:] = np.einsum("it,itr->ir", weighted, design.z)
        by_slopes = by_terms.sum(axis=0)[:, :, None] * self.summaries[:, None]
        by_factor = np.einsum("qir,qis->irs", by_terms, latent)[:, *self.triangle]
        by_coefficients = design.collect(design.x * residuals)
        return np.hstack([by_coefficients, by_slopes.reshape(len(residuals), -1), by_factor])

    def influence(self, scores: Array, moving: Array, ridge: float) -> Array:
        """Each unit's share of the step of Berndt, Hall, Hall and Hausman (1974).

        The scores in L vanish as it does, though its curvature does not, so it has a `ridge`.
        """
        information = scores.T @ scores
        information[self.factor, self.factor] += ridge * np.eye(len(self.triangle[0]))
        try:
            inverse = np.linalg.inv(information[np.ix_(moving, moving)])
        except np.linalg.LinAlgError:  # The scores of perfectly predicted outcomes vanish.
            raise EstimationError(SEPARATED) from None
        influence = np.zeros_like(scores)
        influence[:, moving] = scores[:, moving] @ inverse
        return influence

    def widened(self, point: Array, influence: Array) -> Array:
        """With the error in the prior's own parameters added to its covariance."""
        units = len(influence)
        in_factor = np.zeros((units, self.r, self.r))
        in_factor[:, *self.triangle] = influence[:, self.factor]
        errors = np.concatenate(
            [influence[:, self.slopes].reshape(units, self.r, -1), in_factor], 2
        )
        root = self.root(point)
        covariance = root @ root.T + np.einsum("ird,isd->rs", errors, errors)
        wider = np.linalg.cholesky(covariance + 1e-12 * np.eye(self.r))
        wider *= np.where(np.diag(root) < 0, -1, 1)
        return np.r_[point[: self.factor.start], wider[self.triangle]]


def _follow(posterior: OwnTerms, latent: Array, roots: Array) -> tuple[Array, Array]:
    """The centres of the nodes in v, and the roots of their spreads, moved to the posteriors."""
    centres = np.einsum("qi,qir->ir", posterior.chances, latent)
    spreads = np.einsum("qi,qir,qis->irs", posterior.chances, latent - centres, latent - centres)
    return centres, np.linalg.cholesky((1 - _INERTIA) * spreads + _INERTIA * roots @ roots.mT)


def fit_mixed(design: Design, free: Array, beta: Array | None) -> tuple[Solved, OwnTerms]:
    """Maximum likelihood for the prior, and for the coefficients too unless `beta` is given."""
    likelihood = _Likelihood(design)
    units, _, r = design.z.shape
    point = np.zeros(likelihood.factor.start)
    point[: design.size] = 0 if beta is None else beta
    point = np.r_[point, _FIRST_SPREAD * np.eye(r)[likelihood.triangle]]
    moving = np.r_[free & (beta is None), np.ones(len(point) - design.size, bool)]
    centres = np.zeros((units, r))
    roots = np.tile(np.eye(r), (units, 1, 1))
    for iteration in range(_MAX_ITERATIONS):
        latent = centres + (roots @ likelihood.grid.T).transpose(2, 0, 1)
        value, posterior = likelihood.evaluate(point, latent)
        scores = likelihood.scores(point, latent, posterior)
        if iteration == 0:
            moving[moving] = independent_columns(scores[:, moving].T @ scores[:, moving])
        influence = likelihood.influence(scores, moving, ridge=np.sqrt(units))
        gradient = scores.sum(axis=0)
        step = influence.sum(axis=0)
        off_centre = np.abs(np.einsum("qi,qir->ir", posterior.chances, latent) - centres).max()
        if step @ gradient < _TOLERANCE and off_centre < _CENTRED:
            point = likelihood.widened(point, influence)
            influence = likelihood.influence(scores, moving, ridge=1)
            solved = Solved(point[: design.size], free, influence[:, : design.size])
            return solved, likelihood.evaluate(point, latent)[1]
        step /= max(np.abs(step).max(), 1)
        for _ in range(_HALVINGS):
            reached, posterior = likelihood.evaluate(point + step, latent)
            if reached >= value + _SUFFICIENT_GAIN * step @ gradient:
                break
            step /= 2
        point += step
        centres, roots = _follow(posterior, latent, roots)
        if np.abs(point).max() > DIVERGED:
            break
    raise EstimationError(SEPARATED)
