"""The screening loss of eq. 2.4.

The loss is L(w) = mean exp(-w' f) over centred statistics f. Its logarithm has the same
minimiser, is convex too and cannot overflow, so that is what is minimised.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.core.sandwich import sandwich

_CHUNK = 2048  # observations at a time, to stay in the processor's cache


class Screening:
    """For (k, n) centred statistics. `weights` are the observations' shares of the loss."""

    def __init__(self, statistics: Array, log_weights: Array | float = 0.0) -> None:
        self._statistics = statistics
        self._log_weights = log_weights

    def evaluate(self, point: Array) -> tuple[float, Array]:
        exponents = -point @ self._statistics
        self._peak = exponents.max()
        exponents += self._log_weights
        peak = exponents.max()
        exponents -= peak
        self.weights = np.exp(exponents, out=exponents)
        total = self.weights.sum()
        self.weights /= total
        self._gradient = -(self._statistics @ self.weights)
        return float(peak + np.log(total / len(exponents))), self._gradient

    def _moment(self, weights: Array) -> Array:
        moment = np.zeros((len(self._statistics),) * 2)
        for start in range(0, len(weights), _CHUNK):
            rows = slice(start, start + _CHUNK)
            part = self._statistics[:, rows] * np.sqrt(weights[rows])
            moment += part @ part.T
        return moment

    def hessian(self) -> Array:
        moment = self._moment(self.weights)
        return moment + np.diag(1e-13 * np.diag(moment)) - np.outer(self._gradient, self._gradient)

    def covariance(self) -> Array:
        """Theorem 2.2's sandwich."""
        return sandwich(inverse(self._moment(self.weights)), self._moment(self.weights**2))

    def unbounded(self) -> bool:
        # Were zero inside the statistics' convex hull, some term would be at least 1.
        return bool(self._peak < 0)
