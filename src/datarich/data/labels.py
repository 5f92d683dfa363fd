"""Units and periods from their labels, in an order that does not depend on that of the rows."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype, is_string_dtype

from datarich.core.arrays import Array, listing
from datarich.core.errors import InputError
from datarich.data.columns import MISSING, normal, reject, text
from datarich.data.periods import check_numbers, numeric, odd_ones, time_keys

_EMPTY = "is empty (if that is a note or a total, remove it)"
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
_DIGITS = re.compile(r"(\d+)")


def _natural(label: str) -> tuple[Any, ...]:
    """Sorts "store 9" before "store 10"."""
    parts = _DIGITS.split(normal(label))
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)], label


def _typed(column: pd.Series) -> bool:
    return is_string_dtype(column) or is_object_dtype(column)


def _distinct(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's number among the sorted labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            reject(column, column.isna(), _EMPTY)
            column = column.cat.remove_unused_categories()
            return column.cat.codes.to_numpy(int), pd.CategoricalIndex(
                column.cat.categories, column.cat.categories, True, name=column.name
            )
        column = pd.Series(np.asarray(column), column.index, name=column.name).infer_objects()
    if _typed(column):
        column = column.infer_objects()
    if not _typed(column):
        reject(column, column.isna(), _EMPTY)
        codes, labels = pd.factorize(column, sort=True)
        if labels.dtype.kind == "f" and (labels % 1 == 0).all():
            labels = labels.astype("int64")
        return codes, labels.rename(column.name)
    typed = text(column)
    reject(column, typed == "", _EMPTY)
    codes, found = pd.factorize(typed)
    reject(column, found.str.contains("\n")[codes], "has a line break, as from an unclosed quote,")
    labels = pd.Index(sorted(found, key=_natural), name=column.name)
    return labels.get_indexer(found)[codes], labels


def _merge(codes: Array, labels: pd.Index, keys: Any) -> tuple[Array, pd.Index]:
    """Sort the labels by their keys, as one where the keys are equal."""
    rank = pd.factorize(pd.Series(list(keys)), sort=True)[0]
    return rank[codes], labels[np.unique(rank, return_index=True)[1]]


def periods(column: pd.Series) -> tuple[Array, pd.Index, bool]:
    """Each row's period, the periods' labels, and whether those have an order in time."""
    codes, labels = _distinct(column)
    if isinstance(labels, pd.CategoricalIndex) or not _typed(labels):
        check_numbers(labels)
        return codes, labels, True
    reject(column, labels.str.lower().isin(MISSING)[codes], "has no value")
    if (numbers := numeric(labels)) is not None:
        return periods(pd.Series(numbers.to_numpy()[codes], name=column.name))
    if (keys := time_keys(labels)) is not None:
        return *_merge(codes, labels, keys), True
    reject(column, odd_ones(labels)[codes], "has a label unlike the others")
    return *_fold(codes, labels), False


def _fold(codes: Array, labels: pd.Index) -> tuple[Array, pd.Index]:
    """Labels that differ only in letter case, spacing or a final .0, as one."""
    if isinstance(labels, pd.CategoricalIndex) or not _typed(labels):
        return codes, labels
    same = labels.map(normal).str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    return _merge(codes, labels, pd.factorize(same)[0])


def _combine(keys: list[tuple[Array, pd.Index]]) -> tuple[Array, pd.Index]:
    if len(keys) == 1:
        return keys[0]
    rows = np.zeros_like(keys[0][0])
    for codes, labels in keys:
        _, first, rows = np.unique(
            rows * len(labels) + codes, return_index=True, return_inverse=True
        )
    return rows, pd.MultiIndex.from_arrays([labels[codes[first]] for codes, labels in keys])


def units(columns: list[pd.Series], times: Array) -> tuple[Array, pd.Index]:
    """Each row's unit, and the units' labels.

    "Ohio" and "OHIO" are one unit, unless that would give it two rows in a period.
    """
    if not columns:
        raise InputError("unit must name at least one column")
    keys = [_distinct(column) for column in columns]
    codes, names = keys[0]
    if _typed(names):
        totals = names.astype(str).map(normal).isin(_TOTALS) & (np.bincount(codes) == 1)
        reject(columns[0], totals[codes] & (times.max() > 0), "has a total, which is not a unit,")
    exact, folded = _combine(keys), _combine([_fold(*key) for key in keys])
    if len(folded[1]) == len(exact[1]):
        return exact
    cells = [len(np.unique(rows * (times.max() + 1) + times)) for rows, _ in (exact, folded)]
    return folded if cells[0] == cells[1] else exact


def per_unit(column: pd.Series, rows: Array, labels: pd.Index) -> Array:
    """The number of each unit's one label in the column."""
    codes = _fold(*_distinct(column))[0]
    found = np.zeros(len(labels), dtype=int)
    found[rows] = codes
    if (changed := found[rows] != codes).any():
        unit = rows[changed.argmax()]
        reject(column, rows == unit, f"must be constant for a unit, but changes for {labels[unit]}")
    return found


def as_index(given: Any, count: int, name: str) -> pd.Index:
    """The given labels, or numbers from 0."""
    index = (
        pd.RangeIndex(count)
        if given is None
        else given
        if isinstance(given, pd.Index)
        else pd.Index(given)
    )
    if len(index) != count or not index.is_unique:
        raise InputError(f"{name}s must be {count} distinct labels")
    return index if any(index.names) or index.nlevels > 1 else index.rename(name)


def aligned(values: Any, outcomes: Any, name: str, axes: int = 2) -> Any:
    """Labelled values in the order of the outcomes' labels, along the first `axes`."""
    if not (isinstance(values, pd.DataFrame | pd.Series) and isinstance(outcomes, pd.DataFrame)):
        return values
    for axis, (theirs, ours) in enumerate(zip(values.axes, outcomes.axes[:axes], strict=False)):
        if not theirs.equals(ours):
            if not theirs.is_unique or set(theirs) != set(ours):
                raise InputError(f"{name} and the data have different labels")
            values = values.reindex(ours, axis=axis)
    return values


def mark(labels: pd.Index, chosen: Iterable[Any] | None, name: str) -> Array | None:
    """Which labels are chosen, by name or by True and False."""
    if chosen is None:
        return None
    chosen = (
        [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else list(chosen)
    )
    if len(chosen) == len(labels) and all(isinstance(item, bool | np.bool_) for item in chosen):
        marks = np.array(chosen)
    elif unknown := [item for item in chosen if item not in labels]:
        raise InputError(
            f"the data have no {name} {listing(map(repr, unknown))}; they have {listing(labels, 4)}"
        )
    else:
        marks = np.zeros(len(labels), dtype=bool)
        for item in chosen:
            marks[labels.get_loc(item)] = True
    if not marks.any():
        raise InputError(f"the subset of {name} is empty")
    return marks
