"""Many small regressions at once. `features` are (regressions, p, units) throughout."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.newton import Local, newton

_INTERCEPT_RIDGE = 1e-3  # which keeps it finite where no unit has the event
_LOGISTIC_TOLERANCE = 1e-3  # in twice the log likelihood, before the last step
_MOST_LEVERAGE = 0.95  # A unit that is fitted exactly has no residual to scale up.


def weighted_mean(features: Array, weights: Array) -> Array:
    """For weights that sum to one in each regression."""
    return (features @ weights[..., None])[..., 0]


def shares(weights: Array) -> Array:
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


def logistic(features: Array, events: Array, used: Array, prior_sd: float = 1) -> Array:
    """Every unit's probability of the event, fitted to the `used` ones, which may be weights.

    The slopes of the standardised features have a normal prior, so separation leaves them finite.
    """
    weights = shares(used.astype(float))
    centred = features - weighted_mean(features, weights)[..., None]
    centred /= np.sqrt(weighted_mean(centred**2, weights))[..., None].clip(min=1e-9)
    design = np.concatenate([centred, np.ones_like(weights)[:, None]], axis=1)
    ridge = np.r_[np.full(features.shape[1], prior_sd**-2), _INTERCEPT_RIDGE]

    def local(coefficients: Array, rows: Array) -> Local:
        x = design[rows]
        chance = _expit((coefficients[:, None] @ x)[:, 0])
        gradient = (x @ (used[rows] * (chance - events[rows]))[..., None])[..., 0]
        hessian = (x * (used[rows] * chance * (1 - chance))[:, None]) @ x.mT
        return Local(gradient + ridge * coefficients, hessian + np.diag(ridge))

    start = np.zeros(design.shape[:2])
    fitted = newton(local, start, tolerance=_LOGISTIC_TOLERANCE, max_iterations=30).point
    return _expit((fitted[:, None] @ design)[:, 0])


def _expit(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))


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
        self.residuals = deviations - (self.slopes[:, None] @ self._centred)[:, 0]
        self._whiten = whiten
        self._covariance = covariance

    def predict(self, features: Array) -> Array:
        """The fitted outcome at one (p,) point for each regression."""
        return self.level + np.vecdot(features - self.centre, self.slopes)

    def leverage(self, features: Array) -> Array:
        """The variance of the prediction at each unit's features, over that of a residual."""
        direction = self._inverse @ (features - self.centre[..., None])
        spread = np.einsum("cpn,cpn->cn", direction, self._covariance @ direction)
        return (1 + spread) * np.vecdot(self._weights, self._weights)[:, None]

    def held_out_residuals(self) -> Array:
        """Each unit's residual, about as it would be had the unit been left out."""
        white = self._whiten.mT @ self._centred
        leverage = self._weights * (1 + np.einsum("cpn,cpn->cn", white, white))
        return self.residuals / (1 - leverage).clip(min=1 - _MOST_LEVERAGE)

    def weights(self, features: Array) -> Array:
        """Those on the outcomes that give `predict(features)`, if no error is `shared`."""
        direction = (features - self.centre)[:, None] @ self._inverse
        return self._weights * (1 + (direction @ self._centred)[:, 0])

    def scores(self, features: Array) -> Array:
        """Each unit's share of the error of `predict(features)`."""
        direction = (features - self.centre)[:, None] @ self._inverse
        count = len(direction)
        pairs = direction.mT[:, : self._rank] * self.slopes[:, None, : self._rank]
        correction = (
            pairs.reshape(count, self._rank**2) @ self._errors.T - (direction @ self._shared)[:, 0]
        )
        return self.weights(features) * self.held_out_residuals() + self._weights * correction
