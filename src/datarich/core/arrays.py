"""Array types, and the checks that public functions run on their arguments."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from datarich.core.errors import InputError, listing

Array = NDArray[Any]
_BLOCK_CELLS = 32_000
_MOST_COUNT = 10**12  # of anything, so that sums of counts stay within NumPy's whole numbers


def pairs_of(vectors: Array) -> Array:
    """The outer product of each row with itself, flattened."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), vectors.shape[1] ** 2)


def row_blocks(shape: tuple[int, ...]) -> list[slice]:
    """Of a matrix. Several passes over each in turn stay in the processor's cache."""
    rows = max(_BLOCK_CELLS // shape[1], 1)
    return [slice(first, first + rows) for first in range(0, shape[0], rows)]


def ratio(numerator: ArrayLike, denominator: ArrayLike, empty: float = np.nan) -> Array:
    """The quotient, and `empty` where the denominator is zero."""
    top, bottom = np.broadcast_arrays(numerator, denominator)
    return np.divide(top, bottom, out=np.full(top.shape, float(empty)), where=bottom != 0)


def varies(values: Array) -> Array:
    """Whether the values, or those of each column, differ by more than rounding."""
    return np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0)


def _floats(values: Any, name: str) -> Array:
    """With NaN for masked cells and for pandas' missing values."""
    try:
        if hasattr(values, "iloc"):
            return values.to_numpy(dtype=float, na_value=np.nan)
        return np.ma.filled(np.asanyarray(values, dtype=float), np.nan).view(np.ndarray)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers: {error}") from None


def as_columns(values: ArrayLike, name: str, *, allow_nan: bool = False) -> Array:
    """As `as_matrix`, with a vector as one column."""
    array = _floats(values, name)
    return as_matrix(array[:, None] if array.ndim == 1 else array, name, allow_nan=allow_nan)


def as_rows(values: ArrayLike, name: str, *, allow_nan: bool = False) -> Array:
    """As `as_matrix`, with a number or a vector as one row."""
    return as_matrix(np.atleast_2d(_floats(values, name)), name, allow_nan=allow_nan)


def as_matrix(values: ArrayLike, name: str, *, allow_nan: bool = False) -> Array:
    """A two-dimensional float array, or an error that names the first bad cell."""
    matrix = _floats(values, name)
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
    if int(value) > _MOST_COUNT:
        raise InputError(f"{name} is above the limit of {_MOST_COUNT:,}")


def check_share(value: Any, name: str, most: float = 1) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise InputError(f"{name} must be a number from 0 to {most}, not {value!r}")


def check_choice(value: Any, name: str, choices: Iterable[Any]) -> None:
    choices = list(choices)
    if value not in choices:
        raise InputError(
            f"{name} must be one of {listing(map(repr, choices), len(choices))}, not {value!r}"
        )


def as_pandas(table: Any) -> Any:
    """A polars or Arrow frame as a pandas one, and anything else as it is."""
    if hasattr(table, "iloc") or not (
        hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema")
    ):
        return table
    import pyarrow

    return pyarrow.table(table).to_pandas(date_as_object=False)
