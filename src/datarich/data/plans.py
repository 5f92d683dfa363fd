"""A long table of planned treatments, placed in a panel's cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, listing
from datarich.core.errors import InputError
from datarich.data import columns
from datarich.data.panel import Panel
from datarich.data.periods import date_readings, sorted_readings


def _spellings(labels: pd.Index) -> list[pd.Index]:
    """Keys for the labels, from the most exact to the most forgiving."""
    typed = pd.Index(columns.text(pd.Series(labels.astype(object))))
    numbers = pd.to_numeric(typed.str.replace(",", "."), errors="coerce")
    return [typed, typed.map(columns.normal), numbers]


def _places(keys: Any, known: Any) -> Array:
    """Where each key is among the known ones, or -1."""
    places = pd.Series(range(len(known)), known)
    places = places[places.index.notna() & ~places.index.duplicated(keep=False)]
    return places.reindex(keys, fill_value=-1).to_numpy()


def _dated(written: pd.Index, labels: pd.Index) -> Array | None:
    """The places of dates that are spelt in another way, under the one reading that fits."""
    ours = sorted_readings(labels)
    fits = {
        (pattern == theirs, tuple(places))
        for theirs, days in date_readings(written).items()
        for pattern, known in ours.items()
        if (places := _places(days, known)).min() >= 0
    }
    choices = {places for alike, places in fits if alike} or {places for _, places in fits}
    if len(choices) > 1:
        raise InputError(
            f"column {written.name!r} has dates, such as {written[0]!r}, that fit the data "
            "whichever number is the day or the month; write them as 2021-03-31"
        )
    return np.array(choices.pop()) if choices else None


def _locate(column: pd.Series, labels: pd.Index, *, dates: bool = False) -> Array:
    """Each row's number among the distinct labels."""
    columns.reject(column, columns.text(column) == "", "is empty")
    codes, written = pd.factorize(column)
    found, spellings = np.full(len(written), -1), _spellings(written)
    for keys, known in zip(spellings, _spellings(labels), strict=True):
        found = np.where(found < 0, _places(keys, known), found)
    if dates and found.min() < 0:
        dated = _dated(spellings[0].rename(column.name), labels)
        found = found if dated is None else dated
    problem = f"has a value that the data lack (they have {listing(labels, 3)})"
    columns.reject(column, found[codes] < 0, problem)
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
    times, rows = _locate(table[measurement], panel.measurements, dates=True), 0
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
