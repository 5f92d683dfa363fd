"""Many small regressions at once. `features` are (regressions, p, units) throughout."""

import numpy as np

from datarich.core.arrays import Array


def weighted_mean(features: Array, weights: Array) -> Array:
    """For weights that sum to one in each regression."""
    return (features @ weights[..., None])[..., 0]


def shares(weights: Array) -> Array:
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


def logistic(features: Array, events: Array, used: Array) -> Array:
    """Every unit's probability of the event, fitted to the `used` ones with a unit ridge."""
    weights = shares(used.astype(float))
    centred = features - weighted_mean(features, weights)[..., None]
    centred /= np.sqrt(weighted_mean(centred**2, weights))[..., None].clip(min=1e-9)
    design = np.concatenate([centred, np.ones_like(weights)[:, None]], axis=1)
    ridge = np.diag(np.r_[np.ones(features.shape[1]), 1e-3])
    coefficients = np.zeros((len(design), 1, len(ridge)))
    probability = np.full(used.shape, 0.5)
    for _ in range(30):
        gradient = design @ (used * (events - probability))[..., None] - ridge @ coefficients.mT
        hessian = (design * (used * probability * (1 - probability))[:, None]) @ design.mT
        step = np.linalg.solve(hessian + ridge, gradient).mT
        coefficients += step
        probability = 1 / (1 + np.exp(-(coefficients @ design)[:, 0].clip(-30, 30)))
        if np.abs(step).max() < 1e-2:
            break
    return probability


class CorrectedRegression:
    """Weighted least squares whose leading features are measured with known error.

    Ordinary regression on noisy factors shrinks their slopes, and leaves confounding that no
    number of units removes. Subtracting the errors' covariance undoes that (Fuller, 1987).
    `errors` are each unit's flattened covariances, and `more_errors` is added to their mean.
    `shared` is the mean covariance of the errors with the outcomes' noise.
    """

    def __init__(
        self,
        features: Array,
        outcomes: Array,
        weights: Array,
        errors: Array,
        more_errors: Array | float = 0.0,
        shared: Array | None = None,
    ) -> None:
        count, p, _ = features.shape
        self._rank = rank = int(np.sqrt(errors.shape[1]))
        self._weights, self._errors = shares(weights), errors
        self.centre = weighted_mean(features, self._weights)
        self.level = np.vecdot(outcomes, self._weights)
        self._centred = features - self.centre[..., None]
        weighted = self._centred * self._weights[:, None]
        covariance = weighted @ self._centred.mT

        # Whiten the features, dropping directions in which they do not vary.
        size = np.sqrt(np.einsum("cpp->cp", covariance)).clip(min=1e-7)
        values, vectors = np.linalg.eigh(covariance / size[:, None] / size[..., None])
        whiten = (
            vectors / size[..., None] / np.sqrt(np.where(values > 1e-9, values, np.inf))[:, None]
        )
        noise = (self._weights @ errors).reshape(count, rank, rank) + more_errors
        unreliable, directions = np.linalg.eigh(whiten[:, :rank].mT @ noise @ whiten[:, :rank])
        # Where nearly all variation is noise, a full correction would only amplify it.
        floor = np.sqrt((p + 1) / np.count_nonzero(weights, axis=1).clip(min=p + 1))
        basis = whiten @ directions
        self._inverse = (basis / np.maximum(1 - unreliable, floor[:, None])[:, None]) @ basis.mT

        deviations = outcomes - self.level[:, None]
        self._shared = np.zeros((count, p, 1))
        self._shared[:, :rank, 0] = 0 if shared is None else shared
        products = weighted @ deviations[..., None]
        self.slopes = (self._inverse @ (products - self._shared))[..., 0]
        self._ordinary_slopes = (whiten @ (whiten.mT @ products))[..., 0]
        self.residuals = deviations - (self.slopes[:, None] @ self._centred)[:, 0]
        self._whiten, self._covariance = whiten, covariance

    def predict(self, features: Array) -> Array:
        """The fitted outcome at one (p,) point for each regression."""
        return self.level + np.vecdot(features - self.centre, self.slopes)

    def correction(self, features: Array) -> Array:
        """How much of `predict(features)` is due to the correction for noise."""
        return np.vecdot(features - self.centre, self.slopes - self._ordinary_slopes)

    def leverage(self, features: Array) -> Array:
        """The variance of the prediction at each unit's features, over that of a residual."""
        reach = self._inverse @ (features - self.centre[..., None])
        spread = np.einsum("cpn,cpn->cn", reach, self._covariance @ reach)
        return (1 + spread) * np.vecdot(self._weights, self._weights)[:, None]

    def held_out_residuals(self) -> Array:
        """Each unit's residual, about as it would be had the unit been left out."""
        white = self._whiten.mT @ self._centred
        leverage = self._weights * (1 + np.einsum("cpn,cpn->cn", white, white))
        return self.residuals / (1 - leverage).clip(min=0.05)

    def scores(self, features: Array) -> Array:
        """Each unit's share of the error of `predict(features)`."""
        reach = (features - self.centre)[:, None] @ self._inverse
        count, influence = len(reach), 1 + (reach @ self._centred)[:, 0]
        pairs = reach.mT[:, : self._rank] * self.slopes[:, None, : self._rank]
        correction = (
            pairs.reshape(count, self._rank**2) @ self._errors.T - (reach @ self._shared)[:, 0]
        )
        return self._weights * (influence * self.held_out_residuals() + correction)
