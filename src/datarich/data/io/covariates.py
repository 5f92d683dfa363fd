"""A column of covariates, which is numbers or a category."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.data.io import values
from datarich.data.io.columns import FLAGS, MISSING, is_number, normal, text

MAX_CATEGORIES = 60  # Each is a regressor in every period.


def _declared_levels(column: pd.Series) -> pd.Series | None:
    """Each row's level, if the column's type or Stata's labels for most of its codes declare it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return text(column).map(normal)
    labels = values.used_labels(column)
    if set(labels) <= {0, 1}:
        return None
    return text(column.map({code: f"{code:.15g} {label}" for code, label in labels.items()}))


def _indicators(name: str, levels: pd.Series) -> dict[str, Array]:
    """One for each level but the commonest. A row with the level "" is missing."""
    present = (levels != "").to_numpy(bool)
    counts = levels[present].value_counts()
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"covariate {name!r} has {len(counts):,} different levels, above the limit of "
            f"{MAX_CATEGORIES}; group them or, if it is a quantity, store it as plain numbers. One "
            "that is fixed for a unit is already allowed for"
        )
    ranked = sorted(counts.index, key=lambda level: (-counts[level], level))
    return {
        f"{name}: {level}": np.where(present, (levels == level).to_numpy(bool), np.nan)
        for level in ranked[1:] or ranked
    }


def read_covariate(column: pd.Series, decimal: str | None, used: Array) -> dict[str, Array]:
    """Its numbers, or a 0/1 column for each level of a category.

    It is a category if that is declared, or if it is text of which none is a number.
    """
    name = str(column.name)
    column = values.decoded(column) if set(values.used_labels(column)) != {0, 1} else column
    declared = _declared_levels(column)
    if declared is not None and not declared.isin({*FLAGS, ""}).all():
        return _indicators(name, declared)
    if is_numeric_dtype(column):
        return {name: values.quantities(column, decimal, used)}
    words = text(column).drop_duplicates().map(normal).astype("string")
    if not (is_number(words).any() or words.isin({*FLAGS, *MISSING}).all()):
        return _indicators(name, values.names(column, used).map(normal))
    try:
        return {name: values.quantities(column, decimal, used)}
    except InputError as error:
        advice = "; if it is a category, write no level as a bare number"
        raise InputError(f"{error}{advice if 'not a number' in str(error) else ''}") from None
