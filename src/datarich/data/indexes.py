"""The labels of a table's axis, and subsets of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.alignment import align
from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing


def as_index(given: Any, count: int, name: str) -> pd.Index:
    """The given labels, or numbers from 0."""
    index = pd.RangeIndex(count) if given is None else given
    index = index if isinstance(index, pd.Index) else pd.Index(index)
    if len(index) != count or not index.is_unique:
        raise InputError(f"{name}s must be {count} distinct labels")
    return index if any(index.names) or index.nlevels > 1 else index.rename(name)


def name_of(values: Any, default: str) -> str:
    """A wide table has no place for its variable's name but `attrs["name"]`."""
    return str(getattr(values, "attrs", {}).get("name", default))


def mark(labels: pd.Index, chosen: Iterable[Any] | None, name: str) -> Array | None:
    """Which labels are chosen, by name or by True and False."""
    if chosen is None:
        return None
    items = (
        [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else list(chosen)
    )
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        marks = np.array(align(chosen, name, labels) if isinstance(chosen, pd.Series) else items)
        if len(marks) != len(labels):
            raise InputError(f"{name} has {len(marks)} flags for the data's {len(labels)} {name}")
    elif unknown := [item for item in items if item not in labels]:
        raise InputError(
            f"the data have no {name} {listing(map(repr, unknown))}; they have {listing(labels, 4)}"
        )
    else:
        marks = np.zeros(len(labels), dtype=bool)
        for item in items:
            marks[labels.get_loc(item)] = True
    if not marks.any():
        raise InputError(f"the subset of {name} is empty")
    return marks.astype(bool)


def cell_labels(units: pd.Index, measurements: pd.Index) -> pd.MultiIndex:
    """Every unit with every measurement."""
    return cell_labels_at(
        units, measurements, *np.indices((len(units), len(measurements))).reshape(2, -1)
    )


def cell_labels_at(
    units: pd.Index, measurements: pd.Index, rows: Any, columns: Any
) -> pd.MultiIndex:
    parts = units[rows], measurements[columns]
    levels = [part.get_level_values(i) for part in parts for i in range(part.nlevels)]
    return pd.MultiIndex.from_arrays(levels)


def names(labels: pd.Index) -> list[str]:
    if isinstance(labels, pd.MultiIndex):
        return [", ".join(map(str, label)) for label in labels]
    return [str(label).removesuffix(" 00:00:00") for label in labels]
