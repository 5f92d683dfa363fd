"""Treatment effects from a panel: the arguments, and which design the panel has."""

import numpy as np

from datarich.core.errors import EstimationError, InputError, listing
from datarich.core.seeds import Seed
from datarich.data.adoption import is_adopted_once, is_staggered
from datarich.data.observations import Observations
from datarich.data.panel import Panel, check_panel
from datarich.effects.estimators import Design, Method, check_rank, estimate
from datarich.effects.lagged.result import LaggedFit
from datarich.effects.lagged.sequences import Lagged
from datarich.effects.notes import panel_notes
from datarich.effects.result import EffectsFit
from datarich.effects.switching.adjustment import FactorAdjustment
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.doubly_robust import Nuisances


def treatment_effects(panel: Panel, *, method: Method | None = None, seed: Seed = 0) -> EffectsFit:
    """Effects of a treatment that may switch on and off, under confounding by hidden factors.

    The default `FactorAdjustment()` needs no tuning and draws no random numbers. It allows for
    effects that carry over, and for treatment that follows earlier outcomes. If all but a few units
    adopt the treatment at most once, for good or for a spell, it is `staggered_effects`. To have
    spells that end taken as switching, state the `lags`.
    """
    method, rows = _checked(panel, method)
    return _fit(panel, rows, _design(panel, rows, method), method, seed)


def _design(panel: Panel, rows: Observations, method: Method) -> Design:
    if isinstance(method, CrossFittedRegression):
        return "staggered"
    if not (isinstance(method, FactorAdjustment) and panel.ordered):
        return "switching"
    adopted = is_adopted_once(rows) if method.lags is None else is_staggered(rows)
    return "staggered" if adopted else "switching"


def _fit(
    panel: Panel, rows: Observations, design: Design, method: Method, seed: Seed
) -> EffectsFit:
    found = estimate(panel, rows, design, method, seed)
    return EffectsFit(
        panel, design, method, found.estimator, found.ranks, found.propensity, found.notes
    )


def staggered_effects(
    panel: Panel, *, method: FactorAdjustment | CrossFittedRegression | None = None, seed: Seed = 0
) -> EffectsFit:
    """Effects of a treatment that units adopt at different times and keep (appendix 4.J).

    Effects may change with time since adoption, and trends need not be parallel. Units must not
    react before they adopt. If a unit's treatment ends, its later cells are left out. `seed` splits
    the units for `CrossFittedRegression`.
    """
    checked, rows = _checked(panel, method)
    return _fit(panel, rows, "staggered", checked, seed)


def lagged_effects(panel: Panel, *, rank: int | None = None, seed: Seed = 0) -> LaggedFit:
    """Effects of treatment sequences, when y_t = alpha(a_t) y_(t-1) + factors + noise (eq. 4.89).

    The first measurement is the initial outcome. Serially correlated noise is told from
    carry-over by what earlier treatments do. It draws no random numbers, whatever the `seed`.
    """
    _, rows = _checked(panel, FactorAdjustment(rank))
    if rows.weights is not None:
        raise InputError("lagged_effects cannot use the panel's weights; treatment_effects can")
    notes = panel_notes(panel, rows, "They are kept in the averages.")
    panel.require_even_steps()
    check_rank(rank, panel)
    try:
        estimator = Lagged(rows, panel.positions, rank)
    except EstimationError as error:
        return LaggedFit(panel, None, {}, notes, str(error))
    if estimator.carry_over.serial:
        notes += ("The noise is serially correlated, so alpha comes from the effects by lag.",)
    if estimator.pooled:
        notes += ("The periods are too thin to stand alone, so all are taken to share one effect.",)
    return LaggedFit(panel, estimator, estimator.ranks, notes)


def _checked(panel: Panel, method: Method | None) -> tuple[Method, Observations]:
    rows = check_panel(panel)
    panel.require_binary("treatment", rows, rows.treatments)
    blank = np.isnan(rows.treatments) & ~np.isnan(rows.outcomes)
    if blank.any() and not (rows.treatments == 0).any():
        raise InputError(
            f"the treatment is never 0, and is empty in {blank.sum():,} cells that have an "
            "outcome; an empty cell is missing, so write 0 where there was no treatment"
        )
    method = FactorAdjustment() if method is None else method
    if not isinstance(method, Method):
        kinds = listing(kind.__name__ for kind in Method.__args__)
        raise InputError(f"method must be one of {kinds}, not {method!r}")
    if panel.covariate_names and not isinstance(method, FactorAdjustment | Nuisances):
        raise InputError(f"{type(method).__name__} cannot use the panel's covariates")
    return method, rows
