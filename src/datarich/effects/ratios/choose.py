"""The choices of a log link. docs/methods/ratios.md states each rule."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.choices import explained, filled
from datarich.data.observations import Observations
from datarich.effects.estimator import Problem
from datarich.effects.price import too_dear
from datarich.effects.ratios.working import Working, most_factors
from datarich.effects.specification import FactorAdjustment
from datarich.panel_models.glm import Model
from datarich.panel_models.glm_factors import Factors

_MOST_UNITS = 200  # that choose the link
_MOST_PERIODS = 100
_FOLDS = 4
_LEAST_GAIN = 0.05  # in the typical unit's squared error
_CLEAR = 3  # standard errors


def obstacle(problem: Problem) -> str:
    """Why the panel cannot have a log link, if it cannot."""
    rows = problem.rows
    outcomes = rows.outcomes[rows.complete]
    if outcomes.min() < 0 or not outcomes.any():
        return "a log link needs outcomes that are never negative, and not all zero"
    if problem.change is not None and problem.change.versus:
        return "a log link needs the control to be the arm in which units start"
    if problem.panel.sampling is not None:
        return "a log link takes no sampling units"
    return ""


def _sample(rows: Observations) -> tuple[Observations, Array]:
    """Units that span the sizes, in the last periods, and each row's unit's place by size."""
    late = np.isin(rows.time, np.unique(rows.time)[-_MOST_PERIODS:])
    rows = rows if rows.sparse else rows.only(late)
    counts = np.bincount(rows.unit, minlength=rows.shape[0])
    order = np.argsort(ratio(rows.by_unit(rows.outcomes), counts, empty=0), kind="stable")
    order = order[counts[order] > 1]
    order = order[:: 1 + len(order) // (_MOST_UNITS + 1)]
    places = np.full(rows.shape[0], -1)
    places[order] = np.arange(len(order))
    rows = rows.only(places[rows.unit] >= 0)
    kept = places >= 0
    periods, time = np.unique(rows.time, return_inverse=True)
    groups = None if rows.groups is None else np.unique(rows.groups[kept], return_inverse=True)[1]
    smaller = replace(
        rows,
        shape=(len(order), len(periods)),
        unit=np.cumsum(kept)[rows.unit] - 1,
        time=time,
        groups=groups,
        traits=None if rows.traits is None else rows.traits[kept],
    )
    return smaller, places[rows.unit]


def _errors(problem: Problem, rows: Observations, held: Array) -> Array:
    """(2, units): the squared errors in the `held` cells, under the log link and under none.

    Each is over the size of its cell's predictions, as a count's variance is. Both models have the
    number of factors that the first shows, and a dose gets a slope.
    """
    cells = rows.by_group()
    held = held & (cells.by_unit(~held)[cells.unit] > 0) & (cells.by_time(~held)[cells.time] > 0)
    if not (held.any() and rows.outcomes[~held].any()):
        return np.zeros((2, rows.shape[0]))
    x = np.vstack([rows.covariates, *[rows.treatments] * bool(rows.treated.any())]).T
    predictions = []
    rank = None
    for link in ("log", "identity"):
        model = Model.of(rows, x - x.mean(axis=0), ~held, link)
        factors = Factors(model, rank, most_factors(problem, rows.only(~held)))
        rank = factors.rank
        predictions.append(model.means(factors.index))
    weights = rows.weighted(held) / np.clip(predictions, 0, None).sum(axis=0)
    return np.array([rows.by_unit(weights * (rows.outcomes - each) ** 2) for each in predictions])


def log_predicts_better(problem: Problem) -> str:
    """The evidence that it clearly does, if it does.

    Let A and L be a unit's squared errors in held-out untreated cells, without the link and with.
    The mean of 2 (A - L) / (A + L) must be clear, and the L must sum to less than the A. Further
    cells are held out while that is in doubt. A dose has no untreated cells to speak of, and so
    uses them all.
    """
    rows = problem.rows
    rows, places = _sample(rows.only(rows.complete & ~(rows.treated & rows.on_off)))
    errors = np.zeros((2, rows.shape[0]))
    for fold in range(_FOLDS):
        errors += _errors(problem, rows, (places + rows.time) % _FOLDS == fold)
        log, additive = errors[:, errors.any(axis=0)]
        gains = 2 * (additive - log) / (additive + log)
        if len(gains) < 2 or gains.mean() <= 0:
            break
        gain = gains.mean()
        se = gains.std(ddof=1) / np.sqrt(len(gains))
        if gain > max(_LEAST_GAIN, _CLEAR * se) and log.sum() < additive.sum():
            return (
                f"it cuts a unit's squared error in held-out cells by {2 * gain / (2 + gain):.0%}"
            )
    return ""


def with_link(problem: Problem, stated: FactorAdjustment, able: Container[str]) -> FactorAdjustment:
    """For the default. The estimators that are `able` honour all of the stated fields."""
    if problem.rows.exposure is not None:
        return filled(stated, "there is an exposure", link="log")
    if stated.link is not None:
        return stated
    reason = obstacle(problem)
    if problem.design == "switching" and "pooled" not in able:
        reason = "the stated fields are for an estimator that has no other"
    if problem.rows.variances is not None:
        reason = "the cells are means of rows"
    if reason:
        return explained(stated, reason, link="identity")
    if reason := log_predicts_better(problem):
        return explained(stated, reason, link="log")
    return explained(stated, "the log link predicts held-out cells no better", link="identity")


def with_factors(problem: Problem, spec: FactorAdjustment) -> tuple[FactorAdjustment, Problem]:
    """With the rank, unless the linear estimator is to find it, and the problem for that one."""
    working = Working.of(problem, spec.rank, spec.lags)
    if problem.design == "staggered" or spec.rank is not None:
        return spec, working.problem
    reason = "those beyond the most that noise gives"
    if working.rank:
        plain = Working.of(problem, 0, spec.lags)
        if price := too_dear(_log_ratio(working), _log_ratio(plain)):
            reason = f"{working.rank} {price}"
            working = plain
    return explained(spec, reason, rank=working.rank), working.problem


def _log_ratio(working: Working) -> tuple[float, float]:
    """With its variance."""
    effect, variance = working.problem.models.lagged.fit(0, 0).effect
    return effect / working.level, variance / working.level**2
