"""Each adopter against its counterfactual in every period, and controls that pose as adopters."""

import math
from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.data.observations import Observations
from datarich.effects.estimates import Gaps, Placebos
from datarich.effects.staggered.cohort_tables import CohortTables
from datarich.effects.staggered.cohorts import comparisons
from datarich.effects.staggered.comparison import MIN_GROUP, Comparison
from datarich.effects.staggered.window import MAX_PERIODS

_DRAWS = 1999  # of fake adopters, so that a p-value of 0.05 is within 0.005
_NOT_READ = (
    f"it is not in a history that was used, which has at most {MAX_PERIODS} periods and none of "
    "anticipation"
)


def _answered(fit: CohortTables) -> Iterator[Comparison]:
    return comparisons(fit.cells, fit.adoption, fit.whole.known, fit.spec)


def adopters_gaps(fit: CohortTables, rows: Observations) -> Gaps:
    """Before adoption they are residuals of the fit. Errors follow each unit's own noise."""
    share = fit.spec.weighted_share or 0.0
    gaps, variances, df = np.full((3, *rows.shape), np.nan)
    for comparison in _answered(fit):
        units = comparison.adopters
        noise = comparison.noise[comparison.cohort, None]
        later = units, slice(comparison.start, None)
        gaps[later] = np.where(comparison.answerable, comparison.effects(share), np.nan).T
        variances[later] = (
            noise * np.diag(comparison.covariance) * (1 + comparison.leverage(share).T)
        )

        earlier = np.ix_(units, comparison.history.times)
        residuals = np.where(
            comparison.history.usable[:, None], comparison.earlier_residuals(), np.nan
        )
        shift = share * comparison.earlier_shift() if share else 0
        gaps[earlier] = residuals[comparison.cohort] + shift
        scaled = residuals**2 / comparison.noise[:, None]
        variances[earlier] = noise * ratio(np.nansum(scaled, axis=0), (scaled >= 0).sum(axis=0))
        controls = comparison.controls.any(axis=0).sum()
        df[units] = np.minimum(comparison.noise_df[comparison.cohort], controls - 1)[:, None]
    cells = rows.unit, rows.time
    reasons = np.where(rows.treated, fit.reasons(fit.whole)[cells], _NOT_READ)
    return Gaps(rows, Estimates(gaps[cells], np.sqrt(variances[cells]), df[cells]), reasons)


def implied_weights(fit: CohortTables) -> Array:
    """Each unit's weight as a control, summed over the treated cells."""
    totals = np.zeros(len(fit.whole.weights))
    for comparison in _answered(fit):
        cells = fit.whole.weights[comparison.adopters, comparison.start :].T
        weights = comparison.implied_weights(comparison.goal(cells), fit.spec.weighted_share or 0.0)
        totals[comparison.units] += cells.sum(axis=1) @ weights
    return totals


def stand_ins(pool: Array, count: int, alike: bool, most: int) -> Array:
    """Distinct choices of controls, or a sample of them. Order matters unless places are alike."""
    ways = math.comb(len(pool), count) if alike else math.perm(len(pool), count)
    if ways <= most:
        return np.array(list((combinations if alike else permutations)(pool, count)))
    rng = np.random.default_rng(0)
    if count == 1:
        return np.sort(rng.choice(pool, (most, 1), replace=False), axis=0)
    draws = np.array([rng.choice(pool, count, replace=False) for _ in range(most)])
    return np.unique(np.sort(draws) if alike else draws, axis=0)


def placebos(fit: CohortTables) -> Placebos | str:
    """Each adopter's place is taken by a control of its cohort, with its held-out residuals."""
    if fit.cells.doses is not None and (fit.cells.doses != 1).any():
        return "a control has no dose with which to stand in for an adopter"
    whole = fit.whole
    share = fit.spec.weighted_share or 0.0
    n, m = whole.weights.shape
    adopters = np.flatnonzero(whole.known.any(axis=1))
    sums, sizes = np.full((2, len(adopters), n), np.nan)
    gaps = np.zeros((0, m))
    for comparison in _answered(fit):
        for unit in np.intersect1d(comparison.adopters, adopters):
            weights = whole.weights[unit, comparison.start :] / whole.weights.sum()
            able = comparison.controls[weights > 0].all(axis=0) & ~np.isin(
                comparison.units, adopters
            )
            row = np.searchsorted(adopters, unit)
            sums[row, comparison.units[able]] = (weights @ comparison.held_out)[able]
            sums[row, unit] = weights @ whole.effects[unit, comparison.start :]
            sizes[row, comparison.units] = comparison.noise * (
                weights @ comparison.covariance @ weights
            )
        if not len(gaps):
            gaps = np.full((len(comparison.units), m), np.nan)
            gaps[:, comparison.history.times] = comparison.earlier_residuals()
            gaps[:, comparison.start :] = np.where(
                comparison.controls, comparison.held_out, np.nan
            ).T
            own = gaps[comparison.cohort]
            own[:, comparison.history.times] += share * comparison.earlier_shift()
            own[:, comparison.start :] = np.where(
                comparison.answerable, comparison.effects(share), np.nan
            ).T
            controls = gaps[comparison.controls.any(axis=0) & ~np.isin(comparison.units, adopters)]
            gaps = np.vstack([np.ma.masked_invalid(own).mean(axis=0).filled(np.nan), controls])
    pool = np.setdiff1d(np.flatnonzero(~np.isnan(sums).any(axis=0)), adopters)
    least = max(MIN_GROUP, 2 * len(adopters))
    if not len(adopters) or len(pool) < least:
        return f"it needs {least} units that are seen untreated throughout, and {len(pool)} are"
    alike = bool((whole.weights[adopters] == whole.weights[adopters[0]]).all())
    most = len(pool) if len(adopters) == 1 else _DRAWS
    draws = np.vstack([adopters, stand_ins(pool, len(adopters), alike, most)])
    estimates, variances = (v[np.arange(len(adopters)), draws].sum(axis=1) for v in (sums, sizes))
    return Placebos(draws, estimates, ratio(estimates, np.sqrt(variances), empty=0), gaps)
