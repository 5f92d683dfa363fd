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
from datarich.panel_models.fixed_point import amplification, nearest_root

TREATMENT = 0
OUTCOME = 1
OTHER = -1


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

    def places(self, source: int) -> dict[int, int]:
        """The number of the plain term at each lag of the variable."""
        plain = np.flatnonzero(self.plain & (self.source == source))
        return {int(self.lag[j]): int(j) for j in plain}

    @property
    def precede_treatment(self) -> Array:
        return (self.modifier == 0) & ((self.source == OTHER) | (self.lag > 0))


def _reduced_form(direct: Array) -> tuple[Array, Array]:
    """The errors' impact and the companion matrix, from (equation, lag, variable) slopes."""
    impact = np.array([[1, 0], [direct[OUTCOME, 0, TREATMENT], 1]])
    companion = np.eye(2 * (direct.shape[1] - 1), k=-2)
    companion[:2] = impact @ direct[:, 1:].reshape(2, -1)
    return impact, companion


def _explosion(companion: Array) -> float:
    """The factor by which the process grows in each period, if it does."""
    return max(np.abs(np.linalg.eigvals(companion)).max(), 1)


def responses_by_period(direct: Array) -> Array:
    """(error, variable, t, s): what u_s or e_s adds to a_t or y_t, if slopes differ by period.

    `direct` is (equation, lag, variable, t). In the order a_0, y_0, a_1, ... the equations form a
    banded triangular matrix, whose inverse this is. It is damped as in `responses`.
    """
    from scipy.linalg.lapack import dtbtrs

    _, width, _, periods = direct.shape
    growth = _explosion(_reduced_form(direct.mean(axis=3))[1])
    bands = np.zeros((2 * width, 2 * periods))
    for equation, lag, variable in zip(*np.nonzero(direct.any(axis=3)), strict=True):
        slopes = direct[equation, lag, variable, lag:] / growth**lag
        bands[2 * lag + equation - variable, variable::2][: len(slopes)] = -slopes
    inverse = dtbtrs(bands, np.eye(2 * periods), uplo="L", diag="U")[0]
    return inverse.reshape(periods, 2, periods, 2).transpose(3, 1, 0, 2)


def responses(terms: Terms, slopes: Array, horizon: int) -> Array:
    """(error, variable, h): what u or e adds to a or y, from the (2, terms) slopes.

    An explosive process is damped to a unit root, since its bias would only feed itself.
    """
    plain = terms.plain
    order = max(terms.lag[plain].max(initial=0), 1)
    direct = np.zeros((2, order + 1, 2))
    direct[:, terms.lag[plain], terms.source[plain]] = slopes[:, plain]
    impact, companion = _reduced_form(direct)
    companion /= _explosion(companion)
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
        return nearest_root(self._least_squares, self._shift, self._scale)

    def influence(self, slopes: Array, scores: Array) -> Array:
        """Each unit's share of the outcome slopes' error, from its (units, 2, terms) equations."""
        moving = self.used & self._terms.plain
        steps = np.einsum("ejk,iek->iej", self._inverses, scores).reshape(len(scores), -1)
        return steps @ amplification(slopes, self._shift, self._scale, moving)[len(self._terms) :].T
