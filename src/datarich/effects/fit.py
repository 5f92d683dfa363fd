"""Treatment effects from a panel: the arguments, and which design the panel has."""

from dataclasses import replace

import numpy as np

from datarich.core.errors import EstimationError, InputError, listing
from datarich.core.seeds import Seed
from datarich.data.adoption import has_one_dose_each
from datarich.data.observations import Observations
from datarich.data.panel import Panel, check_panel
from datarich.effects.choose import check_rank, choose, design_of, named
from datarich.effects.describe import panel_notes
from datarich.effects.estimators import Method, estimate, estimate_as_thesis
from datarich.effects.lagged.result import LaggedFit
from datarich.effects.lagged.sequences import Lagged
from datarich.effects.published.names import as_taken
from datarich.effects.result import EffectsFit
from datarich.effects.specification import Design, FactorAdjustment, Published
from datarich.effects.switching.models import Models
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.doubly_robust import Nuisances


def treatment_effects(
    panel: Panel,
    *,
    method: Method | Published | None = None,
    anticipation: int | None = None,
    seed: Seed = 0,
) -> EffectsFit:
    """Estimate the effects of a treatment, under confounding by hidden factors.

    The treatment may be yes or no, one of several named arms, or a dose. A dose's effects are for
    each unit of it.

    If all but a few units adopt the treatment at most once, for good or for a spell, this is
    `staggered_effects`. Otherwise the treatment is taken to switch on and off, and the default
    allows for effects that carry over and for treatment that follows earlier outcomes. To have
    spells that end taken as switching, state the `lags`.

    Args:
        panel: The outcomes and treatments.
        method: The default `FactorAdjustment()`, with any choices stated; an earlier fit's
            `specification`; one of the thesis's estimators; or the name of a published one:
            "synthetic-control", "synthetic-did", "callaway-santanna", "imputation" or
            "two-way-fixed-effects". All but the last are for a treatment that units adopt.
        anticipation: Under staggered adoption, the periods before it in which units may already
            react. By default it is 1 if the last of them shows a dip or a jump, and otherwise 0.
        seed: For `CrossFittedRegression`. The default draws no random numbers.

    Returns:
        The fit, whose `table` has the effects and whose `specification` has every choice.

    Example:
        >>> import numpy as np, datarich as dr
        >>> treated = np.outer(np.arange(200) < 80, np.arange(10) >= 6)
        >>> outcomes = 2 * treated + np.random.default_rng(0).normal(size=treated.shape)
        >>> fit = dr.treatment_effects(dr.Panel(outcomes, treated))
        >>> round(fit.table("overall")["estimate"].item())
        2
    """
    method, rows = _checked(panel, method, anticipation)
    design: Design = "staggered" if isinstance(method, CrossFittedRegression) else "switching"
    if isinstance(method, FactorAdjustment):
        design = design_of(panel, rows, method)
    return _fit(panel, design, method, seed)


def _fit(panel: Panel, design: Design, method: Method, seed: Seed) -> EffectsFit:
    if design == "staggered":
        panel.gaps()  # which is an error if the periods have no order
    if not isinstance(method, FactorAdjustment):
        return EffectsFit(panel, design, method, *estimate_as_thesis(panel, design, method, seed))
    panel = as_taken(method.estimator, panel)
    models = Models(panel)
    specification = choose(panel, models, design, method)
    return EffectsFit(panel, design, method, estimate(panel, models, specification))


def staggered_effects(
    panel: Panel,
    *,
    method: FactorAdjustment | CrossFittedRegression | Published | None = None,
    anticipation: int | None = None,
    seed: Seed = 0,
) -> EffectsFit:
    """Estimate the effects of a treatment that units adopt at different times (appendix 4.J).

    Effects may change with time since adoption, and trends need not be parallel. If a unit's
    treatment ends, its later cells are left out.

    Args:
        panel: The outcomes and treatments.
        method: The default `FactorAdjustment()`, with any choices stated; an earlier fit's
            `specification`; the thesis's `CrossFittedRegression`; or the name of a published
            estimator, as for `treatment_effects`.
        anticipation: The periods before adoption in which units may already react. By default it
            is 1 if the last of them shows a dip or a jump, and otherwise 0.
        seed: It splits the units for `CrossFittedRegression`.

    Returns:
        The fit, whose `table` and `event_study` have the effects on the treated.
    """
    checked, _ = _checked(panel, method, anticipation)
    return _fit(panel, "staggered", checked, seed)


def lagged_effects(panel: Panel, *, rank: int | None = None, seed: Seed = 0) -> LaggedFit:
    """Estimate the effects of treatment sequences, when outcomes carry over (eq. 4.89).

    The model is y_t = alpha(a_t) y_(t-1) + factors + noise, and the first measurement is the
    initial outcome. Serially correlated noise is told from carry-over by what earlier treatments
    do.

    Args:
        panel: The outcomes and treatments.
        rank: The number of factors. By default it is chosen from the data.
        seed: It has no effect, as no random numbers are drawn.

    Returns:
        The fit, whose `table` compares sequences.
    """
    _, rows = _checked(panel, FactorAdjustment(rank))
    panel.require_binary("treatment", rows, rows.treatments)
    if rows.weights is not None or rows.groups is not None:
        what = "groups" if rows.weights is None else "weights"
        raise InputError(f"lagged_effects cannot use the panel's {what}; treatment_effects can")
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


def _holds_dates(panel: Panel, rows: Observations) -> bool:
    """Whether the treatments are each unit's period of adoption, and so no doses."""
    if rows.on_off or not has_one_dose_each(rows):
        return False
    changes = rows.by_unit(rows.treated) * rows.by_unit(rows.treatments == 0)
    return not changes.any() and rows.treatments[rows.treated][0] in panel.measurements


def _checked(
    panel: Panel, method: Method | str | None, anticipation: int | None = None
) -> tuple[Method, Observations]:
    rows = check_panel(panel)
    if panel.exposure is not None:
        raise InputError("an exposure is for fit_dynamic_panel; here, divide the outcome by it")
    blank = np.isnan(rows.treatments) & ~np.isnan(rows.outcomes)
    if blank.any() and rows.on_off and not (rows.treatments == 0).any():
        raise InputError(
            f"the treatment is never 0, and is empty in {blank.sum():,} cells that have an "
            "outcome; an empty cell is missing, so write 0 where there was no treatment"
        )
    if method is None or method == "default":
        method = FactorAdjustment()
    if isinstance(method, str):
        method = named(method)
    if not isinstance(method, Method):
        kinds = listing(kind.__name__ for kind in Method.__args__)
        raise InputError(f"method must be one of {kinds}, not {method!r}")
    if panel.covariate_names and not isinstance(method, FactorAdjustment | Nuisances):
        raise InputError(f"{type(method).__name__} cannot use the panel's covariates")
    if not isinstance(method, FactorAdjustment) or _holds_dates(panel, rows):
        panel.require_binary("treatment", rows, rows.treatments)
    if anticipation is None:
        return method, rows
    if not isinstance(method, FactorAdjustment):
        raise InputError(f"{type(method).__name__} cannot allow for anticipation")
    return replace(method, anticipation=anticipation), rows
