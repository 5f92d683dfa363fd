"""The choices of a log link. docs/methods/ratios.md states each rule."""

from collections.abc import Container

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.choices import explained, filled
from datarich.data.observations import Observations
from datarich.effects.estimator import Problem
from datarich.effects.price import too_dear
from datarich.effects.ratios.working import Working
from datarich.effects.specification import FactorAdjustment
from datarich.panel_models.glm import Model
from datarich.panel_models.glm_factors import Factors
from datarich.panel_models.interactive import affordable_rank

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
    if problem.versus:
        return "a log link needs the control to be the arm in which units start"
    if problem.panel.sampling is not None:
        return "a log link takes no sampling units"
    return ""


def _sample(rows: Observations) -> tuple[Observations, Array]:
    """Units that span the sizes, in the last periods, and each row's unit's place by size."""
    late = np.isin(rows.time, np.unique(rows.time)[-_MOST_PERIODS:])
    rows = rows.only(late) if np.bincount(rows.unit[late]).max() > _MOST_PERIODS / 2 else rows
    counts = np.bincount(rows.unit, minlength=rows.shape[0])
    order = np.argsort(ratio(rows.by_unit(rows.outcomes), counts, empty=0), kind="stable")
    order = order[counts[order] > 1]
    order = order[:: 1 + len(order) // (_MOST_UNITS + 1)]
    places = np.full(rows.shape[0], -1)
    places[order] = np.arange(len(order))
    kept = places >= 0
    smaller = rows.subset(kept, rows.by_time(kept[rows.unit]) > 0)
    return smaller, places[kept][smaller.unit]


def _predictions(rows: Observations, held: Array, same_rank: bool) -> Array:
    """(2, rows) from the other cells, under the log link and under none. A dose gets a slope."""
    x = np.vstack([rows.covariates, *[rows.treatments] * bool(rows.treated.any())]).T
    predictions = []
    rank = None
    for link in ("log", "identity"):
        model = Model.of(rows, x - x.mean(axis=0), ~held, link)
        factors = Factors(model, rank, affordable_rank(rows.only(~held)))
        rank = factors.rank if same_rank else None
        predictions.append(model.means(factors.index))
    return np.array(predictions)


def log_predicts_better(problem: Problem) -> str:
    """The evidence that it clearly does, in held-out untreated cells, if it does.

    Let A and L be a unit's squared errors without the link and with it, each over its cell's
    predictions, as a count's variance follows its mean. The mean of 2 (A - L) / (A + L) must be
    clear, and the plain squared errors must sum to less. Further cells are held out while that is
    in doubt. A dose has no untreated cells to speak of, and so uses them all.

    Further factors can imitate a log link. Under adoption that does no harm. Otherwise they would
    take up some of an effect that follows them, so the additive model gets no more than the other.
    """
    rows = problem.rows
    rows = rows.only(rows.complete & ~(rows.treated & rows.on_off))
    if np.bincount(rows.unit).max(initial=0) < 2:
        return ""
    rows, places = _sample(rows)
    cells = rows.by_group()
    errors = np.zeros((2, rows.shape[0]))
    totals = np.zeros(2)
    for fold in range(_FOLDS):
        held = (places + rows.time) % _FOLDS == fold
        held &= (cells.by_unit(~held)[cells.unit] > 0) & (cells.by_time(~held)[cells.time] > 0)
        if not (held.any() and rows.outcomes[~held].any()):
            continue
        predictions = _predictions(rows, held, same_rank=problem.design != "staggered")
        squares = rows.weighted(held) * (rows.outcomes - predictions) ** 2
        totals += squares.sum(axis=1)
        errors += [rows.by_unit(each / predictions.clip(min=0).sum(axis=0)) for each in squares]
        log, additive = errors[:, errors.any(axis=0)]
        gains = 2 * (additive - log) / (additive + log)
        if len(gains) < 2 or gains.mean() <= 0:
            break
        gain = gains.mean()
        se = gains.std(ddof=1) / np.sqrt(len(gains))
        clear = _CLEAR * se * np.sqrt(_FOLDS / (fold + 1))  # as O'Brien and Fleming (1979) have it
        if gain > max(_LEAST_GAIN, clear) and totals[0] < totals[1]:
            share = 2 * gain / (2 + gain)
            return f"its squared error in a unit's held-out cells is {share:.0%} less"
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
    if np.isin(problem.rows.outcomes[problem.rows.complete], (0, 1)).all():
        reason = "the outcome is 0 or 1, and a log link would let its mean pass 1"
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
    reason = f"{working.rank or 'none'} can be told from the noise"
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
