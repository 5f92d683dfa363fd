"""Regressing outcomes on the treatment and on the past."""

from dataclasses import replace
from typing import Any

import numpy as np

from datarich.core.arrays import Array, ratio, varies
from datarich.core.errors import InputError
from datarich.core.words import counted
from datarich.data.observations import Observations
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT, Terms
from datarich.panel_models.generalised import GeneralisedRegression
from datarich.panel_models.interactive import Regression, Regressors, fit_interactive
from datarich.panel_models.lags import KEPT_SHARE, most_lags
from datarich.panel_models.regression import shares
from datarich.panel_models.two_way import TwoWay

_PERIODS_PER_LAG = 6  # With fewer, lags and factors can pass for each other.
_LEAST_PERIODS = 4  # for one lag
LEVEL_TERMS = ("the unit's mean outcome", "that times its treated share")
TIME_TERMS = ("time", "its square", "its cube")  # which are exact for up to four treated periods
_LEAST_VARIANCE = 0.01  # of the other arm's, since an estimate may be below zero
_TREND_LAGS = 1  # of the treatment, whose slopes follow the trend too if noise is correlated


class LaggedPanel:
    """A panel's rows, with each one's earlier rows. Without an order in time there are none."""

    def __init__(self, rows: Observations, positions: Array, ordered: bool) -> None:
        rows = rows.without_weightless()
        centred = rows.covariates - np.nanmean(rows.covariates[:, rows.complete], 1, keepdims=True)
        self.centre = np.nanmean(rows.outcomes)
        self.rows = replace(rows, outcomes=rows.outcomes - self.centre, covariates=centred)
        # Beside the treatment, whose slope is their mean, the arms differ by these terms' slopes.
        self.arm_terms = np.zeros((0, len(rows)))
        if rows.arms is not None and np.nanmax(rows.arms) > 1:
            arms = rows.arms == np.arange(2, np.nanmax(rows.arms) + 1)[:, None]
            mix = arms @ shares(rows.weighted(rows.complete & rows.treated))
            self.arm_terms = arms - np.outer(mix, rows.treatments)
        self.positions = positions
        self.ordered = ordered
        self.uneven = False
        self.fits: dict[Any, Any] = {}  # that choosing has made, and estimating needs again
        # Where few periods are one step apart, as in a survey's waves, the last one seen stands in.
        if ordered and not self.most_lags() and positions[-1] - positions[0] >= len(positions):
            self.positions = np.arange(len(positions))
            self.uneven = True

    def _at(self, lag: int) -> Array:
        """The treatment, the outcome and the covariates, `lag` periods before each row."""
        rows = self.rows
        values = np.vstack([rows.treatments, rows.outcomes, rows.covariates, self.arm_terms])
        earlier = rows.earlier(self.positions, lag)
        return np.where(earlier >= 0, values[:, earlier], np.nan)

    def most_lags(self) -> int:
        """How many the panel can afford to try."""
        usable = self.rows.complete
        count = usable.sum()
        typical = int(self.rows.only(usable).typical_periods)
        most = most_lags(typical, _PERIODS_PER_LAG, int(typical >= _LEAST_PERIODS)) * self.ordered
        for lag in range(1, most + 1):
            usable = usable & ~np.isnan(self._at(lag).sum(axis=0))
            if usable.sum() < KEPT_SHARE * count:
                return lag - 1
        return int(most)

    def regressors(
        self, lags: int, *, leads: int = 0, outcomes: bool = True
    ) -> tuple[Observations, Regressors]:
        """The rows that have them all: the treatment first, and any `leads` of it last.

        The lags are of every variable or, without `outcomes`, of the treatment alone.
        """
        sources = np.r_[
            TREATMENT, OUTCOME, np.full(len(self.rows.covariates) + len(self.arm_terms), OTHER)
        ]
        parts = {0: sources != OUTCOME}
        parts |= dict.fromkeys(range(1, lags + 1), (sources == TREATMENT) | outcomes)
        parts |= dict.fromkeys(range(-leads, 0), sources == TREATMENT)
        values = np.vstack([self._at(lag)[kept] for lag, kept in parts.items()])
        source = np.concatenate([sources[kept] for kept in parts.values()])
        lag = np.concatenate([np.full(kept.sum(), lag) for lag, kept in parts.items()])
        usable = ~np.isnan(values.sum(axis=0) + self.rows.outcomes)
        if not usable.any():
            ahead = f" and {counted(leads, 'later one')}" if leads else ""
            raise InputError(f"no cell has {counted(lags, 'earlier period')}{ahead}")
        terms = Terms(source, lag, np.zeros_like(lag))
        values = np.ascontiguousarray(values[:, usable].T)
        return self.rows.only(usable), Regressors(terms, values, np.zeros((len(values), 0)))

    def fit(
        self,
        lags: int,
        rank: int | None,
        *,
        leads: int = 0,
        varying: bool = False,
        serial: float | None = None,
    ) -> Regression:
        """The pooled regression, of a treatment that switches or of a dose.

        A `varying` effect may follow a cubic in time, and the unit's mean outcome. With the noise's
        `serial` correlation, generalised least squares takes the place of the outcome's lags.
        """
        rows, regressors = self.regressors(lags, leads=leads, outcomes=serial is None)
        if varying:
            regressors = _with_variation(rows, self.positions, regressors)
        if serial is None:
            return fit_interactive(rows, self.positions, regressors, rank)
        static = fit_interactive(rows, self.positions, Regressors.present(regressors.values), rank)
        return GeneralisedRegression(static.absorbed, regressors, serial)


