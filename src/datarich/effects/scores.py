"""The estimators of section 4.3, from outcomes, treatments and estimated nuisances."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates


@dataclass(frozen=True)
class Nuisances:
    """(units, measurements) estimates of the propensity and of both mean potential outcomes."""

    propensity: Array
    control: Array
    treated: Array


@dataclass(frozen=True)
class ColumnEffects:
    """Each column's average effect by the three estimators."""

    outcome_imputation: Array
    inverse_probability: Array
    doubly_robust: Estimates


def average_effects(outcomes: Array, treatments: Array, nuisances: Nuisances) -> ColumnEffects:
    """Eqs. 4.9, 4.10 and 4.11, with the standard error of eq. 4.25."""
    # Plus 1/p for a treated cell, and minus 1/(1 - p) for a control.
    weights = (1 / len(outcomes)) / (treatments - 1 + nuisances.propensity)
    scores = outcomes - np.where(treatments == 1, nuisances.treated, nuisances.control)
    scores *= weights
    imputed = nuisances.treated.mean(0, dtype=float) - nuisances.control.mean(0, dtype=float)
    return ColumnEffects(
        outcome_imputation=imputed,
        inverse_probability=np.einsum("ij,ij->j", weights, outcomes, dtype=float),
        doubly_robust=Estimates.from_scores(imputed + scores.sum(axis=0, dtype=float), scores),
    )


def true_standard_errors(propensity: Array, control_sd: float, treated_sd: float) -> Array:
    """Each column's standard deviation in Theorem 4.2: eq. 4.22 over the root of N."""
    variances = treated_sd**2 / propensity + control_sd**2 / (1 - propensity)
    return np.sqrt(variances.mean(axis=0) / len(propensity))
