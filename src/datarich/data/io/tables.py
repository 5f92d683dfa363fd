"""Writing tables."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
from pandas.api.types import is_float_dtype
from pyarrow import compute

_SPECIAL = re.compile('[",\r\n]')


def _field(text: str) -> str:
    """Text that a spreadsheet would run as a formula is marked as text."""
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        try:
            float(text)
        except ValueError:
            text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _SPECIAL.search(text) else text


def _fields(column: pd.Series) -> Any:
    """Arrow finds the shortest digits that give a float back, in a tenth of Python's time."""
    if is_float_dtype(column):
        digits = pyarrow.array(column).cast("string")
        whole = compute.utf8_is_digit(compute.utf8_ltrim(digits, "-"))
        return compute.binary_join_element_wise(digits, compute.if_else(whole, ".0", ""), "")
    if column.dtype == object:  # in which 1, 1.0 and True would pass for one value
        column = column.map(str, na_action="ignore")
    rows, distinct = pd.factorize(column)
    fields = pyarrow.array(map(_field, distinct.astype(str)), "string")
    return fields.take(pyarrow.array(rows, mask=rows < 0))


def to_csv(table: pd.DataFrame) -> str:
    """The table without its index."""
    header = ",".join(_field(str(name)) for name in table.columns)
    columns = [_fields(column) for _, column in table.items()]
    lines = compute.binary_join_element_wise(*columns, ",", null_handling="replace")
    return "\n".join([header, *lines.to_numpy(zero_copy_only=False), ""])


def write_table(path: Path, table: pd.DataFrame) -> None:
    path.write_text(to_csv(table), "utf-8")
