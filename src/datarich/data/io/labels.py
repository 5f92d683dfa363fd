"""A table's labels: telling them apart, sorting them, and finding them however they are spelt."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype, is_string_dtype

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.io.codes import as_is
from datarich.data.io.columns import looks, normal, reject, text
from datarich.data.io.dates import date_readings, on_one_clock
from datarich.data.io.timelines import count_gaps, on_calendar

_EMPTY = "is empty (if that is a note or a total, remove it)"
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
_DIGITS = re.compile(r"(\d+)")


def natural(label: str) -> tuple[Any, ...]:
    """Sorts "store 9" before "store 10"."""
    parts = _DIGITS.split(normal(label))
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)], label


def is_text(column: pd.Series | pd.Index) -> bool:
    plain = not isinstance(column, pd.CategoricalIndex | pd.MultiIndex)
    return plain and (is_string_dtype(column) or is_object_dtype(column))


def distinct(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's number among the sorted labels. Those that look the same are one."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            reject(column, column.isna(), _EMPTY)
            column = column.cat.remove_unused_categories()
            levels = column.cat.categories
            ordered = pd.CategoricalIndex(levels, levels, True, name=column.name)
            return _by_looks(column.cat.codes.to_numpy(int), ordered)
        column = pd.Series(np.asarray(column), column.index, name=column.name).infer_objects()
    if is_text(column):
        column = column.infer_objects()
    if not is_text(column):
        reject(column, column.isna(), _EMPTY)
        codes, labels = pd.factorize(column, sort=True)
        if labels.dtype.kind == "f" and (labels % 1 == 0).all():
            labels = labels.astype("int64")
        return codes, labels.rename(column.name)
    typed = text(column)
    reject(column, typed == "", _EMPTY)
    codes, found = pd.factorize(typed)
    reject(column, found.str.contains("\n")[codes], "has a line break, as from an unclosed quote,")
    labels = pd.Index(sorted(found, key=natural), name=column.name)
    return _by_looks(labels.get_indexer(found)[codes], labels)


def _by_looks(codes: Array, labels: pd.Index) -> tuple[Array, pd.Index]:
    return merge(codes, labels, pd.factorize(pd.Index(map(looks, labels)))[0])


def merge(codes: Array, labels: pd.Index, keys: Any) -> tuple[Array, pd.Index]:
    """Sort the labels by their keys, as one where the keys are equal."""
    rank = pd.factorize(pd.Series(list(keys)), sort=True)[0]
    return rank[codes], labels[np.unique(rank, return_index=True)[1]]


def fold(codes: Array, labels: pd.Index) -> tuple[Array, pd.Index]:
    """Labels that differ only in letter case, leading zeros or a final .0, as one."""
    if not is_text(labels):
        return codes, labels
    same = labels.map(normal).str.replace(r"^0*(\d+)(\.0+)?$", r"\1", regex=True)
    return merge(codes, labels, pd.factorize(same)[0])


def _combine(keys: list[tuple[Array, pd.Index]]) -> tuple[Array, pd.Index]:
    if len(keys) == 1:
        return keys[0]
    rows = np.zeros_like(keys[0][0])
    for codes, labels in keys:
        _, first, rows = np.unique(
            rows * len(labels) + codes, return_index=True, return_inverse=True
        )
    return rows, pd.MultiIndex.from_arrays([labels[codes[first]] for codes, labels in keys])


def owners(columns: list[pd.Series]) -> Array:
    """Each row's unit, by its labels exactly as they are written."""
    if not columns:
        raise InputError("unit must name at least one column")
    return _combine([pd.factorize(column, use_na_sentinel=False) for column in columns])[0]


