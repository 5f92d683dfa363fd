"""Estimating alpha, the share of each outcome that carries into the next (eq. 4.89).

It is the slope c on the last outcome, unless more of the past matters. Noise with autocorrelation
rho adds rho to c, but also puts a slope b = -rho tau on the last treatment, for an effect tau. So

    alpha = c + b / tau,

which is the effect after one period over that at once. Each arm has its own c and b.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.choices import filled
from datarich.core.errors import EstimationError
from datarich.effects.lagged.specification import LaggedSpecification
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT
from datarich.panel_models.interactive import Regression, fit_interactive
from datarich.panel_models.lags import LEVEL

# The panel must last this many times as long as an outcome's memory, 1 / (1 - alpha).
# In a shorter one, what bias alpha has left is no longer small beside its standard error.
MIN_MEMORIES = 6
_CLEAR_EFFECT = 4  # standard errors, for a ratio to the effect to be nearly normal
_CLEAR_DEPARTURE = 3  # standard errors, of the effect after two periods from eq. 4.89's


@dataclass(frozen=True)
class CarryOver:
    """Alpha under control and treatment, the (units, 2) shares of its error, and its regression."""

    alpha: Array
    influence: Array
    fit: Regression


def _fit(
    history: LaggedPanel, lags: int, rank: int | None, by_arm: bool, thesis: bool
) -> Regression:
    """With each arm's own slopes on the past. For the `thesis`, that is only the last outcome."""
    rows, regressors = history.regressors(lags)
    terms = regressors.terms
    kept = (terms.lag == 0) | (terms.source == OUTCOME) | (not thesis)
    regressors = regressors.only(kept)
    past = np.flatnonzero((terms[kept].source != OTHER) & (terms[kept].lag > 0))
    regressors = regressors.times(rows.treatments - rows.treatments.mean(), past)
    return fit_interactive(rows, history.positions, regressors, rank, by_arm)


def _last_period(fit: Regression, source: int) -> tuple[Array, Array]:
    """Each arm's slope on the variable's first lag, with its influence."""
    terms = fit.regressors.terms
    arms = np.arange(2)[:, None] - fit.rows.treatments.mean()
    gradient = np.where(terms.modifier > 0, arms, 1) * ((terms.source == source) & (terms.lag == 1))
    return gradient @ fit.slopes[OUTCOME], fit.influence @ gradient.T


def _check_geometric(fit: Regression) -> None:
    """Eq. 4.89 makes the effects by lag fall geometrically: r_0 r_2 = r_1^2."""
    (now, next_, later), gradients = fit.distributed_lag.by_lag(2)
    if abs(now) <= _CLEAR_EFFECT * np.linalg.norm(fit.influence @ gradients[0]):
        raise EstimationError("the effect is too small to tell carry-over from lasting noise")
    se = np.linalg.norm(fit.influence @ ([later, -2 * next_, now] @ gradients))
    if abs(now * later - next_**2) > _CLEAR_DEPARTURE * se:
        raise EstimationError(
            "the effect does not fade geometrically, as eq. 4.89 has it; treatment_effects gives "
            "it by lag"
        )


def _lags(history: LaggedPanel) -> int:
    lags = min(history.most_lags(), 2)  # which are exact for noise with one lag of its own
    if not lags:
        raise EstimationError("too few units are seen in enough periods in a row")
    return lags


def with_carry_over(
    history: LaggedPanel, spec: LaggedSpecification, by_arm: bool
) -> LaggedSpecification:
    """With `serial` and the `rank`."""
    if spec.serial is not None and spec.rank is not None:
        return spec
    fit = _fit(history, _lags(history), spec.rank, by_arm, thesis=False)
    terms = fit.regressors.terms
    p_value = fit.p_value((terms.lag > (terms.source == OUTCOME)) & (terms.source != OTHER))
    reason = f"p = {p_value:.2g} that only the last outcome matters"
    spec = filled(spec, reason, serial=p_value < LEVEL)
    return filled(spec, fit.rank_reason, rank=fit.absorbed.rank)


def fit_carry_over(history: LaggedPanel, spec: LaggedSpecification, by_arm: bool) -> CarryOver:
    """With `by_arm`, each arm has its own period effects and loadings, as in the thesis."""
    lags = _lags(history)
    rank = spec.rank
    serial = bool(spec.serial)
    fit = _fit(history, lags if serial else 1, rank, by_arm, thesis=not serial)
    alpha, influence = _last_period(fit, OUTCOME)
    if serial:
        common = history.fit(lags, rank)
        _check_geometric(common)
        effect = common.slopes[OUTCOME, 0]
        last, of_last = _last_period(fit, TREATMENT)
        alpha = alpha + last / effect
        influence = influence + (of_last - np.outer(common.influence[:, 0], last / effect)) / effect
    if not fit.free[-1] or (fit.rows.shape[1] - 1) * (1 - alpha.max()) < MIN_MEMORIES:
        raise EstimationError(
            "the panel is too short, or outcomes vary too little, to tell their carry-over from "
            "lasting differences between units"
        )
    return CarryOver(alpha, influence, fit)