def _levels(rows: Observations) -> tuple[Array, Array]:
    """The mean outcome and the treated share of each row's unit, weighted by the arms' precision.

    Those are uncorrelated with the residuals r. A plain mean would follow the noisier arm, whose
    noise would pass for an effect that varies. The arms' variances v solve, in units of n cells,

        E r_t^2 = (1 - 2 / n) v_t + (the sum of its unit's v) / n^2.
    """
    given, outcomes = TwoWay(rows).residuals(np.column_stack([rows.treatments, rows.outcomes])).T
    slope = ratio(given @ outcomes, given @ given, empty=0)
    residuals = outcomes - slope * given
    arms = np.array([rows.treatments == 0, rows.treatments != 0])
    n = np.bincount(rows.unit)[rows.unit]
    expected = np.array([(1 - 2 / n) * arm + rows.by_unit(arm)[rows.unit] / n**2 for arm in arms])
    variances = np.linalg.lstsq(arms @ expected.T, arms @ residuals**2)[0]
    precision = 1 / ratio(variances, variances.max(), empty=1).clip(min=_LEAST_VARIANCE) @ arms
    weights = precision / rows.by_unit(precision)[rows.unit]
    # The periods' effects keep their plain mean, or they would add to the levels' noise.
    level = rows.outcomes / n + (weights - 1 / n) * (residuals + slope * rows.treatments)
    return rows.by_unit(level)[rows.unit], rows.by_unit(weights * rows.treatments)[rows.unit]


def _with_variation(rows: Observations, positions: Array, regressors: Regressors) -> Regressors:
    treated = positions[rows.time[rows.treatments == 1]]
    degree = min(len(np.unique(treated)) - 1, len(TIME_TERMS))
    if degree < 1:
        return regressors
    level, share = _levels(rows)
    # A unit's mean outcome has its effect times its share in it, which their product takes out.
    product = (level - level.mean()) * (share - share.mean())
    for name, modifier in zip(LEVEL_TERMS, (level, product), strict=True):
        if varies(modifier):
            regressors = regressors.times(modifier / modifier.std(), np.array([0]), name=name)
    time = np.interp(positions[rows.time], [treated.min(), treated.max()], [-1, 1])
    terms = regressors.terms
    recent = np.flatnonzero(terms.plain & (terms.source == TREATMENT) & (terms.lag <= _TREND_LAGS))
    for term in recent:  # The lag's come last, to be the ones dropped if a cohort is all there is.
        polynomials = np.polynomial.legendre.legvander(time, degree).T[1:]
        for name, polynomial in zip(TIME_TERMS, polynomials, strict=False):
            regressors = regressors.times(polynomial, np.array([term]), name=name)
    return regressors.centred(rows.treatments == 1)


def effect_varies(fit: Regression) -> bool:
    return bool(fit.regressors.terms.modifier.any())


def lags_of(fit: Regression) -> int:
    return int(fit.regressors.terms.lag.max())
