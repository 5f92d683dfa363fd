"""One cohort of adopters beside the units that are not yet treated.

Arrays are (periods from adoption on, units). A cell's effect is its residual from the controls'
regression on the factor proxies. A `share` of the cohort's mean then comes from weighted controls
instead, which follow weak factors and curvature that the regression misses.
"""

from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import effective_size
from datarich.core.words import counted
from datarich.effects.cells import Cells
from datarich.effects.estimates import count_clusters
from datarich.effects.staggered.history import SPARE_PERIODS, History, read_history
from datarich.effects.staggered.unit_weights import find_tilt, tilted
from datarich.effects.unit_noise import moderated
from datarich.panel_models.regression import CorrectedRegression, shares, weighted_mean

MIN_GROUP = 5  # units, to estimate a variance from
UNITS_PER_COEFFICIENT = 3  # With fewer, the correction for noise is unstable.
NO_HISTORY = "no outcome is seen in the periods before adoption"
_MOST_DIFFERENCE = 0.25  # in standard deviations, the usual limit for groups that are alike
_BY_CHANCE = 0.003  # as rare as three standard errors


def history_of(cells: Cells, units: Array, start: int, rank: int | None) -> History:
    outcomes = np.where(cells.control[units], cells.outcomes[units], np.nan)
    weights = cells.weighted(cells.control)[units, :start].sum(axis=1)
    weights = weights / cells.control[units, :start].sum(axis=1).clip(min=1)
    return read_history(outcomes, weights, cells.clusters_of(units), start, rank)


def regressors(cells: Cells, units: Array, start: int, history: History) -> tuple[Array, Array]:
    """Features and outcomes for each period from `start` on."""
    covariates = cells.covariates[:, units, start:].transpose(2, 0, 1)
    proxies = np.broadcast_to(history.proxies, (len(covariates), *history.proxies.shape))
    features = np.concatenate([proxies, covariates], axis=1)
    return features, cells.outcomes[units, start:].T - history.baseline


