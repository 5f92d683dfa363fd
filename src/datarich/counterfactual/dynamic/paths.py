"""Expected outcomes under a plan, period by period from each unit's first observed outcomes."""

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.logit import histories


def expected(
    design: Design, beta: Array, x: Array, own: Array, unchanged: Array, given: Array
) -> Array:
    """(units, periods) means, for standardized regressors `x` with NaN where one is missing.

    `own` is what the units' own terms add to each cell. A path starts from observed outcomes, and
    after a gap starts again only while the plan is `unchanged` from what was observed. It also
    starts again at each cell whose past is `given`.
    """
    lag_rows = design.lag_rows
    if design.spec.link == "poisson":
        return np.exp(design.predict(beta, x)) * (own if design.spec.unit_effects else 1)
    periods = own.shape[1]
    index = design.predict(beta, x[: lag_rows.start]) + own
    if not lag_rows:
        return expit(index) if design.spec.logit else index
    carried = beta[design.index[lag_rows]]
    states = histories(len(lag_rows) * design.spec.logit)
    centre = design.centre[lag_rows, None]
    scale = design.scale[lag_rows, None]
    means = np.empty_like(index)
    past = np.full((len(states) if design.spec.logit else len(lag_rows), len(index)), np.nan)
    for t in range(periods):
        seen = x[lag_rows, :, t]
        restart = (np.isnan(past).any(axis=0) & unchanged[:, t]) | given[:, t]
        restart &= ~np.isnan(seen).any(axis=0)
        if design.spec.logit:  # The past is a chance for each history.
            past[:, restart] = (states[..., None] == seen[:, restart]).all(axis=1)
            ones = past * expit(index[:, t] + (states @ carried[:, t])[:, None])
            means[:, t] = ones.sum(axis=0)
            following = np.stack([past - ones, ones], axis=1)
            past = following.reshape(2, len(states), -1).sum(axis=0)
        else:
            past[:, restart] = seen[:, restart] * scale + centre
            means[:, t] = index[:, t] + carried[:, t] @ ((past - centre) / scale)
            past = np.vstack([means[:, t], past[:-1]])
    return means


def impossible(means: Array, outcomes: Array, averaged: bool) -> Array:
    """The cells whose mean is negative where no outcome is, or above 1 where all are shares.

    To leave single cells out of an average would bias it, so there a period's mean is judged.
    """
    if np.nanmin(outcomes) < 0:
        return np.zeros(means.shape, bool)
    highest = 1 if np.nanmax(outcomes) <= 1 else np.inf
    judged = np.ma.masked_invalid(means).mean(axis=0).filled(0) if averaged else means
    return np.broadcast_to((judged < 0) | (judged > highest), means.shape)
