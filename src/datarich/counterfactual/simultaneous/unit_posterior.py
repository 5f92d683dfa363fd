"""Each unit's own coefficients c, as a Gaussian posterior under a prior learned from all units.

The prior's mean is a regression on the unit's interventions and covariates. Shrinking toward a
common mean would bring the confounding back.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.core.errors import EstimationError
from datarich.core.linear import power, whitened
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.variables import Variables

_COMPONENTS = 10  # of the variables that have no column for each outcome


@dataclass(frozen=True)
class Posterior:
    """`mean` is (units, k) and `covariance` (units, k, k). `information` is the sum over units."""

    mean: Array
    covariance: Array
    information: Array

    def points(self, units: Array | slice = slice(None)) -> Array:
        """(k + 1, units, k) corners of a simplex with each unit's mean and covariance."""
        k = self.mean.shape[1]
        if not self.covariance.any():
            return self.mean[None, units]
        corners = np.linalg.qr(np.tri(k + 1))[0][:, 1:] * np.sqrt(k + 1)
        roots = np.linalg.cholesky(self.covariance[units])
        return self.mean[units] + (roots @ corners.T).transpose(2, 0, 1)

    def draw(self, units: Array, rng: np.random.Generator) -> Array:
        """(units, k) random coefficients."""
        corners = self.points(units) - self.mean[units]
        weights = rng.standard_normal((*corners.shape[:2], 1)) / np.sqrt(len(corners))
        return self.mean[units] + (weights * corners).sum(axis=0)


