"""Writing tables."""

from pathlib import Path
from typing import Any

import pandas as pd

from datarich.data.atomic import atomic


def _as_text(value: Any) -> Any:
    """Quote text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        try:
            float(value)
        except ValueError:
            return f"'{value}"
    return value


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    """Write a CSV file, without the index, all at once or not at all."""
    table = table.rename(columns=_as_text)
    for name in table.select_dtypes(["object", "string", "category"]):
        table[name] = table[name].map(_as_text)
    with atomic(path) as partial:
        table.to_csv(partial, index=False, lineterminator="\n")
