"""A column of named treatments, one of which is the control."""

from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing, suggestion
from datarich.data.io import codes, columns, labels, values

MAX_ARMS = 20


def read_arms(
    column: pd.Series, control: Any, used: Array | bool = True
) -> tuple[Array, list[str]]:
    """Each row's arm, with 0 for the control and NaN for none, and the other arms' names.

    Names that differ only in letter case or spacing are one. An arm may be called "none".
    Stata's labels name the arms, and the control may be given by its label or by its code.
    """
    wanted = columns.normal(control).removesuffix(".0")
    numbers = pd.to_numeric(columns.text(column), errors="coerce").to_numpy(float, na_value=np.nan)
    stated = (columns.text(column) == wanted).to_numpy(bool) & codes.looks_like_code(numbers)
    codes.refuse_codes(column, numbers, ~stated)
    labelled = {code: name or f"{code:g}" for code, name in values.used_labels(column).items()}
    if len(set(labelled.values())) == len(labelled) > 0:
        by_code = {f"{code:g}": columns.normal(name) for code, name in labelled.items()}
        wanted = wanted if wanted in by_code.values() else by_code.get(wanted, wanted)
        column = column.map(labelled).astype("category")
    names = values.names(column, used, wanted).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    keys = names.map(columns.normal)
    missing = (keys == "").to_numpy(bool)
    spellings = names[~missing].groupby(keys[~missing].to_numpy()).first()
    if wanted not in spellings:
        raise InputError(
            f"column {column.name!r} has no arm {control!r}; {suggestion(control, spellings)}"
        )
    if not (codes.as_is(column) or isinstance(column.dtype, pd.CategoricalDtype)):
        unclear = columns.text(column).isin({"-"} - {wanted})
        columns.reject(column, unclear, "could mean no treatment or no record of it")
    others = sorted(spellings.drop(wanted).index, key=labels.natural)
    if not 1 <= len(others) <= MAX_ARMS:
        raise InputError(
            f"column {column.name!r} needs 1 to {MAX_ARMS} arms beside the control, but has "
            f"{len(others):,}{': ' if others else ''}{listing(spellings[others])}"
        )
    arms = pd.Index([wanted, *others]).get_indexer(keys)
    return np.where(missing, np.nan, arms), list(spellings[others])