def summaries(variables: Variables, basis: Array) -> Array:
    """(units, d): a one, then D'x for each variable x that has a column for each outcome."""
    p, parts = variables.p_y, []
    for block in np.split(variables.values[p:-1], [variables.p_a]):
        if len(block) % p:
            parts.append(whitened(block.T, _COMPONENTS))
        else:
            parts += [layer.T @ basis for layer in block.reshape(-1, p, variables.n)]
    return np.column_stack([np.ones(variables.n), whitened(np.hstack(parts), variables.n // 10)])


def _pseudo_score(model: Model, state: Array, coefficients: Array) -> tuple[Array, Array]:
    """The (units, k) gradient of the log pseudo-likelihood, and minus its Hessian."""
    (p, k), fields = model.basis.shape, model.fields(state, coefficients)
    mean, variance = model.conditionals(state, fields)
    return (state[:p] - mean).T @ model.basis, (variance.T @ pairs_of(model.basis)).reshape(
        -1, k, k
    )


def _calibration(model: Model, mean: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Matrices that give the pseudo-likelihood's score and curvature the sandwich's variance.

    Conditionals overlap, so their product miscounts the evidence. Simulation shows by how much.
    """
    chosen = np.linspace(0, len(mean), 4000, endpoint=False).astype(int)
    state, mean = np.ascontiguousarray(model.variables.values[:, chosen]), mean[chosen]
    fields, meat, bread = model.fields(state, mean), 0.0, 0.0
    for sweep in range(12):
        model.run(state, fields, rng.random(fields.shape))
        if sweep > 4 and sweep % 2:
            score, curvature = _pseudo_score(model, state, mean)
            meat, bread = meat + score.T @ score, bread + curvature.sum(axis=0)
    root, inverse = power(np.asarray(bread), 0.5), power(np.asarray(bread), -0.5)
    sharpen = inverse @ power(inverse @ meat @ inverse, -0.5) @ root
    return sharpen.T @ bread @ sharpen @ inverse @ inverse, sharpen


def _shrink(
    precision: Array, natural: Array, features: Array, spread: Array
) -> tuple[Array, Array, Array]:
    """The posteriors under Gaussian likelihoods, after scoring steps in the prior's covariance."""
    (n, k), d = natural.shape, features.shape[1]
    for last in (False, False, False, True):
        damping = np.linalg.inv(np.eye(k) + precision @ spread)
        weight, pull = damping @ precision, np.einsum("ijk,ik->ij", damping, natural)
        gram = (weight.reshape(n, -1).T @ pairs_of(features)).reshape(k, k, d, d)
        gram = gram.transpose(0, 2, 1, 3).reshape(k * d, k * d)
        centre = features @ np.linalg.solve(gram, (pull.T @ features).ravel()).reshape(k, d).T
        residual = pull - np.einsum("ijk,ik->ij", weight, centre)
        if last:
            break
        root, inverse = (power(weight.mean(axis=0), exponent) for exponent in (0.5, -0.5))
        excess = inverse @ (residual.T @ residual / (n - d)) @ inverse - np.eye(k)
        uneven = np.mean((inverse @ weight @ inverse) ** 2) * k
        values, vectors = np.linalg.eigh(root @ spread @ root + excess / uneven)
        # A variance below its own standard error is not known to be so small.
        spread = inverse @ (vectors * values.clip(min=np.sqrt(2 / n))) @ vectors.T @ inverse
    covariance = spread @ damping
    return centre + residual @ spread, (covariance + covariance.swapaxes(1, 2)) / 2, spread


def fit_units(model: Model, rng: np.random.Generator, sparsity: int | None = None) -> Posterior:
    """Alternate the prior with Newton steps on the posterior mean of the pseudo-likelihood."""
    state, k = model.variables.values, model.basis.shape[1]
    features, n = summaries(model.variables, model.basis), model.variables.n
    posterior = Posterior(np.zeros((n, k)), np.zeros((n, k, k)), np.eye(k))
    scale, sharpen, calibrated = np.eye(k), np.eye(k), False
    rate, before = np.ones((n, 1)), np.zeros((n, k))
    for iteration in range(100):
        points = posterior.points() if calibrated else posterior.mean[None]
        parts = [_pseudo_score(model, state, point) for point in points]
        score, curvature = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
        precision = sharpen.T @ curvature @ sharpen
        natural = score @ scale.T + np.einsum("ijk,ik->ij", precision, posterior.mean)
        if iteration == 0:
            spread = np.linalg.inv(precision.mean(axis=0))
        mean, covariance, spread = _shrink(precision, natural, features, spread)
        step = mean - posterior.mean
        rate[np.vecdot(step, before) < -0.5 * np.vecdot(before, before)] /= 2  # against cycles
        posterior = Posterior(posterior.mean + rate * step, covariance, precision.sum(axis=0))
        before, size = step, np.mean((rate * step) ** 2 / np.diagonal(covariance, 0, 1, 2))
        if calibrated and size < 1e-3:
            return posterior if sparsity is None else _sparse(posterior, sparsity / k)
        if not calibrated and size < 0.1:
            (scale, sharpen), calibrated = _calibration(model, posterior.mean, rng), True
            before = np.zeros((n, k))
    raise EstimationError("the units' own parameters do not settle; the basis may be too large")


def _sparse(posterior: Posterior, share: float) -> Posterior:
    """Exchange the Gaussian prior for one where each coefficient is unusual with chance `share`.

    This is expectation propagation, with the usual value and the others' law learned by EM.
    """
    mean, k = posterior.mean, posterior.mean.shape[1]
    centre = mean.mean(axis=0)
    total = np.atleast_2d(np.cov(mean.T)) + posterior.covariance.mean(axis=0)
    prior, inner = np.linalg.inv(total), np.linalg.inv(posterior.covariance)
    values, vectors = np.linalg.eigh(inner - prior)
    evidence = vectors * values.clip(min=0)[:, None] @ vectors.swapaxes(1, 2)
    natural = np.einsum("ijk,ik->ij", evidence + prior, mean) - prior @ centre
    usual, other, width = centre, centre, np.diag(total) / share
    precision = np.tile(1 / np.diag(total), (len(mean), 1))
    shift = precision * centre
    for _ in range(20):
        covariance = np.linalg.inv(evidence + precision[..., None] * np.eye(k))
        mean = np.einsum("ijk,ik->ij", covariance, natural + shift)
        marginal = np.diagonal(covariance, 0, 1, 2)
        noise = 1 / (1 / marginal - precision).clip(min=1e-6 / width)
        seen = noise * (mean / marginal - shift)
        odds = np.log(share / (1 - share)) - np.log1p(width / noise) / 2
        odds += (seen - usual) ** 2 / (2 * noise) - (seen - other) ** 2 / (2 * (noise + width))
        chance, trust = (1 + np.tanh(odds / 2)) / 2, width / (width + noise)
        away = other + trust * (seen - other)
        first = usual + chance * (away - usual)
        second = chance * (trust * noise + (1 - chance) * (away - usual) ** 2) + 1e-4 * noise
        wanted = (1 / second - 1 / noise).clip(min=0.1 / width)
        precision = (precision + wanted) / 2
        shift = (shift + first * (wanted + 1 / noise) - seen / noise) / 2
        usual = np.average(seen, 0, (1 - chance) / noise + 1e-300)
        other = np.average(away, 0, chance + 1e-300)
        width = np.average((away - other) ** 2 + trust * noise, 0, chance + 1e-300)
    # Sites that may not widen a marginal leave it too narrow, so restore the matched variances.
    stretch = np.sqrt(second / marginal).clip(min=1)
    covariance = covariance * stretch[:, :, None] * stretch[:, None]
    return Posterior(mean, covariance, posterior.information)
