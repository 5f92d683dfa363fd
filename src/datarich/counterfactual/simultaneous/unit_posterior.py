"""Each unit's own coefficients c, as a Gaussian posterior under a prior learned from all units.

The prior is c ~ N(G s, S), for summaries s of the unit's interventions and covariates. Shrinking
toward a common mean would bring the confounding back.
"""

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.core.errors import EstimationError
from datarich.core.linear import power, whitened
from datarich.core.sandwich import sandwich
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.posterior import Posterior
from datarich.counterfactual.simultaneous.spike_and_slab import spike_and_slab
from datarich.counterfactual.simultaneous.variables import Variables

_COMPONENTS = 10  # of the variables that have no column for each outcome
_UNITS_PER_SUMMARY = 10  # so that the prior's mean does not fit the units' noise
_SIMULATED_UNITS = 4000  # which give the calibration to about 1%
_SAMPLED_SWEEPS = range(5, 12, 2)  # The chains start at the data, so they need little burn-in.
_SCORING_STEPS = 3  # in each iteration, from the last one's prior
# Mean squared steps, over the posteriors' variances.
_ROUGHLY_SETTLED = 0.1
_SETTLED = 1e-3
_MAX_ITERATIONS = 100


def summaries(variables: Variables, basis: Array) -> Array:
    """(units, d): a one, then D'x for each variable x that has a column for each outcome."""
    p = variables.p_y
    parts = []
    for block in np.split(variables.values[p:-1], [variables.p_a]):
        if len(block) % p:
            parts.append(whitened(block.T, _COMPONENTS))
        else:
            parts += [layer.T @ basis for layer in block.reshape(-1, p, variables.n)]
    return np.column_stack(
        [np.ones(variables.n), whitened(np.hstack(parts), variables.n // _UNITS_PER_SUMMARY)]
    )


def _pseudo_score(model: Model, state: Array, coefficients: Array) -> tuple[Array, Array]:
    """The (units, k) gradient of the log pseudo-likelihood, and minus its Hessian."""
    (p, k) = model.basis.shape
    fields = model.fields(state, coefficients)
    mean, variance = model.conditionals(state, fields)
    return (state[:p] - mean).T @ model.basis, (variance.T @ pairs_of(model.basis)).reshape(
        -1, k, k
    )


def _calibration(model: Model, mean: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Matrices that adjust the pseudo-likelihood's score, and its curvature C to A' C A.

    Conditionals overlap, so their product miscounts the evidence. Simulation gives the score's
    variance J and the curvature H, and A makes the curvature Godambe's information H J^-1 H
    (Chandler and Bate, 2007): A = H^-1/2 (H^-1/2 J H^-1/2)^-1/2 H^1/2.
    """
    chosen = np.linspace(0, len(mean), _SIMULATED_UNITS, endpoint=False).astype(int)
    state = np.ascontiguousarray(model.variables.values[:, chosen])
    mean = mean[chosen]
    fields = model.fields(state, mean)
    variability, sensitivity = np.zeros((2, mean.shape[1], mean.shape[1]))
    for sweep in range(_SAMPLED_SWEEPS.stop):
        model.run(state, fields, rng.random(fields.shape))
        if sweep in _SAMPLED_SWEEPS:
            score, curvature = _pseudo_score(model, state, mean)
            variability += score.T @ score
            sensitivity += curvature.sum(axis=0)
    whiten = power(sensitivity, -0.5)
    adjustment = whiten @ power(sandwich(whiten, variability), -0.5) @ power(sensitivity, 0.5)
    return sandwich(adjustment.T, sensitivity) @ whiten @ whiten, adjustment


def _prior_means(
    precision: Array, natural: Array, features: Array, prior: Array
) -> tuple[Array, ...]:
    """Generalised least squares of the units' estimates on their features.

    An estimate has the weight W = (P^-1 + S)^-1 = (I + P S)^-1 P, for its precision P and the
    prior's covariance S. Returns the fitted means, W times the residuals, W and (I + P S)^-1.
    """
    units, k = natural.shape
    d = features.shape[1]
    shrinkage = np.linalg.inv(np.eye(k) + precision @ prior)
    weight = shrinkage @ precision
    weighted = np.einsum("ijk,ik->ij", shrinkage, natural)
    gram = (weight.reshape(units, -1).T @ pairs_of(features)).reshape(k, k, d, d)
    gram = gram.transpose(0, 2, 1, 3).reshape(k * d, k * d)
    means = features @ np.linalg.solve(gram, (weighted.T @ features).ravel()).reshape(k, d).T
    return means, weighted - np.einsum("ijk,ik->ij", weight, means), weight, shrinkage


def _empirical_bayes(
    precision: Array, natural: Array, features: Array, prior: Array
) -> tuple[Array, Array, Array]:
    """The posteriors' means and covariances, and the prior's covariance S.

    A unit's log likelihood is natural' c - c' precision c / 2. Fisher scoring moves S until the
    weighted residuals have the covariance W that it implies.
    """
    units, k = natural.shape
    for _ in range(_SCORING_STEPS):
        _, residuals, weight, _ = _prior_means(precision, natural, features, prior)
        root = power(weight.mean(axis=0), 0.5)
        whiten = power(weight.mean(axis=0), -0.5)
        observed = residuals.T @ residuals / (units - features.shape[1])
        excess = sandwich(whiten, observed) - np.eye(k)
        information = np.mean(sandwich(whiten, weight) ** 2) * k
        values, vectors = np.linalg.eigh(sandwich(root, prior) + excess / information)
        # A variance below its own standard error is not known to be so small.
        prior = sandwich(whiten, vectors * values.clip(min=np.sqrt(2 / units)) @ vectors.T)
    means, residuals, _, shrinkage = _prior_means(precision, natural, features, prior)
    covariance = prior @ shrinkage
    return means + residuals @ prior, (covariance + covariance.mT) / 2, prior


def fit_units(model: Model, rng: np.random.Generator, sparsity: int | None = None) -> Posterior:
    """Alternate a Gaussian approximation of each pseudo-likelihood with empirical Bayes.

    Once the means are roughly right the pseudo-likelihood is calibrated, and from then on its
    derivatives are averaged over the posterior.
    """
    units = model.variables.n
    k = model.basis.shape[1]
    features = summaries(model.variables, model.basis)
    posterior = Posterior(np.zeros((units, k)), np.zeros((units, k, k)), np.eye(k))
    score_adjustment = np.eye(k)
    adjustment = np.eye(k)
    calibrated = False
    step_size = np.ones((units, 1))
    previous = np.zeros((units, k))
    for iteration in range(_MAX_ITERATIONS):
        points = posterior.points() if calibrated else posterior.mean[None]
        parts = [_pseudo_score(model, model.variables.values, point) for point in points]
        score, curvature = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
        precision = sandwich(adjustment.T, curvature)
        natural = score @ score_adjustment.T + np.einsum("ijk,ik->ij", precision, posterior.mean)
        if iteration == 0:
            prior = np.linalg.inv(precision.mean(axis=0))
        mean, covariance, prior = _empirical_bayes(precision, natural, features, prior)
        step = mean - posterior.mean
        cycling = np.vecdot(step, previous) < -np.vecdot(previous, previous) / 2
        step_size[cycling] /= 2
        previous = step
        posterior = Posterior(posterior.mean + step_size * step, covariance, precision.sum(axis=0))
        moved = np.mean((step_size * step) ** 2 / np.diagonal(covariance, 0, 1, 2))
        if calibrated and moved < _SETTLED:
            return posterior if sparsity is None else spike_and_slab(posterior, sparsity / k)
        if not calibrated and moved < _ROUGHLY_SETTLED:
            score_adjustment, adjustment = _calibration(model, posterior.mean, rng)
            calibrated = True
            previous = np.zeros((units, k))
    raise EstimationError("the units' own parameters do not settle; the basis may be too large")
