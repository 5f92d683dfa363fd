"""Many small regressions at once. `features` are (regressions, p, units) throughout."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.newton import Local, newton

_INTERCEPT_RIDGE = 1e-3  # which keeps it finite where no unit has the event
_LOGISTIC_TOLERANCE = 1e-3  # in twice the log likelihood, before the last step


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
