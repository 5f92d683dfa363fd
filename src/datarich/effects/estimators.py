"""Running the estimator for a design, and what the user is told about it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from datarich.core.alignment import align
from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.core.seeds import Seed
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.panel import Panel
from datarich.effects.arm_means import Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells, always_treated
from datarich.effects.estimates import Estimator
from datarich.effects.staggered.adoption import Adoption, reversals
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.adjustment import Adjuster, FactorAdjustment, Transposed, adjuster
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.crossfit import CrossFittedMC, CrossFittedSVD, Partition
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances
from datarich.panel_models.factors import largest_rank

Design = Literal["switching", "staggered"]
Method = FactorAdjustment | CrossFittedSVD | CrossFittedMC | CrossFittedRegression | Nuisances


@dataclass(frozen=True)
class Estimated:
    estimator: Estimator
    ranks: dict[str, int]
    propensity: Array | None
    notes: tuple[str, ...]


def estimate(panel: Panel, design: Design, method: Method, seed: Seed = 0) -> Estimated:
    cells = Cells.of(panel.outcomes, panel.treatments, panel.covariates)
    if design == "staggered":
        return _staggered(panel, cells, method, seed)
    return _switching(panel, cells, method)


def _switching(panel: Panel, cells: Cells, method: Method) -> Estimated:
    notes = panel_notes(
        panel, cells, "They get no effect of their own, and are kept in the averages."
    )
    if not isinstance(method, FactorAdjustment):
        nuisances = _aligned(method, panel).nuisances(cells)
        transposed = DoublyRobust(cells.transposed(), nuisances.transposed())
        rows = ColumnRows(cells, DoublyRobust(cells, nuisances), transposed)
        return Estimated(rows, {}, nuisances.propensity, notes)

    check_rank(method.rank, cells)
    columns = adjuster(cells, method.rank)
    rows = ColumnRows(cells, columns, Transposed(cells, method.rank))
    ranks, propensity = (
        (columns.ranks, columns.propensity) if isinstance(columns, Adjuster) else ({}, None)
    )
    return Estimated(rows, ranks, propensity, notes)


def _staggered(panel: Panel, cells: Cells, chosen: Method, seed: Seed) -> Estimated:
    gaps = panel.gaps()
    if (leaving := reversals(panel.treatments)).any():
        raise InputError(
            f"adoption is not staggered: {listing(panel.units[leaving])} left treatment; "
            "use treatment_effects"
        )
    notes = panel_notes(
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
        return Estimated(rows, {"outcome": chosen.rank}, nuisances.propensity, notes)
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
    return Estimated(estimator, ranks, None, notes)


def check_rank(rank: int | None, cells: Cells) -> None:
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


def panel_notes(panel: Panel, cells: Cells, fate: str) -> tuple[str, ...]:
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
