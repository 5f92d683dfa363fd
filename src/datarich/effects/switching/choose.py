"""The choices for a switching treatment. docs/methods/switching.md states each rule."""

import numpy as np

from datarich.core.choices import BY_DEFAULT, explained, filled
from datarich.core.inference import Estimates
from datarich.data.observations import Observations
from datarich.effects.price import too_dear
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.adjustment import Adjuster
from datarich.effects.switching.lagged_panel import effect_varies, lags_of
from datarich.effects.switching.models import Models
from datarich.effects.switching.named_arms import with_terms
from datarich.effects.switching.overlap import Overlap
from datarich.effects.switching.pooled import (
    past_modifiers,
    present_modifiers,
    with_modifiers,
)
from datarich.effects.switching.treated_shares import SHARES, arm_terms
from datarich.panel_models.factors import autocorrelation
from datarich.panel_models.interactive import Regression
from datarich.panel_models.lags import LEVEL, MAX_LAGS, longest_significant

_LARGE_ARM = 20  # With fewer, pooling is clearly more precise on real outcomes.
_COVERED = 0.9  # of the cells, which must be in periods that can be estimated on their own
_PERSISTENT = 2 / 3  # the noise's autocorrelation, past which its lags nearly halve the variance
_SPELLS = 0.5  # the treatment's, past which factors that imitate lasting noise can imitate it too
CYCLE = "with more, the treatment would follow exactly from its past"
SPARE = "those beyond the most that noise gives, and one to spare"


def has_large_periods(rows: Observations, least_arm: int = _LARGE_ARM) -> bool:
    """Whether nearly all of these complete rows are in periods that could stand alone.

    That takes `least_arm` cells in each arm, three times as many in all, and as many periods.
    """
    if rows.sparse or not len(rows):
        return False
    treated = rows.by_time(rows.treatments)
    control = rows.by_time(1 - rows.treatments)
    enough = (np.minimum(treated, control) >= least_arm) & (treated + control >= 3 * least_arm)
    periods = rows.typical_periods
    return bool(periods >= least_arm and np.average(enough, weights=treated + control) >= _COVERED)


def has_overlap(adjuster: Adjuster) -> bool:
    """Whether nearly all cells are in periods that have overlap."""
    cells = adjuster.cells.observed.sum(axis=0)
    return bool(np.average(adjuster.answered(), weights=cells) >= _COVERED)


def _memory(adjuster: Adjuster) -> str:
    """Any sign that the past matters, from the residuals of the outcome and of the treatment."""
    outcome, treatment = adjuster.residuals
    products = np.array(
        [
            np.einsum("tn,tn->n", later[lag:], earlier[:-lag])
            for lag in range(1, MAX_LAGS + 1)
            for later, earlier in ((outcome, treatment), (treatment, outcome))
        ]
    )
    related = Estimates.from_scores(products.sum(axis=1), products.T)
    if (np.abs(related.estimate) > related.band_margin(1 - LEVEL)).any():
        return "outcome and treatment are related across periods"
    for name, residuals, limit in (
        ("noise", outcome, _PERSISTENT),
        ("treatment", treatment, _SPELLS),
    ):
        serial = autocorrelation(residuals)
        if serial > limit:
            return f"the {name} has an autocorrelation of {serial:.2f}, above {limit:.2f}"
    return ""


def by_period_or_pooled(models: Models, spec: FactorAdjustment) -> FactorAdjustment:
    rows = models.rows
    if not has_large_periods(rows if rows.complete.all() else rows.only(rows.complete)):
        return explained(
            spec, "there are too few periods, or too few cells in each", estimator="pooled"
        )
    adjuster = models.adjuster(spec)
    memory = _memory(adjuster) if models.ordered and spec.lags is None else ""
    if memory:
        return explained(spec, memory, estimator="pooled")
    if not has_overlap(adjuster):
        return explained(spec, "too many periods lack overlap on their own", estimator="pooled")
    spec = explained(spec, "the periods are large, and have overlap", estimator="by-period")
    spec = filled(spec, "nothing shows that the past matters", lags=0)
    return with_ranks(adjuster, spec)


