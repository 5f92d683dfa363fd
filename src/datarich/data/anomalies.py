"""Signs of a slip in the data that only the user can judge, as notes that name the place."""

import difflib

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import listing
from datarich.core.words import counted, table_number
from datarich.data.io.labels import is_text
from datarich.data.observations import Observations

_FRAGMENT = 0.2  # of the typical unit's rows, or fewer, makes a unit suspect
_MOST_SUSPECTS = 20  # with more, short units are how the panel is made
_ALIKE = 0.8  # difflib's ratio; one slip in a label of five letters
_FAR = 2  # times the range of all other values; heavy tails seldom leave so wide a gap
_LEAST_VALUES = 20  # distinct ones, for their range to mean something


def misspelt_units(units: pd.Index, present: Observations) -> list[str]:
    """Units with few rows, whose label is nearly that of a unit which lacks just those rows."""
    counts = np.bincount(present.unit, minlength=len(units))
    suspects = np.flatnonzero(counts <= _FRAGMENT * np.median(counts))
    gappy = 2 * np.median(counts) < present.shape[1]  # so that most units lack any given row
    if gappy or len(suspects) > _MOST_SUSPECTS or not (is_text(units) or units.nlevels > 1):
        return []
    notes = []
    for suspect in suspects:
        shared = present.by_unit(np.isin(present.time, present.time[present.unit == suspect]))
        others = np.flatnonzero((shared == 0) & (counts > counts[suspect]))
        name = str(units[suspect])
        rows = counts[suspect]
        for like in difflib.get_close_matches(name, list(map(str, units[others])), 1, _ALIKE):
            notes.append(
                f"Unit {name!r} has only {counted(rows, 'row')}, which {like!r} lacks. "
                "If that is a slip of spelling, correct it."
            )
    return notes


def stray_values(
    name: str, values: Array, rows: Observations, units: pd.Index, measurements: pd.Index
) -> list[str]:
    """The least or the greatest value, if it lies far from all others, as a slip of typing does."""
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) < _LEAST_VALUES:
        return []
    notes = []
    for extreme, nearest in (levels[:2], levels[:-3:-1]):
        if abs(extreme - nearest) > _FAR * (levels[-2] - levels[1]):
            found = rows.only(values == extreme)
            cells = [
                f"{units[i]} at {measurements[t]}"
                for i, t in zip(found.unit, found.time, strict=True)
            ]
            notes.append(
                f"{name} is {table_number(extreme, 6)} in {counted(len(cells), 'cell')}, far from "
                f"all other values: {listing(cells, 5)}. It counts as a value; if it is a code for "
                "none, leave those cells empty."
            )
    return notes


def unexposed(outcomes: Array, exposure: Array) -> Array:
    """Whether each is a count of 0 from an exposure of 0, which says nothing of a rate."""
    return (outcomes == 0) & (exposure == 0)


def unexposed_note(marks: Array) -> list[str]:
    note = f"Counts of 0 from an exposure of 0 ({marks.sum():,}) are left out."
    return [note] if marks.any() else []
