"""Writing tables."""

from pathlib import Path
from typing import Any

import pandas as pd


def _as_text(value: Any) -> Any:
    """Quote text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        try:
            float(value)
        except ValueError:
            return f"'{value}"
    return value


def to_csv(table: pd.DataFrame) -> str:
    """The table without its index."""
    table = table.rename(columns=_as_text)
    for name in table.select_dtypes(["object", "string", "category"]):
        table[name] = table[name].map(_as_text)
    return table.to_csv(index=False, lineterminator="\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    path.write_text(to_csv(table), "utf-8")
