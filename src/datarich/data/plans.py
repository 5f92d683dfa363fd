"""A long table of planned treatments, placed in a panel's cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, listing
from datarich.core.errors import InputError
from datarich.data import columns
from datarich.data.panel import Panel
from datarich.data.periods import calendar_days


def _spellings(labels: pd.Index) -> list[Any]:
    """Keys for the labels, from the most exact to the most forgiving."""
    typed = pd.Index(columns.text(pd.Series(labels.astype(object))), name=labels.name)
    numbers = pd.to_numeric(typed.str.replace(",", "."), errors="coerce")
    return [
        lambda: typed,
        lambda: typed.map(columns.normal),
        lambda: numbers,
        lambda: calendar_days(typed),
    ]


def _locate(column: pd.Series, labels: pd.Index) -> Array:
    """Each row's number among the distinct labels."""
    codes, written = pd.factorize(column, use_na_sentinel=False)
    found = np.full(len(written), -1)
    for ours, theirs in zip(
        _spellings(labels), _spellings(written.rename(column.name)), strict=True
    ):
        if (found < 0).any() and (known := ours()) is not None and (keys := theirs()) is not None:
            places = pd.Series(range(len(labels)), known)
            places = places[places.index.notna() & ~places.index.duplicated(keep=False)]
            found = np.where(found < 0, places.reindex(keys, fill_value=-1), found)
    columns.reject(
        column, found[codes] < 0, f"has a label unlike the data's ({listing(labels, 3)})"
    )
    return found[codes]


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
    times, rows = _locate(table[measurement], panel.measurements), 0
    if unit:
        levels = [pd.factorize(panel.units.get_level_values(i)) for i in range(len(unit))]
        wanted = [_locate(table[key], names) for key, (_, names) in zip(unit, levels, strict=True)]
        known = pd.MultiIndex.from_arrays([codes for codes, _ in levels])
        rows = known.get_indexer(pd.MultiIndex.from_arrays(wanted))
        columns.reject(table[unit[0]], np.less(rows, 0), "is part of a unit that the data lack")
    repeated = pd.Series(rows * len(panel.measurements) + times).duplicated(keep=False)
    columns.reject(table[measurement], repeated, f"is planned twice{' for a unit' * bool(unit)}")
    values = columns.doses(table[treatment], decimal)
    if np.isnan(values).all():
        raise InputError(f"column {treatment!r} has no values")
    plan = np.full(panel.treatments.shape, np.nan)
    plan[rows if unit else slice(None), times] = values
    return plan
