"""Units and periods from their labels, in an order that does not depend on that of the rows."""

import re
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype, is_string_dtype

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.data.columns import MISSING, normal, reject, text

# With every separator as a space, and months and weekdays cut to three letters.
_DAYS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%d %b %Y",
    "%b %d %Y",
    "%d %b %y",
    "%Y %b %d",
)
_FORMATS = (
    *(
        day + time
        for day in _DAYS
        for time in ("", " %H %M", " %H %M %S", " %I %M %p", " %I %M %S %p")
    ),
    *("%b %Y", "%Y %b", "%b %y", "%b"),
)
_MONTH = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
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
            reject(column, column.isna(), "is empty")
            column = column.cat.remove_unused_categories()
            return column.cat.codes.to_numpy(int), pd.CategoricalIndex(
                column.cat.categories, column.cat.categories, True, name=column.name
            )
        column = pd.Series(np.asarray(column), column.index, name=column.name).infer_objects()
    if _typed(column):
        column = column.infer_objects()
    if not _typed(column):
        reject(column, column.isna(), "is empty")
        codes, labels = pd.factorize(column, sort=True)
        if labels.dtype.kind == "f" and (labels % 1 == 0).all():
            labels = labels.astype("int64")
        return codes, labels.rename(column.name)
    typed = text(column)
    reject(column, typed == "", "is empty")
    codes, found = pd.factorize(typed)
    labels = pd.Index(sorted(found, key=_natural), name=column.name)
    return labels.get_indexer(found)[codes], labels


def _merge(codes: Array, labels: pd.Index, keys: Any) -> tuple[Array, pd.Index]:
    """Sort the labels by their keys, as one where the keys are equal."""
    rank = pd.factorize(pd.Series(list(keys)), sort=True)[0]
    return rank[codes], labels[np.unique(rank, return_index=True)[1]]


def _dates(labels: pd.Index) -> list[datetime] | None:
    spaced = [
        " ".join(
            re.findall(
                r"\d+|[a-z]+", re.sub(r"(?<=\d)(t|st|nd|rd|th)\b|(?<=\d)t(?=\d)", " ", normal(x))
            )
        )
        for x in labels
    ]
    spaced = [_MONTH.sub(r"\1", label) for label in spaced]
    readings = []
    for pattern in _FORMATS:
        try:
            readings.append([datetime.strptime(label, pattern) for label in spaced])
        except ValueError:
            continue
    if len({tuple(np.argsort(np.array(dates), kind="stable")) for dates in readings}) > 1:
        raise InputError(
            f"column {labels.name!r} has dates, such as {labels[len(labels) // 2]!r}, whose order "
            "depends on whether the day or the month comes first; write them as 2021-03-31"
        )
    return readings[0] if readings else None


def _counted(labels: pd.Index) -> list[tuple[int, ...]] | None:
    """The numbers in labels of one pattern, such as FY2003 or Q1 2021, with a year first."""
    parts = [_DIGITS.split(normal(label)) for label in labels]
    patterns = {tuple(word.strip() for word in part[::2]) for part in parts}
    if len(patterns) > 1 or len(parts[0]) == 1 or max(map(len, labels)) > 100:
        return None
    digits = np.array([part[1::2] for part in parts])
    years = (np.char.str_len(digits) == 4).all(axis=0)
    if not years.any() and (digits != digits[0]).any(axis=0).sum() > 1:
        return None  # Such as Q1 21: nothing says which number counts the years.
    return [tuple(map(int, row)) for row in digits[:, np.argsort(~years, kind="stable")]]


def periods(column: pd.Series) -> tuple[Array, pd.Index, bool]:
    """Each row's period, the periods' labels, and whether those have an order in time."""
    codes, labels = _distinct(column)
    if isinstance(labels, pd.CategoricalIndex) or not _typed(labels):
        return codes, labels, True
    reject(column, labels.str.lower().isin(MISSING)[codes], "has no value")
    numbers = pd.to_numeric(
        labels.str.replace(r"^(-?\d+),(\d{1,2})$", r"\1.\2", regex=True), errors="coerce"
    )
    # 2021.1 and 2021.10 are January and October, and as numbers they would be one period.
    months = not numbers.is_unique and labels.str.fullmatch(r"\d{4}\.\d{1,2}").all()
    if np.isfinite(numbers.to_numpy(float, na_value=np.nan)).all() and not months:
        return *_distinct(pd.Series(numbers.to_numpy()[codes], name=column.name)), True
    iso = pd.to_datetime(
        labels.where(labels.str.match(r"\d{4}-\d\d?-\d")),
        format="ISO8601",
        errors="coerce",
        utc=True,
    )
    for read in (lambda _: None if iso.hasnans else iso, _dates, _counted):
        if (keys := read(labels)) is not None:
            return *_merge(codes, labels, keys), True
    # A few odd labels among numbers or dates are mistakes, not names.
    for parsed in (numbers, iso):
        if parsed.notna()[codes].mean() > 0.5:
            reject(column, parsed.isna()[codes], "has a label unlike the others")
    return *_fold(codes, labels), False


def _fold(codes: Array, labels: pd.Index) -> tuple[Array, pd.Index]:
    """Labels that differ only in letter case or spacing, as one."""
    if isinstance(labels, pd.CategoricalIndex) or not _typed(labels):
        return codes, labels
    return _merge(codes, labels, pd.factorize(labels.map(normal))[0])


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
