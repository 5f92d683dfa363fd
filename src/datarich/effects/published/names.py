"""The published estimators' names, and the panels that each can take."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.words import counted
from datarich.data.adoption import Adoption
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS, ROW_COUNTS
from datarich.data.observations import Observations
from datarich.data.panel import Panel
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
_BY_COHORT = ("callaway-santanna", "synthetic-did", "synthetic-control")
# Cohorts times cells, to which their time is in proportion: for any fit, and for one not asked for.
_MOST_WORK = 50_000_000
_QUICK_WORK = 200_000


def _work(rows: Observations, adoption: Adoption) -> int:
    return len(adoption.cohorts) * rows.shape[0] * rows.shape[1]


def _synthetic_obstacle(rows: Observations, adoption: Adoption) -> str:
    rows = rows.only(rows.complete)
    if len(rows.covariates):
        return "it takes no covariates"
    if np.ptp(rows.weighted(rows.complete)):
        return "it takes no weights that differ"
    units = np.unique(rows.unit)
    lacking = len(units) * len(np.unique(rows.time)) - len(rows)
    if lacking:
        return f"it needs every cell, and lacks {counted(lacking, 'cell')}"
    controls = np.sum(adoption.starts[units] == rows.shape[1])
    if controls < LEAST_CONTROLS:
        return f"it needs {LEAST_CONTROLS} units that are never treated, and has {controls}"
    return ""


def _weights_change(rows: Observations) -> bool:
    used = rows.only(rows.complete)
    return bool(((np.diff(used.weighted(used.complete)) != 0) & (np.diff(used.unit) == 0)).any())


def as_taken(name: str | None, panel: Panel) -> Panel:
    """Without the weights that only count each cell's rows, if the estimator cannot take them."""
    rows = panel.observations()
    if name not in _BY_COHORT or rows.weights is None or panel.weight_name != ROW_COUNTS:
        return panel
    if name == "callaway-santanna" and not _weights_change(rows):
        return panel
    panel = panel.with_observations(replace(rows, weights=None))
    panel.notes += ("This estimator counts each cell alike, however many rows it has.",)
    return panel


def obstacle(name: str, rows: Observations, positions: Array, clusters: Array | None) -> str:
    """Why the estimator cannot take this panel of adopters, if it cannot."""
    if name not in _BY_COHORT:
        crowded = rows.shape[1] > MAX_SPARSE_MEASUREMENTS
        return "there are too many measurements" if crowded else ""
    if not rows.on_off or rows.groups is not None:
        return "it takes no doses and no groups"
    adoption = Adoption(rows, positions)
    if _work(rows, adoption) > _MOST_WORK:
        return f"the cohorts times the cells are above its limit of {_MOST_WORK:,}"
    if name == "callaway-santanna":
        return "it needs one weight for each unit" if _weights_change(rows) else ""
    shared = clusters is not None and len(set(clusters)) < rows.shape[0]
    return "it takes no clusters" if shared else _synthetic_obstacle(rows, adoption)


def suited(rows: Observations, positions: Array, clusters: Array | None) -> list[str]:
    """Those that are quick on this panel of adopters. Synthetic control is for a few of them."""
    adoption = Adoption(rows, positions)
    names = [name for name in TITLES if not obstacle(name, rows, positions, clusters)]
    if _work(rows, adoption) > _QUICK_WORK:
        names = [name for name in names if name not in _BY_COHORT]
    few = np.isin(adoption.starts, adoption.cohorts).sum() < MIN_GROUP
    return [name for name in names if few or name != "synthetic-control"]
