"""Array types, and the checks that public functions run on their arguments."""

import difflib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from datarich.core.errors import InputError

Array = NDArray[Any]


def pairs_of(vectors: Array) -> Array:
    """The outer product of each row with itself, flattened."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), vectors.shape[1] ** 2)


def as_matrix(values: ArrayLike, name: str, *, allow_nan: bool = False) -> Array:
    """A two-dimensional float array, or an error that names the first bad cell."""
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers: {error}") from None
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"{name} must have rows and columns, but its shape is {matrix.shape}")
    bad = np.isinf(matrix) if allow_nan else ~np.isfinite(matrix)
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{name}[{row}, {column}] is {matrix[row, column]}; "
            f"{bad.sum()} of {bad.size} cells are not finite"
        )
    return matrix


def check_positive(value: Any, name: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}")


def check_count(value: Any, name: str, least: int = 1) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_choice(value: Any, name: str, choices: Iterable[Any]) -> None:
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(map(repr, choices))}, not {value!r}")


def listing(items: Iterable[Any], limit: int = 8) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """The nearest known name, or all of them, for a message about an unknown one."""
    names = {str(item).lower(): str(item) for item in known}
    near = difflib.get_close_matches(str(name).lower(), names, n=1)
    return f"did you mean {names[near[0]]!r}?" if near else f"known: {listing(names.values(), 20)}"
