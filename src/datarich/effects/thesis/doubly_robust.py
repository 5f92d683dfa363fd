"""The estimators of section 4.3, from outcomes, treatments and estimated nuisances."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from datarich.core.arrays import Array, as_matrix, ratio, row_blocks
from datarich.core.errors import InputError
from datarich.effects.arm_means import ColumnEffects, comparisons, shortage
from datarich.effects.cells import Cells, Estimand


def check_clip(clip: float) -> None:
    if not 0 < clip <= 0.5:
        raise InputError(f"clip must be above 0 and at most 0.5, not {clip!r}")


class Settings:
    """Those of one of the thesis's estimators, which the registry has by this name."""

    estimator: ClassVar[str]

    def values(self) -> dict[str, Any]:
        """List the fields of `FactorAdjustment` that it states.

        Returns:
            None of them.
        """
        return {}

    def reasons(self) -> dict[str, str]:
        """Explain the choices that the data made.

        Returns:
            None, since the data make none.
        """
        return {}


@dataclass(frozen=True)
class Nuisances(Settings):
    """Your own estimates for the doubly robust estimator, each as (units, measurements).

    For valid intervals, a cell's estimates must not depend on that cell's own noise.

    Args:
        propensity: The chances of treatment, strictly between 0 and 1.
        control: The mean outcomes without treatment.
        treated: The mean outcomes with it.
    """

    estimator = "nuisances"
    propensity: Array
    control: Array
    treated: Array

    def nuisances(self, cells: Cells) -> "Nuisances":
        """These same matrices, checked against the panel."""
        matrices = {name: as_matrix(value, name) for name, value in vars(self).items()}
        for name, matrix in matrices.items():
            if matrix.shape != cells.outcomes.shape:
                raise InputError(
                    f"{name} has shape {matrix.shape}, the panel {cells.outcomes.shape}"
                )
        if not 0 < matrices["propensity"].min() <= matrices["propensity"].max() < 1:
            raise InputError("every propensity must lie strictly between 0 and 1")
        return Nuisances(**matrices)

    def transposed(self) -> "Nuisances":
        return Nuisances(self.propensity.T, self.control.T, self.treated.T)


def _sums(*factors: Array) -> Array:
    """Each column's sum of products."""
    return np.einsum(",".join(["ij"] * len(factors)) + "->j", *factors)


@dataclass(frozen=True)
class DoublyRobust:
    """Eqs. 4.9, 4.10 and 4.11, with scores whose squares sum to eq. 4.25.

    For the ATT, each cell is weighted by its propensity as well.
    """

    cells: Cells
    nuisances: Nuisances
    least: int = 2  # cells in each arm, for a column to get a number
    small_sample = False

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        cells = self.cells
        fitted = self.nuisances
        dtype = cells.outcomes.dtype
        target = cells.target(estimand, units)
        size = np.count_nonzero(target, axis=0).clip(min=1)
        arms: tuple[Array, ...] = cells.control, cells.treated
        arms = arms if units is None else tuple(arm & units[:, None] for arm in arms)
        scores = np.zeros_like(cells.outcomes)
        imputed, weighted, corrections, totals, squares = np.zeros((5, 2, len(size)))
        for rows in row_blocks(scores.shape):
            y = cells.outcomes[rows]
            p = fitted.propensity[rows]
            wanted = target[rows].astype(dtype)
            for arm, (outcomes, chance) in enumerate(
                ((fitted.control, 1 - p), (fitted.treated, p))
            ):
                weights = arms[arm][rows].astype(dtype) / chance
                if estimand == "att":
                    weights *= p
                terms = weights * (y - outcomes[rows])
                scores[rows] += terms
                imputed[arm] += _sums(wanted, outcomes[rows])
                weighted[arm] += _sums(weights, y)
                corrections[arm] += _sums(terms)
                totals[arm] += _sums(weights)
                squares[arm] += _sums(weights, weights)
        scores /= size.astype(dtype)
        details = comparisons(imputed / size, weighted / size, ratio(totals**2, squares, empty=0))
        means = (imputed + corrections) / size
        return ColumnEffects(means, scores, shortage(cells, units, self.least), details)


def true_standard_errors(propensity: Array, control_sd: Array, treated_sd: Array) -> Array:
    """Each column's standard deviation in Theorem 4.2: eq. 4.22 over the root of N."""
    variances = treated_sd**2 / propensity + control_sd**2 / (1 - propensity)
    return np.sqrt(variances.mean(axis=0) / len(propensity))
