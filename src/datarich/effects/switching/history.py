"""Regressing outcomes on the treatment and on as much of the past as the data call for."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.core.words import counted
from datarich.data.observations import Observations
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT, Terms
from datarich.panel_models.interactive import Regression, Regressors, fit_interactive

MAX_LAGS = 6  # that are tried; each costs a period, and the cells after each gap
_PERIODS_PER_LAG = 6  # With fewer, lags and factors can pass for each other.
_LEAST_PERIODS = 4  # for one lag
_KEPT_SHARE = 0.5  # of the complete cells, which must have every lag
# The first lag is kept on less evidence, since it does the most harm if it is wrongly left out.
_FIRST_LAG_LEVEL = 0.1
LEVEL = 0.01
_TREND_DEGREE = 3  # which is exact for up to four treated periods
_TREND_LAGS = 1  # of the treatment, whose slopes follow the trend too if noise is correlated


class History:
    """A panel's rows, with each one's earlier rows. Without an order in time there are none."""

    def __init__(self, rows: Observations, positions: Array, ordered: bool) -> None:
        rows = rows.without_weightless()
        centred = rows.covariates - np.nanmean(rows.covariates[:, rows.complete], 1, keepdims=True)
        self.centre = np.nanmean(rows.outcomes)
        self.rows = replace(rows, outcomes=rows.outcomes - self.centre, covariates=centred)
        self.positions = positions
        self.ordered = ordered
        self.uneven = False
        # Where few periods are one step apart, as in a survey's waves, the last one seen stands in.
        if ordered and not self.most_lags() and positions[-1] - positions[0] >= len(positions):
            self.positions = np.arange(len(positions))
            self.uneven = True

    def _at(self, lag: int) -> Array:
        """The treatment, the outcome and the covariates, `lag` periods before each row."""
        rows = self.rows
        values = np.vstack([rows.treatments, rows.outcomes, rows.covariates])
        earlier = rows.earlier(self.positions, lag)
        return np.where(earlier >= 0, values[:, earlier], np.nan)

    def most_lags(self) -> int:
        """How many the panel can afford to try."""
        usable = self.rows.complete
        units = self.rows.unit[usable]
        typical = int(np.median(np.bincount(units)[units]))
        most = (
            np.clip(typical // _PERIODS_PER_LAG, typical >= _LEAST_PERIODS, MAX_LAGS) * self.ordered
        )
        for lag in range(1, most + 1):
            usable = usable & ~np.isnan(self._at(lag).sum(axis=0))
            if usable.sum() < _KEPT_SHARE * len(units):
                return lag - 1
        return int(most)

    def regressors(self, lags: int, *, lead: bool = False) -> tuple[Observations, Regressors]:
        """The rows that have them all: the treatment first, and with `lead` the next one last."""
        sources = np.r_[TREATMENT, OUTCOME, np.full(len(self.rows.covariates), OTHER)]
        wanted = [sources != OUTCOME, *[np.ones(len(sources), bool)] * lags]
        parts = dict(enumerate(wanted)) | ({-1: sources == TREATMENT} if lead else {})
        values = np.vstack([self._at(lag)[kept] for lag, kept in parts.items()])
        source = np.concatenate([sources[kept] for kept in parts.values()])
        lag = np.concatenate([np.full(kept.sum(), lag) for lag, kept in parts.items()])
        usable = ~np.isnan(values.sum(axis=0) + self.rows.outcomes)
        terms = Terms(source, lag, np.zeros_like(lag))
        values = np.ascontiguousarray(values[:, usable].T)
        return self.rows.only(usable), Regressors(terms, values, np.zeros((len(values), 0)))

    def fit(
        self, lags: int, rank: int | None, *, lead: bool = False, varying: bool = False
    ) -> Regression:
        """A `varying` effect may follow a cubic in time, and the unit's mean outcome."""
        rows, regressors = self.regressors(lags, lead=lead)
        if not len(rows):
            earlier = counted(lags, "earlier period")
            raise InputError(f"no cell has {earlier}{' and a next one' if lead else ''}")
        if varying:
            regressors = _with_variation(rows, self.positions, regressors)
        return fit_interactive(rows, self.positions, regressors, rank)

    def choose(self, rank: int | None, lags: int | None) -> Regression:
        """The fit with the longest lag that is significant, unless `lags` are given.

        An effect that differs between periods or units would pass for lags, so that is ruled out
        first.
        """
        most = self.most_lags() if lags is None else lags
        longest = self.fit(most, rank, varying=self.ordered)
        terms = longest.regressors.terms
        varying = longest.p_value((terms.modifier > 0) & (terms.lag == 0)) < LEVEL
        if effect_varies(longest) and not varying:
            longest = Regression(longest.absorbed, self.regressors(most)[1])
        lags = lags_called_for(longest) if lags is None else lags
        return longest if lags == most else self.fit(lags, rank, varying=varying)


def _with_variation(rows: Observations, positions: Array, regressors: Regressors) -> Regressors:
    treated = positions[rows.time[rows.treatments == 1]]
    degree = min(len(np.unique(treated)) - 1, _TREND_DEGREE)
    if degree < 1:
        return regressors
    levels = (rows.by_unit(rows.outcomes) / rows.by_unit(np.ones(len(rows))).clip(min=1))[rows.unit]
    if np.ptp(levels) > 0:
        regressors = regressors.times(levels / levels.std(), np.array([0]))
    time = np.interp(positions[rows.time], [treated.min(), treated.max()], [-1, 1])
    terms = regressors.terms
    recent = np.flatnonzero(terms.plain & (terms.source == TREATMENT) & (terms.lag <= _TREND_LAGS))
    for term in recent:  # The lag's come last, to be the ones dropped if a cohort is all there is.
        for polynomial in np.polynomial.legendre.legvander(time, degree).T[1:]:
            regressors = regressors.times(polynomial, np.array([term]))
    return regressors.centred(rows.treatments == 1)


def effect_varies(fit: Regression) -> bool:
    return bool(fit.regressors.terms.modifier.any())


def lags_called_for(fit: Regression) -> int:
    terms = fit.regressors.terms
    for lag in range(lags_of(fit), 0, -1):
        if fit.p_value((terms.lag == lag) & (terms.modifier == 0)) < (
            LEVEL if lag > 1 else _FIRST_LAG_LEVEL
        ):
            return lag
    return 0


def lags_of(fit: Regression) -> int:
    return int(fit.regressors.terms.lag.max())


def with_past_modifiers(fit: Regression, regressors: Regressors, target: Array) -> Regressors:
    """Let the effect depend on the last treatment, and on the last outcome, where it clearly does.

    They are measured from their means with the `target` weights, whose average effect is then the
    treatment's own slope.
    """
    terms = fit.regressors.terms
    arm = fit.rows.treatments - fit.rows.treatments.mean()
    last = np.flatnonzero(terms.plain & (terms.lag == 1))
    centred = (
        fit.regressors.values[:, last] - target @ fit.regressors.values[:, last] / target.sum()
    )
    if not len(last):
        return regressors
    trial = Regression(fit.absorbed, fit.regressors.times(arm, last, centred))
    added = np.arange(len(trial.free))[-len(last) :]
    clear = np.array([trial.p_value(np.arange(len(trial.free)) == j) < LEVEL for j in added])
    return regressors.times(arm, last[clear], centred[:, clear]) if clear.any() else regressors
