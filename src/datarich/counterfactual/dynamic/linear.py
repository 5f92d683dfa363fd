"""The linear models: least squares within units, less the bias that earlier errors bring.

A lagged outcome holds earlier errors, and with feedback so does the treatment. So does a residual,
once the unit's own terms are taken out (Nickell, 1981). With P the projection on those terms, R_ts
what the error of period s adds to a regressor in period t, and v_s that error's variance, the
regressor's product with the residuals has the mean

    - sum_t sum_s P_ts R_ts v_s,

which is subtracted from the normal equations (Breitung, Kripfganz and Hayakawa, 2022). With
feedback, R needs the treatment's own equation, and both are corrected together.
"""

from typing import NamedTuple

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.within import Within
from datarich.panel_models.autoregression import OUTCOME, TREATMENT, responses_by_period
from datarich.panel_models.equations import Solved
from datarich.panel_models.fixed_point import amplification, nearest_root

_PASSES = 3  # The correction needs the errors' variances, which each pass takes from the last.


class Corrected(NamedTuple):
    """Each equation's solution, and what to add to the outcomes before units' terms are fitted."""

    solved: list[Solved]
    unit_offsets: Array | float


class _Correction:
    """For one equation, with the errors' variances in the proportions that `beta` leaves.

    `responses` are (variable, t, s), to the equation's own error, in natural units.
    """

    def __init__(self, within: Within, beta: Array) -> None:
        self.within = within
        self.design = within.design
        self.own_slope = within.typical_slope(beta)
        self._residuals = within.residuals(beta)
        self._variances = within.variances(self._residuals)
        self._columns = np.moveaxis(self.design.own_span, -1, 0)
        sums = (self._columns.mT @ (self._columns * self._variances)).sum(axis=0)
        self._lag_sums = sums / within.squares(beta)
        self._in_residuals: Array | float = 0.0
        self._from_slopes: Array | float = 0.0
        self.in_outcomes: Array | float = 0.0

    def allow_for_unit_slopes(self, responses: Array) -> None:
        """With feedback and unit slopes, P itself depends on the errors.

        By Stein's lemma, E[g(e)'e] = sum_s v_s E[d g_s / d e_s]. Let w give a unit's slope, R be
        the treatment's responses, h = sum_s v_s (P R)_ss and q = R (v w). Differentiating P, the
        bias goes if (I - P) q - h w is added to the residuals, and q + h w to the outcomes from
        which the unit's terms are fitted.
        """
        within = self.within
        moved = responses[TREATMENT] * within.size / self.design.scale[self.design.own[0]]
        weights = within.slope_weights
        h = ((self._columns * self._variances) @ moved.T * self._columns).sum(axis=(0, 2))[:, None]
        q = (self._variances * weights) @ moved.T * self.design.used
        self._in_residuals = within.demeaned(q) - h * weights
        self._from_slopes = self.design.collect(self.design.x * self._in_residuals).sum(axis=0)
        self.in_outcomes = (q + h * weights) * within.size

    def _regressors(self) -> list[tuple[int, int, int, float]]:
        """The row, source and lag of each one that responds, and its units over the error's."""
        design = self.design
        return [
            (j, design.terms.source[j], design.terms.lag[j], self.within.size / design.scale[j])
            for j in self.within.responding.tolist()
        ]

    def shift(self, beta: Array, responses: Array) -> Array:
        """What the correction adds to least squares."""
        periods = len(self._lag_sums)
        sums = np.zeros(self.design.index.shape)
        for j, source, lag, scale in self._regressors():
            earlier = responses[source, : periods - lag]
            sums[j, lag:] = scale * np.vecdot(self._lag_sums[lag:], earlier)
        bias = np.bincount(self.design.index.ravel(), sums.ravel()) * self.within.squares(beta)
        return self.within.inverse @ (bias + self._from_slopes)

    def steps(self, responses: Array) -> Array:
        """Each unit's corrected equations, times the inverse of least squares' own derivative."""
        cells = self.design.x * (self._residuals + self._in_residuals)
        periods = cells.shape[2]
        for column in self._columns:
            held = (column * self._variances) @ responses.mT
            for j, source, lag, scale in self._regressors():
                cells[j, :, lag:] += scale * column[:, lag:] * held[source, :, : periods - lag]
        return self.design.collect(cells) @ self.within.inverse


class _System:
    """The outcome's equation, and then any for the treatment, with all coefficients in one row."""

    def __init__(self, equations: list[Within], beta: Array) -> None:
        self.cuts = np.cumsum([within.design.size for within in equations])[:-1]
        self._lags = max(1, *(within.design.terms.lag.max() for within in equations))
        self.corrections = list(map(_Correction, equations, np.split(beta, self.cuts)))
        if equations[0].design.own and len(equations) > 1:
            self.corrections[0].allow_for_unit_slopes(self.responses(beta)[OUTCOME])

    def responses(self, beta: Array) -> Array:
        periods = self.corrections[0].design.used.shape[1]
        direct = np.zeros((2, self._lags + 1, 2, periods))
        for each, part in zip(self.corrections, np.split(beta, self.cuts), strict=True):
            slopes = each.within.direct(part, each.own_slope, self._lags)
            direct[each.design.spec.explained] = slopes
        return responses_by_period(direct)

    def shift(self, beta: Array) -> Array:
        responses = self.responses(beta)
        parts = zip(self.corrections, np.split(beta, self.cuts), strict=True)
        return np.concatenate([c.shift(b, responses[c.design.spec.explained]) for c, b in parts])

    def steps(self, beta: Array) -> Array:
        responses = self.responses(beta)
        return np.hstack([c.steps(responses[c.design.spec.explained]) for c in self.corrections])


def _plain(within: Within) -> Solved:
    design = within.design
    scores = design.collect(design.x * within.residuals(within.least_squares))
    return within.natural(within.least_squares, scores @ within.inverse)


def fit_linear(equations: list[Within]) -> Corrected:
    """The outcome's equation comes first, and the treatment's follows if there is feedback."""
    spec = equations[0].design.spec
    if not (spec.unit_effects and (spec.lags or len(equations) > 1)):
        return Corrected(list(map(_plain, equations)), 0.0)
    least_squares = np.concatenate([within.least_squares for within in equations])
    scale = np.concatenate([within.scale for within in equations])
    beta = least_squares
    for _ in range(_PASSES):
        beta = nearest_root(least_squares, _System(equations, beta).shift, scale)
    system = _System(equations, beta)
    moving = [
        w.free & np.isin(range(w.design.size), w.design.index[w.responding]) for w in equations
    ]
    amplified = amplification(beta, system.shift, scale, np.concatenate(moving))
    influence = system.steps(beta) @ amplified.T
    parts = np.split(beta, system.cuts), np.split(influence, system.cuts, axis=1)
    solved = list(map(Within.natural, equations, *parts))
    return Corrected(solved, system.corrections[0].in_outcomes)
