"""Telling feedback from a confounder that drifts. Both make outcomes predict later treatments.

Fit two lags of both variables. Let a_l and g_l be the slopes of the outcome and of the treatment on
the outcome's lag l, and A and G their sums. A confounder that lasts, and that moves the treatment k
times as much as the outcome, is forecast by every earlier outcome. So it gives

    a_2 > 0,    g_l = k a_l,    a bias in the effect of about G Var(e) / Var(u),

for the errors e of the outcome and u of the treatment. Feedback from the last outcome has g_2 = 0.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from datarich.core.arrays import Array, ratio
from datarich.counterfactual.dynamic.evidence import Evidence, strongest
from datarich.counterfactual.dynamic.fitted_models import FittedModels, Summary
from datarich.counterfactual.dynamic.specification import Specification
from datarich.counterfactual.materiality import FALSE_ALARMS
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.distributed_lag import DistributedLag

# The level of each sign beside the main one, and of that too once the data have shown some drift.
_SUSPICION = 0.05
_ALL_LAGS = 2  # G over g_1, for a random walk whose steps are about half of the noise


def _outcome_lags(equation: DistributedLag | None) -> Array:
    """(lags, 1 + rows): each slope on the outcome, and then the shares of its error."""
    assert equation is not None
    places = list(equation.terms.places(OUTCOME).values())
    return np.vstack([equation.slopes, equation.influence]).T[places]


def _p_positive(quantity: Array, df: float) -> float:
    """One-sided, from a value and the shares of its error."""
    return float(stdtr(df, -ratio(quantity[0], np.linalg.norm(quantity[1:]), empty=0)))


def _with_lags(fits: FittedModels, spec: Specification, lags: int) -> Summary:
    """The treatment's equation has as many lags as any variable, so none may have more."""
    both = replace(spec, lags=lags, treatment_lags=lags, allow="feedback")
    return fits.summary(replace(both, covariate_lags=min(spec.covariate_lags, lags)))


def _in_second_lags(fits: FittedModels, spec: Specification) -> Evidence:
    fit = _with_lags(fits, spec, 2)
    a = _outcome_lags(fit.outcome)
    g = _outcome_lags(fit.reaction)
    feedback = g.sum(axis=0)
    # k is at least g_1 / a_1, so drift needs g_2 to reach g_1 a_2 / a_1. By the delta method:
    shortfall = g[0, 0] * a[1] + a[1, 0] * g[0] - g[1, 0] * a[0] - a[0, 0] * g[1]
    shortfall[0] /= 2
    only_feedback = _p_positive(shortfall * np.sign(g[0, 0]), fit.df) < FALSE_ALARMS
    follows = _p_positive(feedback * np.sign(feedback[0]), fit.df) < _SUSPICION / 2
    bias = feedback[0] * fit.noise_ratio * (follows and not only_feedback)
    return Evidence(_p_positive(a[1], fit.df), bias, fits.summary(spec).effect_scale.first())


def _beyond_basis(fits: FittedModels, spec: Specification) -> Evidence:
    """What the basis takes out of a_1 and g_1 shows k. Is what remains more of the same drift?"""
    fit = _with_lags(fits, spec, 1)
    without = _with_lags(fits, replace(spec, basis=(), learned=False), 1)
    (a,) = _outcome_lags(fit.outcome)
    (g,) = _outcome_lags(fit.reaction)
    removed = _outcome_lags(without.outcome)[0] - a
    effect_scale = fits.summary(spec).effect_scale
    if _p_positive(removed, fit.df) > _SUSPICION:
        return Evidence(1, 0, effect_scale)
    removed_feedback = _outcome_lags(without.reaction)[0] - g
    k = removed_feedback[0] / removed[0]
    shortfall = k * a - g + a[0] * (removed_feedback - k * removed) / removed[0]  # with k's error
    if _p_positive(np.sign(k) * shortfall, fit.df) < FALSE_ALARMS:  # Some of a is persistence.
        bias = _ALL_LAGS * g[0] * fit.noise_ratio
        return Evidence(_p_positive(k * g, fit.df), bias, effect_scale.first(), _SUSPICION / 2)
    # All of it may be drift. The effect would then be smaller, and would not build up.
    bias = _ALL_LAGS * k * a[0] * fit.noise_ratio
    change = effect_scale.effects - (effect_scale.effects[0] - bias)
    p_value = _p_positive(a + k * fit.noise_ratio * g, fit.df)
    return Evidence(p_value, change, effect_scale, _SUSPICION)


def drift(fits: FittedModels, spec: Specification) -> Evidence:
    """The change is the bias that drift would bring, or zero if the data rule it out."""
    evidence = _in_second_lags(fits, spec)
    return strongest([evidence, _beyond_basis(fits, spec)]) if spec.basis else evidence
