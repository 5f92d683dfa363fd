"""Running the estimator that a complete specification names, or one of the thesis's."""

from dataclasses import replace
from typing import Any

from datarich.core.alignment import align
from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.data.panel import Panel
from datarich.effects.arm_means import Refusal
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.choose import require_adoption
from datarich.effects.doses.estimator import Doses
from datarich.effects.estimates import Estimator
from datarich.effects.published.fixed_effects import TwoWayFixedEffects
from datarich.effects.specification import Design, FactorAdjustment
from datarich.effects.staggered.design import Staggered
from datarich.effects.staggered.endings import usable_rows
from datarich.effects.switching.estimator import Switching
from datarich.effects.switching.models import Models
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.crossfit import CrossFittedMC, CrossFittedSVD, Partition
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances

ThesisMethod = CrossFittedSVD | CrossFittedMC | CrossFittedRegression | Nuisances
Method = FactorAdjustment | ThesisMethod


def estimate(panel: Panel, models: Models, spec: FactorAdjustment) -> Estimator:
    """It makes no decision: the specification has them all."""
    if spec.estimator == "distributed-lag":
        return Doses(models.lagged, spec)
    if spec.estimator in ("by-period", "pooled"):
        return Switching(models, spec)
    if spec.estimator == "two-way-fixed-effects" and spec.later_cells is None:
        return TwoWayFixedEffects(models.rows, None)  # for a treatment that is not adopted
    rows = usable_rows(models.rows, bool(spec.later_cells))
    return Staggered(rows, panel.positions, panel.clusters, spec)


def estimate_as_thesis(
    panel: Panel, design: Design, method: ThesisMethod, seed: Seed
) -> tuple[ColumnRows, Array]:
    """The doubly robust estimator of Chapter 4, and the propensities that it uses."""
    if panel.weights is not None:
        raise InputError(f"{type(method).__name__} cannot use the panel's weights")
    if panel.groups is not None:
        raise InputError(f"{type(method).__name__} cannot use the panel's groups")
    if design == "switching":
        cells = Cells.of(panel.outcomes, panel.treatments, panel.covariates)
        nuisances = aligned(method, panel).nuisances(cells)
        transposed = DoublyRobust(cells.transposed(), nuisances.transposed())
        return ColumnRows(cells, DoublyRobust(cells, nuisances), transposed), nuisances.propensity
    if not isinstance(method, CrossFittedRegression):
        raise InputError("method must be FactorAdjustment or CrossFittedRegression")
    rows = panel.observations()
    require_adoption(panel, rows)
    cells = Cells.of_rows(usable_rows(rows, later_cells=False))
    nuisances = method.nuisances(cells, seed)
    columns = DoublyRobust(cells, nuisances, least=2 * method.rank + 2)
    by_unit = Refusal(cells.outcomes.T.shape, "CrossFittedRegression has no effects by unit")
    return ColumnRows(cells, columns, by_unit), nuisances.propensity


def aligned(method: Any, panel: Panel) -> Any:
    """The method, with its labelled parts in the panel's order."""
    axes = panel.units, panel.measurements
    if isinstance(method, Nuisances):
        return Nuisances(**{name: align(m, name, *axes) for name, m in vars(method).items()})
    if method.partition is None:
        return method
    sides = zip(vars(method.partition).values(), axes, strict=True)
    return replace(method, partition=Partition(*(align(s, "partition", axis) for s, axis in sides)))
