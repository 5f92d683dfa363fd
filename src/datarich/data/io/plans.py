"""A long table of planned treatments, placed in a panel's cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.io import columns
from datarich.data.io.labels import locate
from datarich.data.panel import Panel


def _locate(column: pd.Series, labels: pd.Index, *, dates: bool = False) -> Array:
    problem = f"has a value that the data lack (they have {listing(labels, 3)})"
    return locate(column, labels, problem, dates=dates)


def place_plan(
    frame: pd.DataFrame,
    panel: Panel,
    *,
    unit: Sequence[str],
    measurement: str,
    treatment: str,
    decimal: str | None,
) -> Array:
    """(units, measurements) treatments, with NaN where the plan is silent.

    With no `unit` columns, each row is for all units.
    """
    table = columns.select(frame, [*unit, measurement, treatment])
    times = _locate(table[measurement], panel.measurements, dates=True)
    rows = 0
    if unit:
        levels = [pd.factorize(panel.units.get_level_values(i)) for i in range(len(unit))]
        wanted = [_locate(table[key], names) for key, (_, names) in zip(unit, levels, strict=True)]
        known = pd.MultiIndex.from_arrays([codes for codes, _ in levels])
        rows = known.get_indexer(pd.MultiIndex.from_arrays(wanted))
        columns.reject(table[unit[0]], np.less(rows, 0), "is part of a unit that the data lack")
    repeated = pd.Series(rows * len(panel.measurements) + times).duplicated(keep=False)
    columns.reject(table[measurement], repeated, f"is planned twice{' for a unit' * bool(unit)}")
    values = columns.doses(table[treatment], decimal)
    if not np.isin(np.nan_to_num(panel.treatments), (0, 1)).all():
        words = columns.text(table[treatment]).str.fullmatch("[A-Za-z]+") & ~np.isnan(values)
        columns.reject(table[treatment], words, "needs a number, as in the data,")
    if np.isnan(values).all():
        raise InputError(f"column {treatment!r} has no values")
    plan = np.full(panel.treatments.shape, np.nan)
    plan[rows if unit else slice(None), times] = values
    return plan
