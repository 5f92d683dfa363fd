"""Estimating alpha, the share of each outcome that carries into the next (eq. 4.89).

Least squares with the factors projected out is biased, by a known function of alpha and the
loadings (Nickell's bias). Subtracting it from the normal equations leaves a condition that holds
whatever the initial outcomes are, and whichever cells are missing.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.effects.cells import Cells
from datarich.effects.switching.adjustment import outcome_variables
from datarich.panel_models.factors import FactorModel, fit_factors, refit
from datarich.panel_models.projection import Projection

# The panel must last this many times as long as an outcome's memory, 1 / (1 - alpha).
# In a shorter one, what bias alpha has left is no longer small beside its standard error.
MIN_MEMORIES = 6


def _bias(projection: Projection, alpha: Array, chances: Array) -> Array:
    """For noise of unit variance, each unit's (units, 2) mean product of lag and residual."""
    (periods, n) = chances.shape
    rank = projection.loadings.shape[1]
    loadings = projection.loadings.reshape(2, periods, rank)
    mask = projection.mask.reshape(2, periods, n)
    sd = projection.noise_sd.reshape(2, periods, 1)
    entering = loadings * np.nan_to_num(sd, posinf=0)
    leaving = loadings / sd
    pulls = np.zeros((periods, n, rank))  # the covariance of each lag with the fitted factors
    for t in range(periods - 1):
        carry = alpha[0] + (alpha[1] - alpha[0]) * chances[t, :, None]
        pulls[t + 1] = carry * pulls[t] + mask[:, t].T @ entering[:, t]
    pulls = pulls.swapaxes(0, 1) @ projection.inverse
    return -np.einsum("ntr,atr,atn->na", pulls, leaving, mask, optimize=True)


def _conditions(
    model: FactorModel, lagged: Array, alpha: Array, chances: Array
) -> Callable[[Array], Array]:
    """Each unit's (units, 2) condition after a step in alpha, with the model held as it is."""
    projection = Projection(model, 2)
    lags = projection.less_factors(
        projection.standardise(lagged), projection.factors(projection.values)
    )
    freedom = (projection.mask.sum(axis=0) - model.rank).clip(min=1)

    def conditions(step: Array) -> Array:
        moved = projection.values - np.repeat(step, len(lagged))[:, None] * lags
        residuals = projection.less_loadings(moved)
        variance = np.vecdot(residuals.T, residuals.T) / freedom
        products = (lags * residuals).reshape(2, *lagged.shape).sum(axis=1).T
        return products - variance[:, None] * _bias(projection, alpha + step, chances)

    return conditions


def _influence(conditions: Callable[[Array], Array]) -> Array | None:
    """Each unit's share of the Newton step, if the conditions fall as alpha rises."""
    now = conditions(np.zeros(2))
    slope = np.array([(now - conditions(step)).sum(axis=0) for step in 1e-4 * np.eye(2)]).T / 1e-4
    return now @ np.linalg.inv(slope).T if np.linalg.eigvalsh(slope + slope.T)[0] > 1e-6 else None


def estimate_alpha(cells: Cells, lagged: Array, rank: int | None) -> tuple[Array, Array]:
    """Alpha under control and under treatment, and each unit's share of its error."""
    values, arms = outcome_variables(cells)
    past = outcome_variables(replace(cells, outcomes=lagged))[0]
    # The treatments are a third layer of the model, since they show factors that outcomes hide.
    observed = np.concatenate([arms, cells.observed.T[None]])
    share = cells.treated.sum(axis=1) / cells.observed.sum(axis=1).clip(min=1)
    chances = np.where(cells.observed.T, cells.treated.T, share)

    def layers(alpha: Array) -> Array:
        return np.stack([values - alpha[0] * past, values - alpha[1] * past, cells.treated.T])

    def refitted(model: FactorModel, alpha: Array, step: Array) -> Array:
        for _ in range(2):
            model = refit(model, layers(alpha + step), observed)
        return _conditions(model, past, alpha + step, chances)(np.zeros(2))

    alpha = np.zeros(2)
    chosen_at = np.full(2, np.inf)
    for _ in range(60):
        # A wrong alpha looks like more factors, so their number is chosen again as it moves.
        if np.abs(alpha - chosen_at).max() > 0.03:
            model = fit_factors(layers(alpha), observed, rank=rank, spare=1)
            chosen_at = alpha
        else:
            model = refit(model, layers(alpha), observed)
        if (influence := _influence(_conditions(model, past, alpha, chances))) is None:
            break
        step = influence.sum(axis=0)
        if (np.abs(step) < 0.2 * np.linalg.norm(influence, axis=0) + 1e-9).all():
            # The factors follow alpha, which flattens the conditions and so widens its error.
            influence = _influence(partial(refitted, model, alpha))
            if influence is None or len(chances) * (1 - alpha.max()) < MIN_MEMORIES:
                break
            return alpha + step, influence
        # Near 1 there is a false root, where the carry-over stands in for the units' own levels.
        alpha = alpha + step / max(1, (np.abs(step) / (0.4 * np.abs(1 - alpha) + 0.01)).max())
    raise EstimationError(
        "the panel is too short, or outcomes vary too little, to tell their carry-over from "
        "lasting differences between units"
    )