def with_ranks(adjuster: Adjuster, spec: FactorAdjustment) -> FactorAdjustment:
    ranks = adjuster.ranks
    return filled(spec, SPARE, rank=ranks["outcome"], assignment_rank=ranks["assignment"])


def choose_pooled(models: Models, stated: FactorAdjustment) -> FactorAdjustment:
    """From the most general model to the simplest that fits.

    An effect that differs between periods or units would pass for lags, so that is tested first.
    """
    panel = models.lagged
    spec = stated
    most = panel.most_lags() if spec.lags is None else spec.lags
    may_vary = panel.ordered and spec.varying_effect is not False
    fit = panel.fit(most, spec.rank, varying=may_vary)
    while most and stated.lags is None and not fit.free[0]:
        most -= 1
        fit = panel.fit(most, spec.rank, varying=may_vary)
        spec = explained(stated, CYCLE, lags=most)
    terms = fit.regressors.terms
    p_value = fit.p_value((terms.modifier > 0) & (terms.lag == 0))
    reason = (
        f"p = {p_value:.2g} that it is constant" if effect_varies(fit) else "it cannot be shown"
    )
    spec = filled(spec, reason, varying_effect=p_value < LEVEL)
    if effect_varies(fit) and not spec.varying_effect:
        fit = Regression(fit.absorbed, panel.regressors(most)[1])
    terms = fit.regressors.terms
    p_values = [
        fit.p_value((terms.lag == lag) & (terms.modifier == 0))
        for lag in range(1, lags_of(fit) + 1)
    ]
    lags, reason = longest_significant(p_values)
    spec = filled(spec, reason, lags=lags)
    if spec.lags != most:
        fit = panel.fit(spec.lags or 0, spec.rank, varying=bool(spec.varying_effect))
    spec = filled(spec, fit.rank_reason, rank=fit.absorbed.rank)
    if lags_of(fit) > 1 and stated.lags is None:
        plain = panel.fit(1, spec.rank, varying=bool(spec.varying_effect))
        if reason := too_dear(fit.effect, plain.effect):
            spec = explained(spec, f"{spec.lags} lags {reason}", lags=1)
            fit = plain
    if spec.modifiers is None:
        spec = _with_modifiers(fit, models.covariate_names, spec)
    return filled(spec, BY_DEFAULT, average_cells=True)


def _p_values(fit: Regression, covariate_names: list[str]) -> dict[str, float]:
    """That the effect does not vary with each modifier, from one regression that has them all."""
    present = present_modifiers(fit, Overlap(fit), covariate_names)
    names = [*present, *past_modifiers(fit)]
    if not names:
        return {}
    everything = np.ones(len(fit.rows))
    wider = Regression(
        fit.absorbed, with_modifiers(fit, fit.regressors, present, names, everything)
    )
    places = np.arange(len(wider.free)) - len(fit.free)
    return {name: wider.p_value(places == place) for place, name in enumerate(names)}


def _p_values_of_shares(fit: Regression) -> dict[str, float]:
    """That no arm's effect follows a parabola in each of its treated shares."""
    rows = fit.rows
    given = rows.treatments if rows.arms is None else rows.arms
    everything = np.ones(len(rows))
    owners = [""] * len(fit.free)
    columns = []
    for arm in np.unique(given[rows.treated]):
        for name, term in arm_terms(rows, given == arm, everything).items():
            owners += [name, name]
            columns += [term, term**2]
    if not columns:
        return {}
    wider = fit.on(with_terms(fit.regressors, columns))
    return {name: wider.p_value(np.array(owners) == name) for name in SHARES if name in owners}


def _with_modifiers(
    fit: Regression, covariate_names: list[str], spec: FactorAdjustment
) -> FactorAdjustment:
    """Those with which the effect clearly varies.

    The treated shares are tested apart, since they would hide a propensity that they follow.
    """
    p_values = _p_values(fit, covariate_names)
    if spec.average_cells is not False:
        p_values |= _p_values_of_shares(fit)
    names = list(p_values)
    if not names:
        return explained(spec, "there is nothing to try", modifiers=())
    clear = tuple(name for name in names if p_values[name] < LEVEL)
    reason = (
        f"those of {len(names)} with p < {LEVEL}, where the least is {min(p_values.values()):.2g}"
    )
    return explained(spec, reason, modifiers=clear)
