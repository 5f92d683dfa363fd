"""Many regressions on noisy factors at once. `features` are (regressions, p, units) throughout."""

from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.panel_models.regression import shares, weighted_mean

_MOST_LEVERAGE = 0.95  # A unit that is fitted exactly has no residual to scale up.


class CorrectedRegression:
    """Weighted least squares whose leading features are measured with known error.

    Ordinary regression on noisy factors shrinks their slopes, and leaves confounding that no
    number of units removes. Subtracting the errors' covariance undoes that (Fuller, 1987):

        slopes = (Cov(x, x) - mean error covariance)^-1 (Cov(x, y) - shared).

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
        self._weights = shares(weights)
        self._errors = errors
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
        self.residuals = deviations - self._along(self.slopes)
        self._whiten = whiten
        self._covariance = covariance

    def _along(self, direction: Array) -> Array | float:
        """Each unit's centred features times a (p,) vector for each regression."""
        return (direction[:, None] @ self._centred)[:, 0] if direction.size else 0.0

    def _direction(self, features: Array) -> Array:
        return ((features - self.centre)[:, None] @ self._inverse)[:, 0]

    def predict(self, features: Array) -> Array:
        """The fitted outcome at one (p,) point for each regression."""
        return self.level + np.vecdot(features - self.centre, self.slopes)

    def leverage(self, features: Array) -> Array:
        """The variance of the prediction at each unit's features, over that of a residual."""
        direction = self._inverse @ (features - self.centre[..., None])
        spread = np.einsum("cpn,cpn->cn", direction, self._covariance @ direction)
        return (1 + spread) * np.vecdot(self._weights, self._weights)[:, None]

    @cached_property
    def held_out_residuals(self) -> Array:
        """Each unit's residual, about as it would be had the unit been left out."""
        leverage = self._weights.copy()
        for direction in self._whiten.transpose(2, 0, 1):
            leverage += self._weights * self._along(direction) ** 2
        return self.residuals / (1 - np.minimum(leverage, _MOST_LEVERAGE))

    def weights(self, features: Array) -> Array:
        """Those on the outcomes that give `predict(features)`, if no error is `shared`."""
        return self._weights * (1 + self._along(self._direction(features)))

    def scores(self, features: Array) -> Array:
        """Each unit's share of the error of `predict(features)`."""
        direction = self._direction(features)
        scores = (1 + self._along(direction)) * self.held_out_residuals
        if self._rank:
            pairs = direction[:, : self._rank, None] * self.slopes[:, None, : self._rank]
            scores += pairs.reshape(len(pairs), -1) @ self._errors.T
            scores -= (direction[:, None] @ self._shared)[:, 0]
        return self._weights * scores
