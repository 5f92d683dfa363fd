"""Treatment effects from a panel: the arguments, and which design the panel has."""

import numpy as np

from datarich.core.errors import EstimationError, InputError, listing
from datarich.core.seeds import Seed
from datarich.data.panel import Panel, check_panel
from datarich.effects.cells import Cells
from datarich.effects.estimators import Design, Method, check_rank, estimate, panel_notes
from datarich.effects.lagged.result import LaggedFit
from datarich.effects.lagged.sequences import Lagged
from datarich.effects.result import EffectsFit
from datarich.effects.staggered.adoption import reversals
from datarich.effects.switching.adjustment import (
    FactorAdjustment,
    too_small,
)
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.doubly_robust import Nuisances


def treatment_effects(panel: Panel, *, method: Method | None = None, seed: Seed = 0) -> EffectsFit:
    """Effects of a treatment that may switch on and off, under confounding by hidden factors.

    The default `FactorAdjustment()` needs no tuning and draws no random numbers. If no unit ever
    leaves treatment, it is `staggered_effects`. An outcome must not depend on earlier treatments
    (see `lagged_effects`), nor a treatment on the noise in earlier outcomes.
    """
    method = _checked(panel, method)
    default = isinstance(method, FactorAdjustment)
    treatments = panel.treatments
    adopted = ((treatments == 1).any(axis=1) & (treatments == 0).any(axis=1)).any()
    staggered = panel.ordered and adopted and not reversals(treatments).any()
    if isinstance(method, CrossFittedRegression) or (default and staggered):
        return _fit(panel, "staggered", method, seed)
    return _fit(panel, "switching", method, seed)


def _fit(panel: Panel, design: Design, method: Method, seed: Seed) -> EffectsFit:
    found = estimate(panel, design, method, seed)
    return EffectsFit(
        panel, design, method, found.estimator, found.ranks, found.propensity, found.notes
    )


def staggered_effects(
    panel: Panel, *, method: FactorAdjustment | CrossFittedRegression | None = None, seed: Seed = 0
) -> EffectsFit:
    """Effects of a treatment that units adopt at different times and keep (appendix 4.J).

    Effects may change with time since adoption, and trends need not be parallel. Units must not
    react before they adopt. `seed` splits the units for `CrossFittedRegression`.
    """
    return _fit(panel, "staggered", _checked(panel, method), seed)


def lagged_effects(panel: Panel, *, rank: int | None = None, seed: Seed = 0) -> LaggedFit:
    """Effects of treatment sequences, when y_t = alpha(a_t) y_(t-1) + factors + noise (eq. 4.89).

    The first measurement is the initial outcome. The noise must be serially uncorrelated, or alpha
    absorbs its correlation. The fit draws no random numbers, whatever the `seed`.
    """
    _checked(panel, FactorAdjustment(rank))
    cells = Cells.of(panel.outcomes, panel.treatments, panel.covariates)
    notes = panel_notes(panel, cells, "They are kept in the averages.")
    panel.require_even_steps()
    if not too_small(cells):
        check_rank(rank, cells)
    try:
        if reason := too_small(cells):
            raise EstimationError(reason)
        estimator = Lagged(panel.outcomes, panel.treatments, panel.covariates, rank)
    except EstimationError as error:
        return LaggedFit(panel, None, {}, notes, str(error))
    return LaggedFit(panel, estimator, estimator.ranks, notes)


def _checked(panel: Panel, method: Method | None) -> Method:
    check_panel(panel)
    panel.require_binary("treatment", panel.treatments)
    blank = np.isnan(panel.treatments) & ~np.isnan(panel.outcomes)
    if blank.any() and not (panel.treatments == 0).any():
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
    return method
