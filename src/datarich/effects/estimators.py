"""Running the estimator for a design."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from datarich.core.alignment import align
from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.core.seeds import Seed
from datarich.data.adoption import Adoption, after_leaving, is_adopted_once, is_staggered
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects import notes
from datarich.effects.arm_means import Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.estimates import Estimator
from datarich.effects.staggered.design import Adopting
from datarich.effects.staggered.endings import cells_left_out
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.adjustment import FactorAdjustment
from datarich.effects.switching.estimator import Switching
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


def estimate(
    panel: Panel, rows: Observations, design: Design, method: Method, seed: Seed = 0
) -> Estimated:
    """`rows` are the panel's observations."""
    if rows.weights is not None and not isinstance(method, FactorAdjustment):
        raise InputError(f"{type(method).__name__} cannot use the panel's weights")
    if design == "staggered":
        return _staggered(panel, rows, method, seed)
    found = notes.panel_notes(
        panel, rows, "They get no effect of their own, and are kept in the averages."
    )
    if isinstance(method, FactorAdjustment):
        check_rank(method.rank, panel)
        if method.lags:
            panel.gaps()
        switching = Switching(rows, panel.positions, panel.ordered, method)
        found += notes.switching_notes(switching, method)
        return Estimated(switching, switching.ranks, switching.propensity, found)
    cells = _cells(panel)
    nuisances = _aligned(method, panel).nuisances(cells)
    transposed = DoublyRobust(cells.transposed(), nuisances.transposed())
    columns = ColumnRows(cells, DoublyRobust(cells, nuisances), transposed)
    return Estimated(columns, {}, nuisances.propensity, found)


def _cells(panel: Panel) -> Cells:
    return Cells.of(panel.outcomes, panel.treatments, panel.covariates)


def _staggered(panel: Panel, rows: Observations, method: Method, seed: Seed) -> Estimated:
    if not isinstance(method, FactorAdjustment | CrossFittedRegression):
        raise InputError("method must be FactorAdjustment or CrossFittedRegression")
    found = notes.panel_notes(
        panel, rows, "They have no history to compare, and are left out of every average."
    )
    left = after_leaving(rows)
    if left.any() and not is_adopted_once(rows):
        leavers = listing(panel.units[np.unique(rows.unit[left])])
        raise InputError(
            f"adoption is not staggered: {leavers} left treatment, and too many of them had it "
            "from the start, again, or for only one period; use treatment_effects"
        )
    if left.any() and isinstance(method, FactorAdjustment):
        left = cells_left_out(rows, panel.positions)
    if left.any():
        found += (notes.leavers_note(panel, rows.only(left), not is_staggered(rows)),)
        rows = rows.only(~left)
        panel = panel.with_observations(rows)
    found += notes.adoption_notes(panel, Adoption(rows, panel.positions))
    if isinstance(method, CrossFittedRegression):
        cells = _cells(panel)
        nuisances = method.nuisances(cells, seed)
        columns = DoublyRobust(cells, nuisances, least=2 * method.rank + 2)
        by_unit = Refusal(cells.outcomes.T.shape, "CrossFittedRegression has no effects by unit")
        estimator = ColumnRows(cells, columns, by_unit)
        return Estimated(estimator, {"outcome": method.rank}, nuisances.propensity, found)
    if method.lags is not None:
        found += ("`lags` is not used: adoption is staggered, so effects are by event time.",)
    adopting = Adopting(rows, panel.positions, panel.clusters, method.rank)
    if not isinstance(staggered := adopting.estimator, Staggered):
        return Estimated(adopting, {"outcome": 0}, None, (*found, notes.imputation_note(adopting)))
    ranks = {f"cohort {panel.measurements[start]}": rank for start, rank in staggered.ranks.items()}
    return Estimated(
        adopting, ranks, None, found + notes.cohort_notes(panel, staggered, method.rank)
    )


def check_rank(rank: int | None, panel: Panel) -> None:
    if rank is not None and rank > (limit := largest_rank(*panel.shape)):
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
