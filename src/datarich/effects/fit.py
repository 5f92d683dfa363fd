"""Treatment effects from a panel: which estimator runs, and what the user is told about it."""

from functools import partial

import numpy as np

from datarich.core.arrays import listing
from datarich.core.errors import EstimationError, InputError
from datarich.core.seeds import Seed
from datarich.data.panel import Panel, check_panel
from datarich.effects.adjustment import Adjuster, FactorAdjustment, adjuster, too_small
from datarich.effects.cohorts import reversals
from datarich.effects.columns import Cells, Refusal
from datarich.effects.cross_regression import CrossFittedRegression
from datarich.effects.crossfit import CrossFittedMC, CrossFittedSVD
from datarich.effects.factors import largest_rank
from datarich.effects.lagged import Lagged
from datarich.effects.result import EffectsFit, LaggedFit
from datarich.effects.rows import ColumnRows
from datarich.effects.scores import DoublyRobust, Nuisances
from datarich.effects.staggered import Staggered

Method = FactorAdjustment | CrossFittedSVD | CrossFittedMC | CrossFittedRegression | Nuisances


def treatment_effects(panel: Panel, *, method: Method | None = None, seed: Seed = 0) -> EffectsFit:
    """Effects of a treatment that may switch on and off, under confounding by hidden factors.

    The default `FactorAdjustment()` needs no tuning and draws no random numbers. If no unit ever
    leaves treatment, it is `staggered_effects`. An outcome must not depend on earlier treatments
    (see `lagged_effects`), nor a treatment on the noise in earlier outcomes.
    """
    method, cells = _checked(panel, method)
    default = isinstance(method, FactorAdjustment)
    adopted = (cells.treated.any(axis=1) & cells.control.any(axis=1)).any()
    staggered = panel.ordered and adopted and not reversals(cells).any()
    if isinstance(method, CrossFittedRegression) or (default and staggered):
        return _staggered(panel, cells, method, seed)
    return _switching(panel, cells, method)


def _switching(panel: Panel, cells: Cells, method: Method) -> EffectsFit:
    notes = _notes(panel, cells, "They get no effect of their own, and are kept in the averages.")
    if not isinstance(method, FactorAdjustment):
        nuisances = method.nuisances(cells)  # type: ignore[call-arg]
        transposed = DoublyRobust(cells.transposed(), nuisances.transposed())
        rows = ColumnRows(cells, DoublyRobust(cells, nuisances), lambda: transposed)
        return EffectsFit(panel, "switching", method, rows, {}, nuisances.propensity, notes)

    limit = largest_rank(*cells.outcomes.shape)
    if method.rank is not None and method.rank > limit:
        raise InputError(f"rank {method.rank} is above {limit}, the most that this panel supports")
    columns = adjuster(cells, method.rank)
    rows = ColumnRows(cells, columns, lambda: adjuster(cells.transposed(), method.rank, 1))
    ranks, propensity = (
        (columns.ranks, columns.propensity) if isinstance(columns, Adjuster) else ({}, None)
    )
    return EffectsFit(
        panel, "switching", method, rows, ranks, propensity, notes, partial(_refit, False)
    )


def staggered_effects(
    panel: Panel, *, method: FactorAdjustment | CrossFittedRegression | None = None, seed: Seed = 0
) -> EffectsFit:
    """Effects of a treatment that units adopt at different times and keep (appendix 4.J).

    Effects may change with time since adoption, and trends need not be parallel. Units must not
    react before they adopt. `seed` splits the units for `CrossFittedRegression`.
    """
    chosen, cells = _checked(panel, method)
    return _staggered(panel, cells, chosen, seed)


