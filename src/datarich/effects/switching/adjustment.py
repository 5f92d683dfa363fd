"""The estimator by period: doubly robust regression on factors, corrected for their noise.

It is ours, not the thesis's, and docs/methods/switching.md describes it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import effective_size
from datarich.effects.arm_means import ColumnEffects, ProxyError, comparisons, shortage
from datarich.effects.cells import Cells, Estimand
from datarich.effects.covariates import less_covariates
from datarich.panel_models.corrected import CorrectedRegression
from datarich.panel_models.factors import fit_factors
from datarich.panel_models.proxies import Proxies, chunks
from datarich.panel_models.regression import (
    logistic,
    shares,
    weighted_mean,
)

MIN_SIDE = 10  # measurements, to estimate a unit's factors from
MIN_CELLS = 5  # observed ones, in the units that hold most of the panel
MIN_ARM = 10  # cells of a column, for a variance that means something
MIN_SUBSET = 5  # of a subset's units in each arm
CLIP = 0.1  # of an arm's share of the column
MAX_CLIPPED = 1 / 3  # of a column's cells, past which its effect is mostly extrapolation


def outcome_variables(cells: Cells) -> tuple[Array, Array]:
    """Values and masks for `fit_factors`: a variable for each measurement under each arm."""
    arms = [cells.control, cells.treated]
    return less_covariates(cells, cells.observed).T, np.stack([arm.T for arm in arms])


def _regress(
    features: Array,
    y: Array,
    weights: Array,
    errors: Array,
    added: Array,
    noise_covariance: Array | None,
    noise_sd: Array,
) -> CorrectedRegression:
    weights = shares(weights)
    shared = (
        None
        if noise_covariance is None
        else weighted_mean(noise_covariance, weights) * noise_sd[:, None]
    )
    return CorrectedRegression(
        features, y, weights, errors, (added * weights[:, None]) @ added.mT, shared
    )


class Adjuster:
    """The factors and propensities of a panel, from which any of its column effects follow.

    A rank that is None is chosen. `time_axis` is 0 if the columns are in order of time, and 1 if
    the rows are.
    """

    small_sample = True

    def __init__(
        self,
        cells: Cells,
        rank: int | None,
        assignment_rank: int | None = None,
        time_axis: int = 0,
        correct_noise: bool = True,
    ) -> None:
        self.cells = cells
        self._correct_noise = correct_noise
        observed = cells.observed
        self._outcome = Proxies(
            fit_factors(*outcome_variables(cells), rank=rank, time_axis=time_axis),
            ordered=time_axis == 0,
        )
        self._assignment = Proxies(
            fit_factors(
                cells.treated.T, observed.T[None], rank=assignment_rank, time_axis=time_axis
            )
        )
        self.ranks = {"outcome": self._outcome.rank, "assignment": self._assignment.rank}
        self._fitted = np.empty(observed.shape, order="F")
        for columns in chunks(*observed.shape):
            self._fitted[:, columns] = logistic(
                self._error_free(columns), cells.treated.T[columns], observed.T[columns]
            ).T
        share = cells.treated.sum(axis=0) / observed.sum(axis=0).clip(min=1)
        share = share.clip(1e-6, 1 - 1e-6)
        self._limits = CLIP * share, 1 - CLIP * (1 - share)

    @property
    def propensity(self) -> Array:
        return self._fitted.clip(*self._limits)

    @property
    def residuals(self) -> tuple[Array, Array]:
        """The (measurements, units) residuals of the outcomes and of the treatments."""
        return self._outcome.residuals, self._assignment.residuals

    def error_scale(self, estimand: Estimand) -> float:
        """sigma nu: the noise's spread, times that of the overall effect's Riesz representer."""
        cells = self.cells
        p = self.propensity
        contrast = cells.treated / p - cells.control / (1 - p)
        representer = cells.weighted(contrast * (p if estimand == "att" else 1))
        representer /= cells.weighted(cells.target(estimand, None)).sum()
        counts = np.array([cells.control.sum(axis=0), cells.treated.sum(axis=0)])
        return float(np.sqrt((counts * self._outcome.noise_sd**2).sum() * (representer**2).sum()))

    def answered(self) -> Array:
        """Whether each column has an ATE."""
        regressors = self._outcome.rank + self._assignment.rank + len(self.cells.covariates)
        return self._notes(regressors, None, self._clipped("ate", self.cells.observed)) == ""

    def _clipped(self, estimand: Estimand, target: Array) -> Array:
        """The ATT needs controls like the treated, but no treated like the controls."""
        lacking = self._fitted > self._limits[1]
        if estimand == "ate":
            lacking |= self._fitted < self._limits[0]
        return (lacking & target).sum(axis=0) / target.sum(axis=0).clip(min=1)

    def _error_free(self, columns: slice) -> Array:
        """Regressors whose noise, if any, has nothing to do with the outcomes' noise."""
        covariates = self.cells.covariates[:, :, columns].transpose(2, 0, 1)
        return np.concatenate([self._assignment.without(columns)[0], covariates], axis=1)

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        cells = self.cells
        factors = self._outcome
        (n, m) = cells.outcomes.shape
        target = cells.target(estimand, units)
        wanted = cells.weighted(target)
        means = np.zeros((2, m))
        slopes = np.zeros((2, m, factors.rank))
        imputed, weighted, sizes = np.zeros((3, 2, m))
        scores = np.zeros((n, m), order="F")
        for columns in chunks(n, m):
            noisy, added = factors.without(columns)
            noise_covariance = factors.noise_covariance(columns) if factors.serial else None
            parts = [noisy, self._error_free(columns)]
            if units is not None:  # The subset's own intercepts keep the estimate doubly robust.
                parts.append(np.broadcast_to(units, (len(noisy), 1, n)))
            features = np.concatenate(parts, axis=1)
            y = np.ascontiguousarray(cells.outcomes.T[columns])
            p = self._fitted.T[columns].clip(*(limit[columns, None] for limit in self._limits))
            goal = weighted_mean(features, shares(wanted.T[columns]))
            for arm, members in enumerate((cells.control.T[columns], cells.treated.T[columns])):
                weights = members * (p if estimand == "att" else 1) / (p if arm else 1 - p)
                if cells.weights is not None:  # The residuals' mean must be that wanted, too.
                    weights = weights * cells.weights.T[columns]
                noise = factors.errors, added, noise_covariance, factors.noise_sd[arm, columns]
                if not self._correct_noise:
                    noise = 0 * factors.errors, 0 * added, None, noise[-1]
                fit = _regress(features, y, weights, *noise)
                means[arm, columns] = fit.predict(goal)
                slopes[arm, columns] = fit.slopes[:, : factors.rank]
                scores.T[columns] += fit.scores(goal)
                weights = weights if units is None else weights * units
                weighted[arm, columns] = np.vecdot(shares(weights), y)
                sizes[arm, columns] = effective_size(weights)
                imputed[arm, columns] = _regress(features, y, 1.0 * members, *noise).predict(goal)

        clipped = self._clipped(estimand, target)
        details = comparisons(imputed, weighted, sizes) | {"share_clipped": clipped}
        unit_shares = shares(wanted.sum(axis=1))
        factor_error = (unit_shares**2 @ factors.errors).reshape(factors.rank, factors.rank)
        notes = self._notes(features.shape[1], units, clipped)
        return ColumnEffects(means, scores, notes, details, ProxyError(slopes, factor_error))

    def _notes(self, regressors: int, units: Array | None, clipped: Array) -> Array:
        least = max(MIN_ARM, 2 * (regressors + 1))
        notes = shortage(self.cells, None, least)
        if units is not None:
            notes = np.where(notes == "", shortage(self.cells, units, MIN_SUBSET), notes)
        for column in np.flatnonzero((notes == "") & (clipped > MAX_CLIPPED)):
            notes[column] = (
                f"no overlap: {clipped[column]:.0%} of cells have no counterpart in the other arm"
            )
        return notes


def too_small(shape: tuple[int, ...], counts: Array) -> str:
    """Why a panel whose units have these numbers of cells cannot support factors, if it cannot."""
    if shape[1] >= MIN_SIDE and counts[counts >= MIN_CELLS].sum() < counts.sum() / 2:
        sizes = "each unit has one cell" if counts.max() == 1 else "most units have too few cells"
        return (
            f"{sizes}, and its hidden factors need {MIN_CELLS}; is that the right column of units?"
        )
    if min(shape) >= MIN_SIDE and max(shape) >= 2 * MIN_ARM:
        return ""
    return (
        f"the panel is too small to estimate hidden factors: it needs {MIN_SIDE} on its shorter "
        f"side and {2 * MIN_ARM} on its longer, and has {min(shape)} and {max(shape)}"
    )


@dataclass(frozen=True)
class Transposed:
    """The estimator whose columns are the units, fitted when it is first needed."""

    cells: Cells
    ranks: tuple[int | None, int | None]
    correct_noise: bool
    small_sample = True

    @cached_property
    def adjuster(self) -> Adjuster:
        return Adjuster(self.cells.transposed(), *self.ranks, 1, self.correct_noise)

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        return self.adjuster.effects(estimand, units)
