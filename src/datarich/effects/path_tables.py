"""Tables of units' paths against their counterfactuals, and of controls that pose as adopters."""

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.data.indexes import cell_labels_at, names
from datarich.data.panel import Panel
from datarich.effects.estimates import Gaps
from datarich.effects.staggered.paths import Placebos

_NO_INTERVAL = "this estimator has no interval for such a cell"


def _margins(estimates: Estimates, level: float) -> Array:
    """Many cells share their degrees of freedom, and Student's quantiles are slow to find."""
    df, which = np.unique(estimates.stacked()[2], return_inverse=True)
    ones = np.ones(len(df))
    return Estimates(ones, ones, df).margin(level)[which] * estimates.se


def paths_table(panel: Panel, found: list[Gaps], wanted: Array, level: float) -> pd.DataFrame:
    """For the cells of the `wanted` units that have an outcome."""
    parts = []
    for gaps in found:
        rows = gaps.rows
        estimates = gaps.estimates
        untreated = rows.outcomes - estimates.estimate
        margin = _margins(estimates, level)
        columns = {
            "unit": rows.unit,
            "time": rows.time,
            "treated": rows.treated,
            "observed": rows.outcomes,
            "untreated": untreated,
            "lower": untreated - margin,
            "upper": untreated + margin,
            "gap": estimates.estimate,
            "se": estimates.se,
        }
        remarks = np.array(["", _NO_INTERVAL], object)[np.isnan(estimates.se).astype(int)]
        columns |= {} if rows.weights is None else {"weight": rows.weights}
        columns["note"] = np.where(np.isnan(estimates.estimate), gaps.reasons, remarks)
        parts.append(pd.DataFrame(columns)[wanted[rows.unit] & ~np.isnan(rows.outcomes)])
    table = pd.concat(parts).sort_values(["unit", "time"])
    labels = cell_labels_at(panel.units, panel.measurements, table.pop("unit"), table.pop("time"))
    return table.set_axis(labels)


def placebos_table(panel: Panel, found: Placebos) -> pd.DataFrame:
    """A row's `p_value` is the share of rows whose ratio is at least as large in size."""
    labels = np.array(names(panel.units))
    sizes = np.abs(found.ratios)
    p_values = 1 - np.searchsorted(np.sort(sizes), sizes) / len(sizes)
    columns = {"estimate": found.estimates, "ratio": found.ratios, "p_value": p_values}
    index = pd.Index(["; ".join(labels[draw]) for draw in found.units], name="units")
    return pd.DataFrame(columns, index).assign(adopters=np.arange(len(sizes)) == 0, note="")
