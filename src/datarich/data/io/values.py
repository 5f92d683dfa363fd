"""A column's values. Every role reads its column here, and so has the same guards.

`used` marks the rows that count. A doubtful value in another row, such as one of weight 0, is
no error.
"""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.io import codes, columns
from datarich.data.io.columns import FLAGS, MISSING, normal, text

_NAMES_TOO = ("na", "n/a", "nan", "null")  # as of North America, or noradrenaline


def used_labels(column: pd.Series) -> dict[float, str]:
    """Stata's label for each code that occurs, or "", if most of them have one of their own."""
    labels = {k: label for k, label in codes.labels_of(column).items() if label.strip() != str(k)}
    found = (
        {code: labels.get(code, "") for code in sorted(column.dropna().unique())} if labels else {}
    )
    return found if 2 * sum(map(bool, found.values())) > len(found) else {}


def decoded(column: pd.Series) -> pd.Series:
    """Stata's labels in place of its codes, if they are all numbers, or all yes and no.

    Such codes only number the labels, as 1 = Yes and 2 = No do.
    """
    if not codes.labels_of(column):
        return column
    labels = pd.Series(codes.labels_of(column)).reindex(column.dropna().unique()).fillna("")
    words = labels.map(normal).str.replace(r"^\d+[.:)]\s+", "", regex=True).astype("string")
    if not len(words) or not (words.isin(FLAGS).all() or columns.is_number(words).all()):
        return column
    if set(labels.index) <= {0, 1} and words.isin(FLAGS).all():
        turned = column.map(words.map(FLAGS)) == 1 - column
        columns.reject(column, turned, "has 0 for yes or 1 for no (recode it, or pass --as-is)")
        return column
    found = column.map(words.map(FLAGS) if words.isin(FLAGS).all() else words)
    found.attrs = column.attrs | {"value_labels": {}}
    return found


def quantities(column: pd.Series, decimal: str | None, used: Array | bool = True) -> Array:
    """Numbers, with NaN for missing values."""
    column = decoded(column)
    values = columns.numbers(column, decimal)
    codes.refuse_codes(column, values, used)
    return values


def doses(column: pd.Series, decimal: str | None, beside: Array | tuple[()] = ()) -> Array:
    """Numbers, or ones and zeros from words such as yes and no, with NaN for missing values."""
    column = decoded(column)
    rows, distinct = pd.factorize(column, use_na_sentinel=False)
    typed = text(pd.Series(distinct)).str.lower().str.replace(r"^([01])[.,]0*$", r"\1", regex=True)
    flags = typed.isin({*FLAGS, *MISSING}).all()
    numeric = is_numeric_dtype(column) or columns.is_number(typed[~typed.isin(MISSING)]).any()
    if not (flags or numeric):
        words = listing(pd.Series(distinct)[~typed.isin(MISSING)])
        lines = columns.places(column, ~typed.isin({*FLAGS, *MISSING}).to_numpy()[rows])
        raise InputError(
            f"column {column.name!r} has text that is not a number in {lines}. If {words} "
            "are arms, name one as `control` (--control)"
        )
    unclear = typed.isin(("none", "-")).to_numpy()
    columns.reject(column, unclear[rows], "could mean no treatment or no record of it")
    if flags:
        return typed.map(FLAGS).to_numpy(float, na_value=np.nan)[rows]
    values = columns.numbers(column, decimal)
    codes.refuse_codes(column, values, beside=beside)
    labels = used_labels(column)
    if labels:
        meanings = listing(f"{code:g} = {label}" for code, label in labels.items() if label)
        raise InputError(
            f"column {column.name!r} has the labels {meanings}. If those are arms, name one as "
            f"`control` (--control). If its codes are doses, pass --as-is '{column.name}'"
        )
    return values


def names(column: pd.Series, used: Array | bool = True, known: str = "") -> pd.Series:
    """Each row's name of an arm or a level, or "" if it is missing. `known` is surely a name."""
    typed = text(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return typed
    rows, distinct = pd.factorize(typed)
    keys = distinct.map(normal)
    for place in np.flatnonzero(keys.isin(_NAMES_TOO) & (keys != known)):
        codes.refuse(column, (rows == place) & used, distinct[place], "among names", "a name")
    kept = [known, "none", *(_NAMES_TOO if codes.as_is(column) else ())]
    return typed.mask((keys.isin(MISSING) & ~keys.isin(kept))[rows], "")
