"""The published estimators' names, and the panels that each can take."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.words import counted
from datarich.data.adoption import Adoption
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS
from datarich.data.observations import Observations
from datarich.effects.published import library
from datarich.effects.published.synthetic import LEAST_CONTROLS
from datarich.effects.staggered.comparison import MIN_GROUP

# Each as `method` takes it, and as tables and text show it.
TITLES = {
    "two-way-fixed-effects": "two-way fixed effects",
    "imputation": "imputation",
    "callaway-santanna": "Callaway-Sant'Anna",
    "synthetic-did": "synthetic difference-in-differences",
    "synthetic-control": "synthetic control",
}
_FROM_LIBRARY = ("callaway-santanna", "synthetic-did", "synthetic-control")
# Cohorts times cells, to which their time is in proportion: for any fit, and for one not asked for.
_MOST_WORK = 50_000_000
_QUICK_WORK = 200_000


def _work(rows: Observations, adoption: Adoption) -> int:
    return len(adoption.cohorts) * rows.shape[0] * rows.shape[1]


def _synthetic_obstacle(rows: Observations, adoption: Adoption) -> str:
    if len(rows.covariates) or rows.weights is not None:
        return "it takes no covariates and no weights"
    lacking = rows.shape[0] * rows.shape[1] - rows.complete.sum()
    if lacking:
        return f"it needs every cell, and lacks {counted(lacking, 'cell')}"
    controls = np.sum(adoption.starts == rows.shape[1])
    if controls < LEAST_CONTROLS:
        return f"it needs {LEAST_CONTROLS} units that are never treated, and has {controls}"
    return ""


def obstacle(name: str, rows: Observations, positions: Array, clusters: Array | None) -> str:
    """Why the estimator cannot take this panel of adopters, if it cannot."""
    if name not in _FROM_LIBRARY:
        crowded = rows.shape[1] > MAX_SPARSE_MEASUREMENTS
        return "there are too many measurements" if crowded else ""
    if not library.is_installed():
        return "the package diff-diff is not installed"
    if not rows.on_off or rows.groups is not None:
        return "it takes no doses and no groups"
    adoption = Adoption(rows, positions)
    if _work(rows, adoption) > _MOST_WORK:
        return f"the cohorts times the cells are above its limit of {_MOST_WORK:,}"
    if name == "callaway-santanna":
        used = rows.only(rows.complete)
        changing = (np.diff(used.weighted(used.complete)) != 0) & (np.diff(used.unit) == 0)
        return "it needs one weight for each unit" if changing.any() else ""
    shared = clusters is not None and len(set(clusters)) < rows.shape[0]
    return "it takes no clusters" if shared else _synthetic_obstacle(rows, adoption)


def suited(rows: Observations, positions: Array, clusters: Array | None) -> list[str]:
    """Those that are quick on this panel of adopters. Synthetic control is for a few of them."""
    adoption = Adoption(rows, positions)
    names = [name for name in TITLES if not obstacle(name, rows, positions, clusters)]
    if _work(rows, adoption) > _QUICK_WORK:
        names = [name for name in names if name not in _FROM_LIBRARY]
    few = np.isin(adoption.starts, adoption.cohorts).sum() < MIN_GROUP
    return [name for name in names if few or name != "synthetic-control"]
