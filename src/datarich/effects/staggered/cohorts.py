"""Comparing each cohort of adopters with the units that are not yet treated."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.progress import tracked
from datarich.data.adoption import Adoption
from datarich.effects.arm_means import ColumnEffects, shortage
from datarich.effects.cells import Cells, Estimand
from datarich.effects.staggered.history import History, read_history
from datarich.panel_models.regression import CorrectedRegression, shares, weighted_mean

MIN_GROUP = 5  # units, to estimate a variance from
_UNITS_PER_COEFFICIENT = 3  # With fewer, the correction for noise is unstable.


def history_of(cells: Cells, units: Array, start: int, rank: int | None) -> History:
    outcomes = np.where(cells.control[units, :start], cells.outcomes[units, :start], np.nan)
    controls = int(cells.control[units, start:].any(axis=1).sum())
    return read_history(outcomes, cells.outcomes.shape[1] - start, controls, rank)


def _regressors(cells: Cells, units: Array, start: int, history: History) -> tuple[Array, Array]:
    """Features and outcomes for each period from `start` on."""
    covariates = cells.covariates[:, units, start:].transpose(2, 0, 1)
    proxies = np.broadcast_to(history.proxies, (len(covariates), *history.proxies.shape))
    features = np.concatenate([proxies, covariates], axis=1)
    return features, cells.outcomes[units, start:].T - history.baseline


@dataclass(frozen=True)
class Imputed:
    """(units, measurements) arrays, which are zero but in the treated cells that have `effects`.

    `corrections` are the parts of them that undo the proxies' noise.
    `scores` are the controls' shares of the error of the effects' sums, by "measurement" and by
    "event_time". `cell_variance` and `unit_variance` (of a unit's sum) are what the controls'
    noise implies; `unit_leverage` is what estimation adds to the latter, as a share.
    `adjustment` is what the regressions change in each period's sum, for cohorts with factors.
    """

    known: Array
    effects: Array
    corrections: Array
    controls: Array
    scores: dict[str, Array]
    cell_variance: Array
    unit_variance: Array
    unit_leverage: Array
    adjustment: Array
    ranks: dict[int, int]


def impute(cells: Cells, adoption: Adoption, target: Array, rank: int | None) -> Imputed:
    """The effect in each treated cell of `target`, a cohort at a time."""
    adopted = adoption.starts
    (n, m) = target.shape
    effects, corrections, counts, variance, by_period = np.zeros((5, n, m))
    by_event = np.zeros((n, len(adoption.event_times)))
    scores = {"measurement": by_period, "event_time": by_event}
    out = Imputed(
        np.zeros_like(target),
        effects,
        corrections,
        counts,
        scores,
        variance,
        np.zeros(n),
        np.zeros(n),
        np.zeros(m),
        {},
    )
    for start in tracked(np.unique(adopted[target.any(axis=1)])):
        units = np.flatnonzero((adopted >= start) & cells.control[:, :start].any(axis=1))
        if not (adopted[units] == start).any():
            continue
        history = history_of(cells, units, start, rank)
        features, outcomes = _regressors(cells, units, start, history)
        controls = cells.control[units, start:].T & history.usable
        enough = controls.sum(axis=1) >= max(
            MIN_GROUP, _UNITS_PER_COEFFICIENT * (features.shape[1] + 1)
        )
        cohort = np.flatnonzero(adopted[units] == start)
        wanted = (target[units[cohort], start:].T & history.usable[cohort]) & enough[:, None]
        if not wanted.any():
            continue
        fit = CorrectedRegression(features, outcomes, 1.0 * controls, history.errors)
        goal = weighted_mean(features[..., cohort], shares(1.0 * wanted))
        shift = (fit.scores(goal) * wanted.sum(axis=1, keepdims=True)).T
        by_period[units, start:] -= shift
        by_event[np.ix_(units, adoption.events(start))] -= shift

        residuals = fit.held_out_residuals() * controls
        covariance = residuals @ residuals.T / ((1.0 * controls) @ controls.T).clip(min=1)
        rows = units[cohort]
        out.known[rows, start:] = wanted.T
        effects[rows, start:] = (fit.residuals[:, cohort] * wanted).T
        corrections[rows, start:] = wanted.T * fit.correction(goal)
        counts[rows, start:] = wanted.T * controls.sum(axis=1)
        variance[rows, start:] = wanted.T * np.diag(covariance)
        out.unit_variance[rows] = np.vecdot(wanted.T, wanted.T @ covariance).clip(min=0)
        out.unit_leverage[rows] = np.vecdot(
            fit.leverage(features[..., cohort]).T, shares(1.0 * wanted.T)
        )
        out.ranks[int(start)] = history.rank
        if history.rank:
            out.adjustment[start:] += (fit.predict(goal) - fit.level) * wanted.sum(axis=1)
    return out


@dataclass(frozen=True)
class CommonHistory:
    """Each period's ATE, from both arms' regressions on what came before the first adoption."""

    cells: Cells
    start: int
    history: History
    small_sample = True

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        cells = self.cells
        later = slice(self.start, None)
        n, m = cells.outcomes.shape
        features, outcomes = _regressors(cells, np.arange(n), self.start, self.history)
        if units is not None:
            features = np.concatenate(
                [features, np.broadcast_to(units, (len(features), 1, n))], axis=1
            )
        goal = weighted_mean(features, shares(1.0 * cells.target("ate", units)[:, later].T))
        means = np.zeros((2, m))
        scores = np.zeros((n, m))
        for arm, members in enumerate((cells.control, cells.treated)):
            fit = CorrectedRegression(
                features, outcomes, 1.0 * members[:, later].T, self.history.errors
            )
            means[arm, later] = fit.predict(goal)
            scores[:, later] += fit.scores(goal).T
        return ColumnEffects(
            means,
            scores,
            shortage(
                cells, units, max(2 * MIN_GROUP, _UNITS_PER_COEFFICIENT * (features.shape[1] + 1))
            ),
        )
