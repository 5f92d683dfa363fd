"""A column of named treatments, one of which is the control."""

from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing, suggestion
from datarich.data.io import columns, labels

MAX_ARMS = 20


def read_arms(column: pd.Series, control: Any) -> tuple[Array, list[str]]:
    """Each row's arm, with 0 for the control and NaN for none, and the other arms' names.

    Names that differ only in letter case or spacing are one. The control may be called "none".
    """
    names = columns.text(column).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    wanted = columns.normal(control).removesuffix(".0")
    keys = names.map(columns.normal)
    missing = (keys.isin(columns.MISSING) & (keys != wanted)).to_numpy()
    spellings = names[~missing].groupby(keys[~missing].to_numpy()).first()
    if wanted not in spellings:
        raise InputError(
            f"column {column.name!r} has no arm {control!r}; {suggestion(control, spellings)}"
        )
    unclear = keys.isin(("none", "-")).to_numpy() & missing
    columns.reject(column, unclear, "could mean no treatment or no record of it")
    others = sorted(spellings.drop(wanted).index, key=labels.natural)
    if not 1 <= len(others) <= MAX_ARMS:
        raise InputError(
            f"column {column.name!r} needs 1 to {MAX_ARMS} arms beside the control, but has "
            f"{len(others):,}{': ' if others else ''}{listing(spellings[others])}"
        )
    codes = pd.Index([wanted, *others]).get_indexer(keys)
    return np.where(missing, np.nan, codes), list(spellings[others])
