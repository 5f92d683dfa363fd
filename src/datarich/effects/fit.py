"""Treatment effects from a panel: the arguments, and which design the panel has."""

from dataclasses import replace
from typing import Any

import numpy as np

from datarich.core.arrays import check_choice
from datarich.core.choices import as_stated
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.data.adoption import has_one_dose_each
from datarich.data.observations import Observations
from datarich.data.panel import Panel, check_panel
from datarich.effects import choose, registry
from datarich.effects.design import Design
from datarich.effects.lagged.result import LaggedFit
from datarich.effects.lagged.specification import LaggedSpecification
from datarich.effects.result import EffectsFit
from datarich.effects.specification import FactorAdjustment
from datarich.effects.thesis.doubly_robust import Settings
from datarich.panel_models.glm import Link

Method = FactorAdjustment | Settings | str


def treatment_effects(
    panel: Panel,
    *,
    method: Method | None = None,
    anticipation: int | None = None,
    link: Link | None = None,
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
            `specification`; one of the thesis's estimators; or the name of one in the manual's
            table of methods, such as "callaway-santanna". An option that it cannot honour is an
            error, which names those that can.
        anticipation: Under staggered adoption, the periods before it in which units may already
            react. By default it is 1 if the last of them shows a dip or a jump, and otherwise 0.
        link: "identity" if effects add to the outcome, and "log" if they multiply it. By default it
            is the log if there is an exposure, or if that predicts clearly better.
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
    return _fit(panel, method, {"anticipation": anticipation, "link": link}, seed)


def staggered_effects(
    panel: Panel,
    *,
    method: Method | None = None,
    anticipation: int | None = None,
    link: Link | None = None,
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
        link: As for `treatment_effects`.
        seed: It splits the units for `CrossFittedRegression`.

    Returns:
        The fit, whose `table` and `event_study` have the effects on the treated.
    """
    fit = _fit(panel, method, {"anticipation": anticipation, "link": link}, seed, "staggered")
    if fit.design != "staggered":
        raise InputError("this method is not for staggered adoption; use treatment_effects")
    return fit


def lagged_effects(
    panel: Panel,
    *,
    rank: int | None = None,
    method: LaggedSpecification | None = None,
    seed: Seed = 0,
) -> LaggedFit:
    """Estimate the effects of treatment sequences, when outcomes carry over (eq. 4.89).

    The model is y_t = alpha(a_t) y_(t-1) + factors + noise, and the first measurement is the
    initial outcome. Serially correlated noise is told from carry-over by what earlier treatments
    do.

    Args:
        panel: The outcomes and treatments.
        rank: The number of factors. By default it is chosen from the data.
        method: An earlier fit's `specification`, whose choices are held fixed.
        seed: It has no effect, as no random numbers are drawn.

    Returns:
        The fit, whose `table` compares sequences.
    """
    _check(panel)
    if not isinstance(method, LaggedSpecification | None):
        raise InputError(f"method must be a lagged fit's specification, not {method!r}")
    stated = as_stated(method or LaggedSpecification())
    if rank is not None:
        stated = replace(stated, rank=rank, period_rank=rank)
    estimator: Any = choose.fit(panel, stated, "switching")
    return LaggedFit(panel, estimator)


def _holds_dates(panel: Panel, rows: Observations) -> bool:
    """Whether the treatments are each unit's period of adoption, and so no doses."""
    if rows.on_off or not has_one_dose_each(rows):
        return False
    changes = rows.by_unit(rows.treated) * rows.by_unit(rows.treatments == 0)
    return not changes.any() and rows.treatments[rows.treated][0] in panel.measurements


def _check(panel: Panel) -> None:
    """For treatments that are more likely a slip than what was meant."""
    rows = check_panel(panel)
    blank = np.isnan(rows.treatments) & ~np.isnan(rows.outcomes)
    if blank.any() and rows.on_off and not (rows.treatments == 0).any():
        raise InputError(
            f"the treatment is never 0, and is empty in {blank.sum():,} cells that have an "
            "outcome; an empty cell is missing, so write 0 where there was no treatment"
        )
    if _holds_dates(panel, rows):
        panel.require_binary("treatment", rows, rows.treatments)


def as_method(method: Method | None) -> FactorAdjustment | Settings:
    if isinstance(method, str | None):
        check_choice(method, "method", [*registry.METHODS, None])
        return FactorAdjustment(estimator=None if method == registry.DEFAULT else method)
    if not isinstance(method, FactorAdjustment | Settings):
        raise InputError(
            "method must be a name, a FactorAdjustment or one of the thesis's estimators, such as "
            f"CrossFittedSVD, not {method!r}"
        )
    return method


def _fit(
    panel: Panel,
    method: Method | None,
    options: dict[str, Any],
    seed: Seed,
    design: Design | None = None,
) -> EffectsFit:
    _check(panel)
    method = as_method(method)
    more = {name: value for name, value in options.items() if value is not None}
    stated = method
    if isinstance(method, FactorAdjustment):
        method = replace(method, **more)
        stated = as_stated(method)
    estimator = choose.fit(panel, stated, design, seed, **more)
    return EffectsFit(estimator.problem.panel, estimator.problem.design, method, estimator)
