"""Tables whose intervals span a second fit's, or that have none."""

import numpy as np
import pandas as pd

SPANS = "the interval spans feedback and drift"


def _noted(table: pd.DataFrame, rows: pd.Series, note: str) -> pd.DataFrame:
    joined = (table["note"] + "; " + note).str.removeprefix("; ")
    return table.assign(note=joined.where(rows, table["note"]))


def spanning(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The estimates and standard errors stay. A p-value is the larger of the two."""
    wider = table.copy()
    known = table["se"].notna()
    for name in table.columns.intersection(["lower", "band_lower"]):
        wider[name] = np.fmin(table[name], other[name]).where(known)
    for name in table.columns.intersection(["upper", "band_upper", "p_value", "p_adjusted"]):
        wider[name] = np.fmax(table[name], other[name]).where(known)
    for name in table.columns.intersection(["p_value", "p_adjusted"]):
        wider[name] = wider[name].mask(table["estimate"] * other["estimate"] < 0, 1.0)
    return _noted(wider, known & (table["estimate"] != other["estimate"]), SPANS)


def without_intervals(table: pd.DataFrame, reason: str) -> pd.DataFrame:
    errors = table.columns.difference(["estimate", "cells", "note"])
    return _noted(table.assign(**dict.fromkeys(errors, np.nan)), table["estimate"].notna(), reason)
