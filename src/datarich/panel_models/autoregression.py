"""Least squares for a treatment and an outcome that follow their past, less the bias of lags.

    a_t = (lags of a and y) + (the unit's own terms) + u_t,
    y_t = (a_t, lags of a and y) + (the unit's own terms) + e_t.

A regressor holds earlier errors, and so does a residual once the unit's own terms are taken out
by a projection P (Nickell, 1981). If an error with variance s^2 adds r(h) to a variable h periods
later, the product of its lag l with the residuals has the mean

    - sum_d W(d) r(d - l),    W(d) = sum_i sum_t P_i(t, t - d) s^2_(i, t - d).

That is subtracted from the normal equations of both variables (compare Dhaene and Jochmans, 2016).
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array

TREATMENT = 0
OUTCOME = 1
OTHER = -1
_MAX_ITERATIONS = 200
_SETTLED = 1e-4  # a step, over the residuals' spread in units of the regressor's
_DIFFERENCE = 1e-4  # in the same units, for derivatives
# Near a unit root the correction follows the estimate one for one, and a derivative would give an
# endless error, where the true one only shrinks more slowly.
_MOST_AMPLIFICATION = 0.8


@dataclass(frozen=True)
class Terms:
    """Each regressor is `lag` periods of the variable `source` back, or is some `OTHER` one.

    It may be multiplied by a known modifier, numbered from 1, whose mean is about zero.
    """

    source: Array
    lag: Array
    modifier: Array

    def __len__(self) -> int:
        return len(self.lag)

    def __getitem__(self, kept: Array) -> "Terms":
        return Terms(self.source[kept], self.lag[kept], self.modifier[kept])

    @property
    def plain(self) -> Array:
        return (self.source != OTHER) & (self.modifier == 0) & (self.lag >= 0)

    @property
    def precede_treatment(self) -> Array:
        return (self.modifier == 0) & ((self.source == OTHER) | (self.lag > 0))


def responses(terms: Terms, slopes: Array, horizon: int) -> Array:
    """(error, variable, h): what u or e adds to a or y, from the (2, terms) slopes.

    An explosive process is damped to a unit root, since its bias would only feed itself.
    """
    plain = terms.plain
    order = max(terms.lag[plain].max(initial=0), 1)
    direct = np.zeros((2, order + 1, 2))
    direct[:, terms.lag[plain], terms.source[plain]] = slopes[:, plain]
    impact = np.array([[1, 0], [direct[OUTCOME, 0, TREATMENT], 1]])
    companion = np.eye(2 * order, k=-2)
    companion[:2] = impact @ direct[:, 1:].reshape(2, -1)
    companion /= max(np.abs(np.linalg.eigvals(companion)).max(), 1)
    states = np.zeros((2, 2 * order, 1))
    states[:, :2, 0] = impact.T
    while states.shape[2] < horizon:
        states = np.concatenate([states, companion @ states], axis=2)
        companion = companion @ companion
    return states[:, :2, :horizon]


class CorrectedEquations:
    """From the `gram` of the absorbed regressors, treatment and outcome, in that order.

    `lag_sums` is W, as (equation, modifier, d), over the equation's residual sum of squares.
    Without it the equations are those of least squares.
    """

    def __init__(self, terms: Terms, gram: Array, lag_sums: Array | None) -> None:
        self._terms = terms
        self._gram = gram
        k = len(terms)
        self.used = np.array([terms.precede_treatment, np.ones(k, bool)])
        self._inverses = np.zeros((2, k, k))
        for inverse, used in zip(self._inverses, self.used, strict=True):
            inverse[np.ix_(used, used)] = np.linalg.inv(gram[:k, :k][np.ix_(used, used)])
        self._least_squares = np.einsum("ejk,ke->ej", self._inverses, gram[:k, k:])
        # The floor is for a variable that is fitted exactly.
        squares = self._squares(self._least_squares) + 1e-12 * np.diag(gram)[k:] + 1e-100
        self._scale = np.sqrt(squares[:, None] / np.diag(gram)[:k])
        if lag_sums is None:
            lag_sums = np.zeros((2, terms.modifier.max(initial=0) + 1, 1))
        # Entry (equation, term, h) multiplies the response at horizon h.
        distance = np.arange(lag_sums.shape[2]) + terms.lag[:, None]
        inside = (distance > 0) & (distance < lag_sums.shape[2]) & (terms.source != OTHER)[:, None]
        self._weights = lag_sums[:, terms.modifier[:, None], distance * inside] * inside

    def _squares(self, slopes: Array) -> Array:
        weights = np.hstack([-slopes, np.eye(2)])
        return np.vecdot(weights @ self._gram, weights).clip(min=0)

    def correction(self, slopes: Array) -> Array:
        """The (2, terms) amounts that are added to the normal equations."""
        added = responses(self._terms, slopes, self._weights.shape[2])[:, self._terms.source]
        return self._squares(slopes)[:, None] * np.vecdot(self._weights, added) * self.used

    def _shift(self, slopes: Array) -> Array:
        return np.einsum("ejk,ek->ej", self._inverses, self.correction(slopes))

    def solve(self) -> Array:
        """By iterating from least squares, which reaches the true root before a false one.

        Near a unit root there may be none, and the result is where the equations come closest.
        """
        slopes = self._least_squares
        shortest = np.inf
        for _ in range(_MAX_ITERATIONS):
            step = self._least_squares + self._shift(slopes) - slopes
            length = float(np.linalg.norm(step / self._scale))
            if length > shortest:
                break
            slopes = slopes + step
            shortest = length
            if length < _SETTLED:
                break
        return slopes

    def influence(self, slopes: Array, scores: Array) -> Array:
        """Each unit's share of the outcome slopes' error, from its (units, 2, terms) equations."""
        k = len(self._terms)
        shift = self._shift(slopes)
        derivative = np.zeros((2 * k, 2 * k))
        for j in np.flatnonzero(self.used & self._terms.plain):
            step = np.zeros_like(slopes)
            step.flat[j] = _DIFFERENCE * self._scale.flat[j]
            derivative[:, j] = (shift - self._shift(slopes - step)).ravel() / step.flat[j]
        derivative /= max(
            np.linalg.eigvals(derivative).real.max(initial=0) / _MOST_AMPLIFICATION, 1
        )
        steps = np.einsum("ejk,iek->iej", self._inverses, scores).reshape(len(scores), -1)
        return steps @ np.linalg.inv(np.eye(2 * k) - derivative)[k:].T