def _staggered(panel: Panel, cells: Cells, chosen: Method, seed: Seed) -> EffectsFit:
    gaps = panel.gaps()
    if (leaving := reversals(cells)).any():
        raise InputError(
            f"adoption is not staggered: {listing(panel.units[leaving])} left treatment; "
            "use treatment_effects"
        )
    notes = _notes(
        panel, cells, "They have no history to compare, and are left out of every average."
    )
    if len(gaps):
        notes += (
            f"The measurements skip ahead at {listing(gaps)}; event times count measurements.",
        )
    if isinstance(chosen, CrossFittedRegression):
        nuisances = chosen.nuisances(cells, seed)
        columns = DoublyRobust(cells, nuisances, least=2 * chosen.rank + 2)
        by_unit = Refusal(cells.outcomes.T.shape, "CrossFittedRegression has no effects by unit")
        rows = ColumnRows(cells, columns, lambda: by_unit)
        return EffectsFit(
            panel, "staggered", chosen, rows, {"outcome": chosen.rank}, nuisances.propensity, notes
        )
    if not isinstance(chosen, FactorAdjustment):
        raise InputError("method must be FactorAdjustment or CrossFittedRegression")
    estimator = Staggered(cells, chosen.rank)
    ranks = {f"cohort {panel.measurements[start]}": rank for start, rank in estimator.ranks.items()}
    if chosen.rank and (most := max(ranks.values(), default=0)) < chosen.rank:
        notes += (
            f"Rank {chosen.rank} is more than the histories support; at most {most} is used.",
        )
    if estimator.left_out:
        notes += (
            f"The cohorts of {listing(panel.measurements[estimator.left_out])} get no estimate: "
            "factors confound the other cohorts, and their own history is too short to show any.",
        )
    if plain := [panel.measurements[start] for start, rank in estimator.ranks.items() if not rank]:
        notes += (
            f"No factor is fitted for the cohorts of {listing(plain)}: their history is short or "
            "shows none, so their effects rest on parallel trends.",
        )
    return EffectsFit(
        panel, "staggered", chosen, estimator, ranks, None, notes, partial(_refit, True)
    )


def lagged_effects(panel: Panel, *, rank: int | None = None, seed: Seed = 0) -> LaggedFit:
    """Effects of treatment sequences, when y_t = alpha(a_t) y_(t-1) + factors + noise (eq. 4.89).

    The first measurement is the initial outcome. The noise must be serially uncorrelated, or alpha
    absorbs its correlation. The fit draws no random numbers, whatever the `seed`.
    """
    _, cells = _checked(panel, FactorAdjustment(rank))
    notes = _notes(panel, cells, "They are kept in the averages.")
    panel.require_even_steps()
    try:
        if reason := too_small(cells):
            raise EstimationError(reason)
        estimator = Lagged(panel.outcomes, panel.treatments, panel.covariates, rank)
    except EstimationError as error:
        return LaggedFit(panel, None, {}, notes, str(error))
    return LaggedFit(panel, estimator, estimator.ranks, notes)


def _refit(staggered: bool, panel: Panel, method: FactorAdjustment) -> EffectsFit:
    """The same design's estimator, for a diagnostic."""
    if staggered:
        return staggered_effects(panel, method=method)
    return _switching(panel, Cells.of(panel.outcomes, panel.treatments, panel.covariates), method)


def _checked(panel: Panel, method: Method | None) -> tuple[Method, Cells]:
    check_panel(panel)
    panel.require_binary("treatment", panel.treatments)
    method = FactorAdjustment() if method is None else method
    if not isinstance(method, Method):
        kinds = listing(kind.__name__ for kind in Method.__args__)
        raise InputError(f"method must be one of {kinds}, not {method!r}")
    if panel.covariate_names and not isinstance(method, FactorAdjustment | Nuisances):
        raise InputError(f"{type(method).__name__} cannot use the panel's covariates")
    return method, Cells.of(panel.outcomes, panel.treatments, panel.covariates)


def _notes(panel: Panel, cells: Cells, fate: str) -> tuple[str, ...]:
    notes = []
    if missing := np.count_nonzero(~cells.observed):
        notes.append(
            f"{missing:,} of {cells.observed.size:,} cells are missing. Effects are averages over "
            "the observed cells."
        )
    if (always := cells.always_treated).any():
        notes.append(
            f"Units always treated ({always.sum():,}): {listing(panel.units[always])}. {fate}"
        )
    if (empty := ~cells.observed.any(axis=1)).any():
        notes.append(f"Units with no usable cell ({empty.sum():,}): {listing(panel.units[empty])}.")
    if not panel.ordered:
        notes.append("The measurements have no order in time, and are sorted by name.")
    return tuple(notes)