def units(
    columns: list[pd.Series], times: Array, several_rows: bool
) -> tuple[Array, pd.Index, list[str]]:
    """Each row's unit, the units' labels, and any notes.

    "Ohio" and "OHIO" are one unit, unless such labels mostly share their periods, as codes like aB
    and Ab would, and a cell may not have `several_rows`.
    """
    keys = [distinct(column) for column in columns]
    codes, names = keys[0]
    literal = any(map(as_is, columns))
    if is_text(names) and not literal:
        totals = names.astype(str).map(normal).isin(_TOTALS)
        problem = "has a total, which is not a unit (remove it, or pass --as-is),"
        reject(columns[0], totals[codes] & (times.max() > 0), problem)
    exact = _combine(keys)
    folded = _combine([fold(*key) for key in keys])
    if literal or len(folded[1]) == len(exact[1]):
        return *exact, []
    cells = [
        np.unique(rows * (times.max() + 1) + times, return_index=True)[1]
        for rows, _ in (exact, folded)
    ]
    shared = len(cells[0]) - len(cells[1])
    if not shared:
        return *folded, []
    owner = folded[0][np.unique(exact[0], return_index=True)[1]]
    spellings = np.bincount(owner)
    if not several_rows:
        longest = np.zeros(len(spellings), int)
        np.maximum.at(longest, owner, np.bincount(exact[0][cells[0]]))
        return *(exact if 2 * shared > len(cells[0]) - longest.sum() else folded), []
    note = (
        "Labels that differ only in letter case or in zeros are one unit, whose rows are averaged: "
        f"{listing(folded[1][spellings > 1])}."
    )
    return *folded, [note]


def per_unit(column: pd.Series, rows: Array, labels: pd.Index) -> Array:
    """The number of each unit's one label in the column."""
    codes = fold(*distinct(column))[0]
    found = np.zeros(len(labels), dtype=int)
    found[rows] = codes
    changed = found[rows] != codes
    if changed.any():
        unit = rows[changed.argmax()]
        reject(column, rows == unit, f"must be constant for a unit, but changes for {labels[unit]}")
    return found


def _spellings(labels: pd.Index) -> list[pd.Index]:
    """Keys for the labels, from the most exact to the most forgiving."""
    typed = pd.Index(text(pd.Series(labels, dtype=object)))
    numbers = pd.to_numeric(typed.str.replace(",", "."), errors="coerce")
    return [typed, typed.map(normal), numbers]


def _places(keys: Any, known: Any) -> Array:
    """Where each key is among the known ones, or -1."""
    places = pd.Series(range(len(known)), known)
    places = places[places.index.notna() & ~places.index.duplicated(keep=False)]
    return places.reindex(keys, fill_value=-1).to_numpy()


def _date_fits(written: pd.Index, labels: pd.Index) -> set[tuple[bool, tuple[int, ...]]]:
    """The places under each reading that finds them all, and whether both have one pattern."""
    readings = date_readings(labels).items()
    rising = {pattern: days for pattern, days in readings if (np.diff(days) > 0).all()}
    gaps = {pattern: count_gaps(on_calendar(days).times) for pattern, days in rising.items()}
    return {
        (pattern == theirs, tuple(places))
        for theirs, days in date_readings(written).items()
        for pattern, known in rising.items()
        if gaps[pattern] == min(gaps.values()) and (places := _places(days, known)).min() >= 0
    }


def _dated(written: pd.Index, labels: pd.Index) -> Array | None:
    """The places of dates that are spelt in another way, under the one reading that fits."""
    clocks = on_one_clock(pd.Index(map(str, labels)), written)
    fits = set().union(*(_date_fits(times, periods) for periods, times in clocks))
    choices = {places for alike, places in fits if alike} or {places for _, places in fits}
    if len(choices) > 1:
        raise InputError(
            f"column {written.name!r} has dates, such as {written[0]!r}, that fit the data "
            "whichever number is the day or the month, or in either time zone; write them as the "
            "data's are, or as 2021-03-31"
        )
    return np.array(choices.pop()) if choices else None


def find(written: pd.Index, labels: pd.Index) -> Array:
    """Each one's number among the labels, whatever its letter case or type, or else -1."""
    found = np.full(len(written), -1)
    for keys, known in zip(_spellings(written), _spellings(labels), strict=True):
        found = np.where(found < 0, _places(keys, known), found)
    return found


def locate(column: pd.Series, labels: pd.Index, problem: str, *, dates: bool = True) -> Array:
    """Each row's number among the labels, however it is spelt. `problem` is said of any other."""
    reject(column, text(column) == "", "is empty")
    codes, written = pd.factorize(column)
    found = find(written, labels)
    if dates and found.min() < 0:
        dated = _dated(_spellings(written)[0].rename(column.name), labels)
        found = found if dated is None else dated
    reject(column, found[codes] < 0, problem)
    return found[codes]
