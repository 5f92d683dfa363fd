"""The one layout of every table of effects."""

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.data.panel import Panel
from datarich.effects.estimates import Rows


def tabulate(
    rows: Rows, labels: pd.Index, level: float, kept: Array | None = None, size: float = 0.0
) -> pd.DataFrame:
    """Bands and adjusted p-values allow for the rows that are `kept` and have a number.

    `size` is that of the outcomes, which tells a standard error from rounding.
    """
    estimates = rows.estimates
    refusals = rows.refusals
    # Where outcomes do not vary there is nothing to measure an error by.
    rounding = 1e-14 * size
    flat = (estimates.se <= rounding) & (refusals == "")
    refusals = np.where(flat, "the outcomes show no noise to estimate an error from", refusals)
    kept = np.ones(len(labels), dtype=bool) if kept is None else kept
    known = (refusals == "") & kept
    hidden = np.where(known, 0, np.nan)
    details = {n: v + hidden if n in ("oi", "ipw") else v for n, v in rows.details.items()}
    notes = np.where(refusals == "", rows.remarks, refusals).astype(str)
    notes = np.where(
        np.isnan(estimates.se) & (notes == ""), "too few cells to estimate an error", notes
    )
    columns = estimates.only(known).columns(level) | details | rows.counts | {"note": notes}
    return pd.DataFrame(columns, index=labels)[kept]


def heading(panel: Panel) -> str:
    return f"Effect of {panel.treatment_name} on {panel.outcome_name}. {panel}."


def estimand_name(estimand: str) -> str:
    return "Switchers' effect" if estimand == "switchers" else estimand.upper()


def effect_label(panel: Panel, estimand: str) -> str:
    """For an axis."""
    if panel.observations().on_off:
        return f"{estimand_name(estimand)} on {panel.outcome_name}"
    return f"Effect on {panel.outcome_name}, per unit"


def within_window(table: pd.DataFrame, window: tuple[int, int] | None) -> pd.DataFrame:
    """The rows whose event time is from the window's first to its last."""
    if window is None:
        return table
    first, last = window
    times = table.index.get_level_values(-1)
    inside = (times >= first) & (times <= last)
    if not inside.any():
        raise InputError(
            f"the window from {first} to {last} has none of the event times, which run from "
            f"{times.min()} to {times.max()}"
        )
    return table[inside]
