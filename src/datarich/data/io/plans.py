"""A long table of planned treatments, placed in a panel's cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing, sentence, suggestion
from datarich.data.io import columns, values
from datarich.data.io.codes import Stated, as_is
from datarich.data.io.headers import has_all
from datarich.data.io.labels import locate
from datarich.data.panel import Panel


def _locate(column: pd.Series, labels: pd.Index, *, dates: bool = False) -> Array:
    problem = f"has a value that the data lack (they have {listing(labels, 3)})"
    return locate(column, labels, problem, dates=dates)


def _refuse_other_columns(frame: pd.DataFrame, known: list[str], unit: Sequence[str]) -> None:
    """Any could say which units the plan is for."""
    if not has_all(frame.columns, known):
        return  # The lack of one is the error to name.
    for name, column in frame.items():
        if not has_all(known, [name]) and (columns.text(column) != "").any():
            which = f"the column {name!r}" if name != "" else "the column with no name"
            advice = sentence(suggestion(unit[0], filter(None, frame.columns)))
            raise InputError(
                f"there is no column {unit[0]!r}; {advice} Name the plan's units as the data do "
                f"or, if it is for all units, remove {which}"
            )


def _refuse_changes(column: pd.Series, symbol: str) -> None:
    """A plan states treatments. "+10" and "10%" may be changes to those observed."""
    signed = columns.text(column).str.startswith("+").to_numpy(bool)
    problem = "must hold the new treatments themselves, and not changes to them,"
    columns.reject(column, signed, problem)
    planned = columns.symbol(column)
    if planned and planned != symbol and (symbol or planned == "%"):
        marked = columns.text(column).str.contains(planned, regex=False).to_numpy(bool)
        problem = f"is in {planned} and the data's is not (write the new treatments themselves)"
        columns.reject(column, marked, problem)


def _refuse_shares(column: pd.Series, doses: Array, panel: Panel) -> None:
    """0.1 may be meant as 10% if the data are in %, or be shown so where formats are not read."""
    unsure = panel.treatment_symbol == "%" or column.attrs.get("hides_formats")
    observed = np.abs(panel.treatments[np.abs(panel.treatments) > 0])
    if unsure and len(observed) and not (columns.symbol(column) or as_is(column)):
        shares = (doses % 1 > 0) & (10 * np.abs(doses) < np.median(observed))
        advice = "write the new treatments as the data's are, as text or in an .xlsx file"
        columns.reject(column, shares, f"may be a percentage, far below the data's ({advice}),")


def place_plan(
    frame: pd.DataFrame,
    panel: Panel,
    *,
    unit: Sequence[str],
    measurement: str,
    treatment: str,
    decimal: str | None,
    stated: Stated | None = None,
) -> Array:
    """(units, measurements) treatments, with NaN where the plan is silent.

    With none of the `unit` columns, each row is for all units.
    """
    if unit and not set(map(columns.normal, unit)) & set(map(columns.normal, frame.columns)):
        _refuse_other_columns(frame, [measurement, treatment], unit)
        unit = []
    table = columns.select(frame, [*unit, measurement, treatment])
    table = (stated or Stated()).only(treatment).applied(table)
    times = _locate(table[measurement], panel.measurements, dates=True)
    rows = 0
    if unit:
        levels = [pd.factorize(panel.units.get_level_values(i)) for i in range(len(unit))]
        wanted = [_locate(table[key], names) for key, (_, names) in zip(unit, levels, strict=True)]
        known = pd.MultiIndex.from_arrays([codes for codes, _ in levels])
        rows = known.get_indexer(pd.MultiIndex.from_arrays(wanted))
        columns.reject(table[unit[0]], np.less(rows, 0), "is part of a unit that the data lack")
    repeated = pd.Series(rows * len(panel.measurements) + times).duplicated(keep=False)
    columns.reject(
        table[measurement], repeated, "is planned twice for a unit" if unit else "is planned twice"
    )
    _refuse_changes(table[treatment], panel.treatment_symbol)
    doses = values.doses(table[treatment], decimal, beside=panel.treatments.ravel())
    _refuse_shares(table[treatment], doses, panel)
    if not np.isin(np.nan_to_num(panel.treatments), (0, 1)).all():
        words = columns.text(table[treatment]).str.fullmatch("[A-Za-z]+") & ~np.isnan(doses)
        columns.reject(table[treatment], words, "needs a number, as in the data,")
    if np.isnan(doses).all():
        raise InputError(f"column {treatment!r} has no values")
    plan = np.full(panel.treatments.shape, np.nan)
    plan[rows if unit else slice(None), times] = doses
    return plan
