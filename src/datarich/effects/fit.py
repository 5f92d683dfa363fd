"""Treatment effects from a panel: which estimator runs, and what the user is told about it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from datarich.core.alignment import align
from datarich.core.errors import EstimationError, InputError, listing
from datarich.core.seeds import Seed
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.panel import Panel, check_panel
from datarich.effects.arm_means import Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells, always_treated
from datarich.effects.lagged.sequences import Lagged
from datarich.effects.result import EffectsFit, LaggedFit
from datarich.effects.staggered.adoption import Adoption, reversals
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.adjustment import (
    Adjuster,
    FactorAdjustment,
    Transposed,
    adjuster,
    too_small,
)
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.crossfit import CrossFittedMC, CrossFittedSVD, Partition
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances
from datarich.panel_models.factors import largest_rank

Method = FactorAdjustment | CrossFittedSVD | CrossFittedMC | CrossFittedRegression | Nuisances


def treatment_effects(panel: Panel, *, method: Method | None = None, seed: Seed = 0) -> EffectsFit:
    """Effects of a treatment that may switch on and off, under confounding by hidden factors.

    The default `FactorAdjustment()` needs no tuning and draws no random numbers. If no unit ever
    leaves treatment, it is `staggered_effects`. An outcome must not depend on earlier treatments
    (see `lagged_effects`), nor a treatment on the noise in earlier outcomes.
    """
    method, cells = _checked(panel, method)
    default = isinstance(method, FactorAdjustment)
    treatments = panel.treatments
    adopted = ((treatments == 1).any(axis=1) & (treatments == 0).any(axis=1)).any()
    staggered = panel.ordered and adopted and not reversals(treatments).any()
    if isinstance(method, CrossFittedRegression) or (default and staggered):
        return _staggered(panel, cells, method, seed)
    return _switching(panel, cells, method)


def _switching(panel: Panel, cells: Cells, method: Method) -> EffectsFit:
    notes = _notes(panel, cells, "They get no effect of their own, and are kept in the averages.")
    if not isinstance(method, FactorAdjustment):
        nuisances = _aligned(method, panel).nuisances(cells)
        transposed = DoublyRobust(cells.transposed(), nuisances.transposed())
        rows = ColumnRows(cells, DoublyRobust(cells, nuisances), transposed)
        return EffectsFit(panel, "switching", method, rows, {}, nuisances.propensity, notes)

    _check_rank(method.rank, cells)
    columns = adjuster(cells, method.rank)
    rows = ColumnRows(cells, columns, Transposed(cells, method.rank))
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
    if (leaving := reversals(panel.treatments)).any():
        raise InputError(
            f"adoption is not staggered: {listing(panel.units[leaving])} left treatment; "
            "use treatment_effects"
        )
    notes = _notes(
        panel, cells, "They have no history to compare, and are left out of every average."
    )
    adoption = Adoption(panel.treatments, panel.positions)
    if len(gaps):
        notes += (f"The measurements skip ahead at {listing(gaps)}; event times count the gaps.",)
    if len(adoption.uncertain):
        notes += (
            f"Units whose treatment is unknown just before it is first seen "
            f"({len(adoption.uncertain):,}): {listing(panel.units[adoption.uncertain])}. Their "
            "event times count from when it is seen.",
        )
    if isinstance(chosen, CrossFittedRegression):
        nuisances = chosen.nuisances(cells, seed)
        columns = DoublyRobust(cells, nuisances, least=2 * chosen.rank + 2)
        by_unit = Refusal(cells.outcomes.T.shape, "CrossFittedRegression has no effects by unit")
        rows = ColumnRows(cells, columns, by_unit)
        return EffectsFit(
            panel, "staggered", chosen, rows, {"outcome": chosen.rank}, nuisances.propensity, notes
        )
    if not isinstance(chosen, FactorAdjustment):
        raise InputError("method must be FactorAdjustment or CrossFittedRegression")
    estimator = Staggered(cells, adoption, chosen.rank)
    ranks = {f"cohort {panel.measurements[start]}": rank for start, rank in estimator.ranks.items()}
    if chosen.rank and (most := max(ranks.values(), default=0)) < chosen.rank:
        notes += (
            f"Rank {chosen.rank} is more than the histories support; at most {most} is used.",
        )
    if estimator.left_out:
        notes += (
            f"The cohorts of {listing(panel.measurements[estimator.left_out])} get no estimate: "
            "factors confound the other cohorts, and none shows in their own comparison, where "
            "there are fewer periods before adoption or fewer units still untreated.",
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
    if not too_small(cells):
        _check_rank(rank, cells)
    try:
        if reason := too_small(cells):
            raise EstimationError(reason)
        estimator = Lagged(panel.outcomes, panel.treatments, panel.covariates, rank)
    except EstimationError as error:
        return LaggedFit(panel, None, {}, notes, str(error))
    return LaggedFit(panel, estimator, estimator.ranks, notes)


def _check_rank(rank: int | None, cells: Cells) -> None:
    if rank is not None and rank > (limit := largest_rank(*cells.outcomes.shape)):
        raise InputError(f"rank {rank} is above {limit}, the most that this panel supports")


def _aligned(method: Any, panel: Panel) -> Any:
    """The method, with its labelled parts in the panel's order."""
    axes = panel.units, panel.measurements
    if isinstance(method, Nuisances):
        return Nuisances(**{name: align(m, name, *axes) for name, m in vars(method).items()})
    if method.partition is None:
        return method
    sides = zip(vars(method.partition).values(), axes, strict=True)
    return replace(method, partition=Partition(*(align(s, "partition", axis) for s, axis in sides)))


def _refit(staggered: bool, panel: Panel, method: FactorAdjustment) -> EffectsFit:
    """The same design's estimator, for a diagnostic."""
    if staggered:
        return staggered_effects(panel, method=method)
    return _switching(panel, Cells.of(panel.outcomes, panel.treatments, panel.covariates), method)


def _checked(panel: Panel, method: Method | None) -> tuple[Method, Cells]:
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
    return method, Cells.of(panel.outcomes, panel.treatments, panel.covariates)


def _notes(panel: Panel, cells: Cells, fate: str) -> tuple[str, ...]:
    notes = list(panel.notes)
    if missing := np.count_nonzero(~cells.observed):
        notes.append(
            f"{missing:,} of {cells.observed.size:,} cells are missing. Effects are averages over "
            "the observed cells."
        )
    if (always := always_treated(panel.treatments)).any():
        notes.append(
            f"Units always treated ({always.sum():,}): {listing(panel.units[always])}. {fate}"
        )
    if (empty := ~cells.observed.any(axis=1)).any():
        notes.append(f"Units with no usable cell ({empty.sum():,}): {listing(panel.units[empty])}.")
    if not panel.ordered:
        notes.append(f"The measurements are taken to have no order in time; {HOW_TO_ORDER}.")
    return tuple(notes)
