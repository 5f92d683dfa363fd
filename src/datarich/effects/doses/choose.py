"""The choices for a dose. docs/methods/doses.md states each rule."""

from dataclasses import replace

import numpy as np

from datarich.core.choices import explained, filled
from datarich.core.inference import Estimates
from datarich.effects.price import too_dear
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.panel_models.autoregression import OUTCOME, TREATMENT
from datarich.panel_models.generalised import serial_correlation
from datarich.panel_models.interactive import Regression
from datarich.panel_models.lags import LEVEL, longest_significant


def fit_doses(panel: LaggedPanel, spec: FactorAdjustment, leads: int = 0) -> Regression:
    """A `rank` of None is chosen."""
    serial = None if spec.outcome_lags else spec.serial_correlation or 0.0
    return panel.fit(spec.lags or 0, spec.rank, leads=leads, serial=serial)


def choose_doses(panel: LaggedPanel, stated: FactorAdjustment) -> FactorAdjustment:
    """The plain distributed lag, unless outcome lags and factors change the answer."""
    most = panel.most_lags() if stated.lags is None else stated.lags
    autoregression = _with_lags(panel, replace(stated, outcome_lags=True), most, OUTCOME)
    without_factors = fit_doses(panel, replace(autoregression, rank=stated.rank or 0))
    slopes = without_factors.slopes[OUTCOME, without_factors.regressors.terms.source == OUTCOME]
    reason = "the sum of the slopes on outcome lags"
    plain = filled(stated, reason, serial_correlation=serial_correlation(slopes))
    plain = replace(plain, outcome_lags=False, rank=stated.rank or 0)
    plain = _with_lags(panel, plain, most, TREATMENT)

    rich = plain if stated.outcome_lags is False else autoregression
    rich_fit = fit_doses(panel, replace(rich, rank=stated.rank))
    p_value = _p_value_of_change(fit_doses(panel, plain), rich_fit, panel.rows.shape[1])
    reason = f"p = {p_value:.2g} that outcome lags and factors leave the effects as they are"
    if not (stated.outcome_lags or p_value < LEVEL):
        spec = replace(plain, outcome_lags=stated.outcome_lags, rank=stated.rank)
        return filled(spec, reason, outcome_lags=False, rank=0)
    spec = replace(rich, outcome_lags=stated.outcome_lags, rank=stated.rank)
    spec = filled(spec, rich_fit.rank_reason, rank=rich_fit.absorbed.rank)
    spec = filled(spec, "outcome lags take up the noise's memory", serial_correlation=0.0)
    return filled(spec, reason, outcome_lags=True)


def _with_lags(
    panel: LaggedPanel, spec: FactorAdjustment, most: int, source: int
) -> FactorAdjustment:
    """The variable's longest lag that is significant, and at least one if there is room."""
    if spec.lags is not None:
        return spec
    fit = fit_doses(panel, replace(spec, lags=most, rank=spec.rank or 0))
    terms = fit.regressors.terms
    marks = [(terms.source == source) & (terms.lag == lag) for lag in range(1, most + 1)]
    lags, reason = longest_significant([fit.p_value(chosen) for chosen in marks])
    if most and not lags:
        return explained(spec, f"one is always kept, though {reason}", lags=1)
    if lags > 1:
        fits = (
            fit_doses(panel, replace(spec, lags=each, rank=spec.rank or 0)) for each in (lags, 1)
        )
        if price := too_dear(*(fit.effect for fit in fits)):
            return explained(spec, f"{lags} lags {price}", lags=1)
    return explained(spec, reason, lags=lags)


def _p_value_of_change(plain: Regression, rich: Regression, periods: int) -> float:
    """Hausman's, for the effect at once and that of a dose kept up for half of the periods."""
    horizon = max(periods // 2, 1)
    weights = np.array([np.eye(horizon)[0], np.ones(horizon)])
    changes = np.zeros(2)
    influence = np.zeros((len(plain.influence), 2))
    for sign, fit in ((-1, plain), (1, rich)):
        effects, gradients = fit.distributed_lag.by_lag(horizon - 1)
        changes += sign * weights @ effects
        influence += sign * fit.influence @ (weights @ gradients).T
    estimates = Estimates.from_scores(changes, influence, small_sample=True)
    distinct = estimates.se > 1e-6 * np.linalg.norm(plain.influence[:, 0])
    return float(np.nanmin(np.r_[1, estimates.only(distinct).columns()["p_adjusted"]]))