class Comparison:
    """`units` are those with a history, `cohort` numbers the adopters among them, and `answerable`
    marks the cohort's cells that have an effect. The panel's weights apply to the cohort and to its
    `controls` alike, so both stand for the same population.
    """

    def __init__(self, cells: Cells, starts: Array, start: int, rank: int | None) -> None:
        self.start = start
        self.units = units = np.flatnonzero(
            (starts >= start) & cells.control[:, :start].any(axis=1)
        )
        self._clusters = cells.clusters_of(units)
        self.history = history = history_of(cells, units, start, rank)
        self._features, self._outcomes = regressors(cells, units, start, history)
        self.controls = cells.control[units, start:].T & history.usable
        self._least = max(MIN_GROUP, UNITS_PER_COEFFICIENT * (self._features.shape[1] + 1))
        self.cohort = np.flatnonzero(starts[units] == start)
        self.adopters = units[self.cohort]
        self.answerable = cells.treated[self.adopters, start:].T & history.usable[self.cohort]
        self.answerable &= self.controls.sum(axis=1, keepdims=True) >= self._least
        weights = 1.0 if cells.weights is None else cells.weights[units, start:].T
        weights = np.broadcast_to(weights, self.controls.shape)
        self._weights = self.answerable * weights[:, self.cohort]
        self._control_weights = self.controls * weights
        self.noise, self.noise_df = moderated(history.noise, history.noise_df)

    def reasons(self) -> Array:
        """Why each of the cohort's cells that is not answerable is not."""
        few_controls = [
            f"too few units are still untreated: {count}, and {self._least} are needed"
            for count in self.controls.sum(axis=1)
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
        errors = self.history.errors
        return CorrectedRegression(self._features, self._outcomes, self._control_weights, errors)

    @cached_property
    def held_out(self) -> Array:
        return self.fit.held_out_residuals() * self.controls

    def goal(self, weights: Array) -> Array:
        """The mean features of some of the cohort's cells, in each period."""
        return weighted_mean(self._features[..., self.cohort], shares(weights))

    @cached_property
    def _tilt(self) -> Array:
        """One for all periods, in which each control counts by those that it serves."""
        shapes = self.history.shapes
        prior = self._weights.sum(axis=1) @ shares(self._control_weights)
        goal = shares(self._weights.sum(axis=0)) @ shapes[self.cohort]
        return find_tilt(shapes[prior > 0], prior[prior > 0], goal, int(self.answerable.sum()))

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

    def leverage(self, share: float) -> Array:
        """What the controls' errors add to the variance of the cohort's cells, as a share."""
        extra = np.vecdot(self.unit_weights, self.unit_weights)[:, None] * share**2 if share else 0
        return self.fit.leverage(self._features[..., self.cohort]) + extra

    @cached_property
    def covariance(self) -> Array:
        """Between periods, of the residuals of a unit whose `noise` is one."""
        scaled = self.held_out / np.sqrt(self.noise)
        return scaled @ scaled.T / ((1.0 * self.controls) @ self.controls.T).clip(min=1)

    def earlier_residuals(self) -> Array:
        """(units, history's times): what the factors leave, less the mean of the controls'."""
        history = self.history
        residuals = history.paths - history.proxies.T @ history.loadings.T
        return residuals - _mean(residuals, self._control_weights.max(axis=0))

    def left_in_history(self) -> float:
        """A z statistic, for whether the controls' earlier residuals predict their later ones.

        It is the sum over pairs of controls of (e_i'e_j)(r_i'r_j), whose mean is otherwise zero.
        """
        used = self.controls.max(axis=0)
        sizes = np.sqrt(self.noise[used, None])
        earlier = np.nan_to_num(self.earlier_residuals()[used]) / sizes
        later = (self.fit.residuals * self.controls).T[used] / sizes
        pairs = ((earlier.T @ later) ** 2).sum() - np.vecdot(earlier, earlier) @ np.vecdot(
            later, later
        )
        spread = np.linalg.norm(earlier.T @ earlier) * np.linalg.norm(later.T @ later) / len(later)
        return float(pairs / max(np.sqrt(2) * spread, 1e-300))

    def unbalanced(self) -> bool:
        """Whether the cohort's history clearly differs from its controls', and by much.

        The Mahalanobis distance D between their mean changes is the normalised difference of
        Imbens and Rubin (2015). By chance, D^2 / (1 / n_1 + 1 / n_0) is at most chi-squared, for
        the groups' numbers of clusters, or their effective sizes if those are smaller.
        """
        from scipy.special import chdtrc

        changes = np.diff(self.history.shapes)
        weights = np.zeros((2, len(changes)))
        weights[0, self.cohort] = self._weights.max(axis=0)
        weights[1] = self._control_weights.max(axis=0)
        cohort, controls = shares(weights) @ changes
        difference = cohort - controls
        spread = np.atleast_2d(np.cov(changes[weights[1] > 0].T))
        squared = difference @ np.linalg.pinv(spread) @ difference
        sizes = np.minimum(count_clusters(weights.T > 0, self._clusters), effective_size(weights))
        chance = chdtrc(len(difference), squared / (1 / sizes).sum())
        return bool(squared > _MOST_DIFFERENCE**2 and chance < _BY_CHANCE)

    def earlier_shift(self) -> Array:
        """As `shift`, at the history's times."""
        paths = self.history.paths
        cohort = self._weights.sum(axis=0)
        controls = _mean(paths, self._weights.sum(axis=1) @ self.unit_weights)
        regression = _mean(self.earlier_residuals()[self.cohort], cohort)
        return _mean(paths[self.cohort], cohort) - controls - regression


def _mean(values: Array, weights: Array) -> Array:
    """Of the values that are known in each column."""
    return weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values)).clip(min=1e-300)
