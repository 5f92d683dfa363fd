"""One cohort of adopters beside the units that are not yet treated.

Arrays are (periods from adoption on, units). A cell's effect is its residual from the controls'
regression on the factor proxies. A `share` of the cohort's mean then comes from weighted controls
instead, which follow weak factors and curvature that the regression misses.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import effective_size
from datarich.core.linear import whitened
from datarich.core.words import counted
from datarich.data.adoption import Adoption
from datarich.effects.cells import Cells
from datarich.effects.estimates import count_clusters
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.history import SPARE_PERIODS, Histories, read_histories
from datarich.effects.staggered.unit_weights import find_tilt, tilted
from datarich.panel_models.corrected import CorrectedRegression
from datarich.panel_models.regression import shares, weighted_mean
from datarich.panel_models.unit_noise import moderated_by_size

MIN_GROUP = 5  # units, to estimate a variance from
UNITS_PER_COEFFICIENT = 3  # With fewer, the correction for noise is unstable.
NO_HISTORY = "no outcome is seen in the periods before adoption"


def controls_needed(slopes: int) -> int:
    """For one period's regression. A mean alone needs two, to have a variance."""
    return UNITS_PER_COEFFICIENT * (slopes + 1) if slopes else 2


def not_yet_treated(cells: Cells, adoption: Adoption, start: int, end: int) -> Array:
    """The numbers of a cohort's units and of its controls, which have a history before `end`."""
    return np.flatnonzero((adoption.starts >= start) & cells.control[:, :end].any(axis=1))


def by_period(cells: Cells) -> Cells:
    """The same, with each period's cells side by side in memory, which `_columns` reads fastest."""
    tables = {name: getattr(cells, name) for name in ("outcomes", "control", "weights")}
    return replace(cells, **{n: np.asfortranarray(t) for n, t in tables.items() if t is not None})


def _columns(table: Array, units: Array, start: int = 0, end: int | None = None) -> Array:
    """(periods, units), from a (units, periods) table."""
    return table.T[start:end].take(units, axis=1)


def untreated_outcomes(cells: Cells, units: Array) -> Array:
    outcomes = _columns(cells.outcomes, units)
    np.putmask(outcomes, ~_columns(cells.control, units), np.nan)
    return outcomes.T


def _sizes(cells: Cells, units: Array, end: int) -> Array:
    """Their mean weights in the periods before `end`."""
    if cells.weights is None:
        return np.take(cells.control[:, :end].any(axis=1), units).astype(float)
    control = _columns(cells.control, units, end=end)
    weights = _columns(cells.weights, units, end=end)
    return ratio((control * weights).sum(axis=0), control.sum(axis=0), empty=0)


def histories_of(
    cells: Cells, units: Array, end: int, start: int, spec: FactorAdjustment
) -> Histories:
    """From the periods before `end`, for those from `start` on."""
    weights = _sizes(cells, units, end)
    future = np.arange(start, cells.outcomes.shape[1])
    return read_histories(untreated_outcomes(cells, units), weights, end, future, spec)


def regressors(cells: Cells, units: Array, start: int, history: Histories) -> tuple[Array, Array]:
    """Features and outcomes for each period from `start` on."""
    covariates = cells.covariates[:, units, start:].transpose(2, 0, 1)
    proxies = np.broadcast_to(history.proxies, (len(covariates), *history.proxies.shape))
    features = np.concatenate([proxies, covariates], axis=1) if covariates.size else proxies
    return features, _columns(cells.outcomes, units, start) - history.baseline


class Comparison:
    """`units` are those with a history, `cohort` numbers the adopters among them, and `answerable`
    marks the cohort's cells that have an effect. The panel's weights apply to the cohort and to its
    `controls` alike, so both stand for the same population. Controls are weighted to match the
    cohort's cells that are in the `target`.
    """

    def __init__(
        self,
        cells: Cells,
        adoption: Adoption,
        start: int,
        spec: FactorAdjustment,
        target: Array | None = None,
    ) -> None:
        self.start = start
        self._correct_noise = spec.correct_noise
        end = adoption.history_end(start, spec.anticipation or 0)
        units = not_yet_treated(cells, adoption, start, end)
        history = histories_of(cells, units, end, start, spec)
        self.units = units
        self._clusters = cells.clusters_of(units)
        self.history = history
        features, self._outcomes = regressors(cells, units, start, history)
        self.controls = _columns(cells.control, units, start) & history.usable
        self._least = controls_needed(history.rank)
        # With too few controls for slopes in every period, the covariates' pooled ones stand alone.
        self.counts = self.controls.sum(axis=1)
        fewest = self.counts[self.counts >= self._least].min(initial=len(units))
        self.by_period = fewest >= controls_needed(features.shape[1])
        self._features = features if self.by_period else features[:, : history.rank]
        self.cohort = np.flatnonzero(adoption.starts[units] == start)
        self.adopters = units[self.cohort]
        self.answerable = cells.treated[self.adopters, start:].T & history.usable[self.cohort]
        self.answerable &= self.counts[:, None] >= self._least
        weights = 1.0 if cells.weights is None else _columns(cells.weights, units, start)
        weights = np.broadcast_to(weights, self.controls.shape)
        wanted = self.answerable & (True if target is None else target[self.adopters, start:].T)
        self._weights = wanted * weights[:, self.cohort]
        self._control_weights = self.controls * weights
        self.noise, self.noise_df = moderated_by_size(
            history.noise, history.noise_df, _sizes(cells, units, end)
        )

    def reasons(self) -> Array:
        """Why each of the cohort's cells that is not answerable is not."""
        few_controls = [
            f"too few units are still untreated: {count}, and {self._least} are needed"
            for count in self.counts
        ]
        rank = self.history.rank
        short = NO_HISTORY
        if rank:
            short = (
                f"too short a history: {counted(rank, 'factor')} must be told apart in at least "
                f"{rank + SPARE_PERIODS} periods"
            )
        usable = self.history.usable[self.cohort]
        return np.where(usable, np.array(few_controls, object)[:, None], short)

    @cached_property
    def fit(self) -> CorrectedRegression:
        errors = self.history.errors if self._correct_noise else 0 * self.history.errors
        return CorrectedRegression(self._features, self._outcomes, self._control_weights, errors)

    @cached_property
    def held_out(self) -> Array:
        return self.fit.held_out_residuals * self.controls

    def goal(self, weights: Array) -> Array:
        """The mean features of some of the cohort's cells, in each period."""
        return weighted_mean(self._features[..., self.cohort], shares(weights))

    @cached_property
    def _tilt(self) -> Array:
        """One for all periods, in which each control counts by those that it serves."""
        shapes = self.history.shapes
        prior = ratio(self._weights.sum(axis=1), self._control_weights.sum(axis=1), empty=0)
        prior = prior @ self._control_weights
        goal = shares(self._weights.sum(axis=0)) @ shapes[self.cohort]
        serving = shapes.T.compress(prior > 0, axis=1).T
        return find_tilt(serving, prior[prior > 0], goal, int((self._weights > 0).sum()))

    @cached_property
    def unit_weights(self) -> Array:
        return tilted(self.history.shapes @ self._tilt, self._control_weights)

    @cached_property
    def _matched(self) -> tuple[Array, Array]:
        """The weighted controls' mean features, and the cohort's proxies less theirs."""
        features = weighted_mean(self._features, self.unit_weights)
        mismatch = self.goal(self._weights) - features
        mismatch[:, self.history.rank :] = 0
        return features, mismatch

    def shift(self) -> Array:
        """What the weighted controls add to each period's effects, at a share of one."""
        left = np.vecdot(self.unit_weights, self.fit.residuals)
        return np.vecdot(self.fit.slopes, self._matched[1]) - left

    def bias(self) -> Array:
        """That of the shift, if the factor model is right.

        The weights leave some of the factors unmatched. They also match the proxies' noise, of
        which a tilt t takes up E L' t, for its covariance E and the loadings L.
        """
        history = self.history
        rank = history.rank
        errors = (self.unit_weights @ history.errors).reshape(len(self.controls), rank, rank)
        unmatched = self._matched[1][:, :rank] + errors @ (self._tilt @ history.loadings)
        return np.vecdot(self.fit.slopes[:, :rank], unmatched)

    def effects(self, share: float) -> Array:
        return self.fit.residuals[:, self.cohort] + (share * self.shift()[:, None] if share else 0)

    def scores(self, goal: Array, share: float) -> Array:
        """The controls' shares of the error in the untreated mean at the `goal`."""
        if not share:
            return self.fit.scores(goal)
        features, mismatch = self._matched
        weighted = self.unit_weights * self.held_out - self.fit.scores(features)
        return self.fit.scores(goal - share * mismatch) + share * weighted

    def implied_weights(self, goal: Array, share: float) -> Array:
        """(periods, units): the untreated mean at the `goal` is these times the controls' y - B."""
        if not share:
            return self.fit.weights(goal)
        features, mismatch = self._matched
        weighted = self.unit_weights - self.fit.weights(features)
        return self.fit.weights(goal - share * mismatch) + share * weighted

    def leverage(self, share: float) -> Array:
        """What the controls' errors add to the variance of the cohort's cells, as a share."""
        extra = np.vecdot(self.unit_weights, self.unit_weights)[:, None] * share**2 if share else 0
        return self.fit.leverage(self._features[..., self.cohort]) + extra

    @cached_property
    def covariance(self) -> Array:
        """Between periods, of the residuals of a unit whose `noise` is one."""
        scaled = self.held_out / np.sqrt(self.noise)
        controls = self.controls.astype(float)
        return scaled @ scaled.T / (controls @ controls.T).clip(min=1)

    def earlier_residuals(self) -> Array:
        """(units, history's times): what the factors and each unit's own level leave."""
        history = self.history
        residuals = history.paths - history.proxies.T @ history.loadings.T
        return _centred(residuals - _mean(residuals, self._control_weights.max(axis=0)))

    def selection(self, rank: int) -> tuple[float, float]:
        """The bias that the histories predict for plain difference-in-differences, and its
        variance if adoption is at random. Both are for the weighted sum over the cohort's cells.

        The controls' outcomes are regressed on the first `rank` principal components of the
        histories, which even a history too short for its factors has. A group's size counts its
        clusters, or is its effective size if that is smaller.
        """
        centred = np.where(self.controls, self._outcomes - self.fit.level[:, None], 0)
        outcomes = self._weights.sum(axis=1) @ centred
        weights = np.zeros((2, len(outcomes)))
        weights[0, self.cohort] = self._weights.max(axis=0)
        weights[1] = self._control_weights.max(axis=0)
        components = whitened(self.history.shapes, rank)
        cohort, controls = shares(weights) @ components
        root = np.sqrt(shares(weights[1]))
        slopes = np.linalg.lstsq((components - controls) * root[:, None], outcomes * root)[0]
        sizes = np.minimum(count_clusters(weights.T > 0, self._clusters), effective_size(weights))
        return (cohort - controls) @ slopes, np.sum(
            ((components - controls) @ slopes * root) ** 2
        ) * np.sum(1 / sizes)

    def earlier_shift(self) -> Array:
        """As `shift`, at the history's times."""
        paths = self.history.paths
        cohort = self._weights.sum(axis=0)
        controls = _mean(paths, self._weights.sum(axis=1) @ self.unit_weights)
        regression = _mean(self.earlier_residuals()[self.cohort], cohort)
        return _centred(_mean(paths[self.cohort], cohort) - controls - regression)


def _centred(values: Array) -> Array:
    """Less the mean of those that are known along the last axis."""
    known = ~np.isnan(values)
    return values - ratio(np.nansum(values, axis=-1), known.sum(axis=-1), empty=0)[..., None]


def _mean(values: Array, weights: Array) -> Array:
    """Of the values that are known in each column."""
    return ratio(weights @ np.nan_to_num(values), weights @ ~np.isnan(values), empty=0)
