"""Treatments from a column that holds the period, or the date, of each unit's adoption."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.io import labels
from datarich.data.io.columns import MISSING, SPREADSHEET_ERRORS, reject, text
from datarich.data.io.dates import date_readings, on_one_clock
from datarich.data.io.periods import HOW_TO_ORDER, Periods
from datarich.data.io.timelines import as_numbers, timelines
from datarich.data.observations import OPTIONAL, Observations

_NEVER = (*MISSING, "never", "inf", "infinity", "nat")


def _words(values: pd.Index) -> pd.Index:
    return pd.Index([str(value).strip().removesuffix(" 00:00:00") for value in values])


def _scales(periods: pd.Index, dates: pd.Index) -> list[tuple[Array, Array]]:
    """Each way to put both on one scale: as numbers, as dates, or as labels of one kind."""
    known, written = map(_words, (periods, dates))
    numbers = periods if is_numeric_dtype(periods) else as_numbers(known), as_numbers(written)
    if numbers[0] is not None and numbers[1] is not None:
        return [(numbers[0].to_numpy(float), numbers[1].to_numpy(float))]
    years = numbers[0] is not None and bool((numbers[0].to_numpy(float) >= 1000).all())
    clocks = on_one_clock(known, written)
    return [scale for pair in clocks for scale in _calendars(*pair, years)]


def _calendars(known: pd.Index, written: pd.Index, years: bool) -> list[tuple[Array, Array]]:
    known, written = map(_words, (known, written))
    lines = timelines(known.append(written))
    if lines:
        return [(line.times[: len(known)], line.times[len(known) :]) for line in lines]
    if years:
        known = known + "-01-01"
    readings = date_readings(known).values(), date_readings(written).values()
    return [(ours, theirs) for ours in readings[0] for theirs in readings[1]]


def _first_treated(column: pd.Series, periods: pd.Index) -> tuple[Array, Array]:
    """Each row's first period that is not before its date, and whether that is between two."""
    codes, dates = pd.factorize(column)
    places = labels.find(dates, periods)
    if (places >= 0).all():
        return places[codes], np.zeros(len(codes), bool)
    found = {}
    for ours, theirs in _scales(periods, dates):
        if (np.diff(ours) >= 0).all():  # An hour comes twice when clocks go back.
            between = ~np.isin(theirs, ours) & (ours[0] < theirs) & (theirs < ours[-1])
            found[tuple(np.searchsorted(ours, theirs))] = between
    if len(found) != 1:
        problem = "can be read in several ways" if found else "is not on the periods' scale"
        reject(column, (places < 0)[codes], f"{problem} (write it as the periods are)")
    ((first, between),) = found.items()
    return np.array(first)[codes], between[codes]


def _never(column: pd.Series, periods: pd.Index) -> Array:
    """Whether each row says that its unit does not adopt."""
    typed = text(column).str.lower()
    advice = "(write its date, or never)"
    reject(column, typed.isin(SPREADSHEET_ERRORS), f"has a spreadsheet's error {advice}")
    if column.attrs.get("errors_are_blank"):
        advice = "(write never, or save as .xlsx)"
        reject(column, typed == "", f"is empty or has an error, which look alike here {advice},")
    never = typed.isin(_NEVER).to_numpy()
    origin = column.attrs.get("zero_dates", {}).get(column.name, 0)
    zero = (column == origin) if origin else typed.str.fullmatch(r"0([.,]0*)?")
    if labels.find(pd.Index([origin]), periods)[0] < 0:
        return never | zero.to_numpy(bool)
    if not never.any():
        reject(column, zero, "may mean never or period 0 (leave it empty for never)")
    return never


def adoption_starts(
    column: pd.Series, periods: Periods, units: Array, names: pd.Index
) -> tuple[Array, list[str]]:
    """The number of each unit's first treated period, or that of all periods, with notes.

    A unit whose rows are all empty, 0 or "never" does not adopt.
    """
    if periods.positions is None:
        raise InputError(f"adoption needs periods in order of time; {HOW_TO_ORDER}")
    never = _never(column, periods.labels)
    starts = np.full(len(names), len(periods.labels))
    if never.all():
        return starts, []
    first, between = _first_treated(column[~never], periods.labels)
    starts[units[~never]] = first
    changing = starts[units[~never]] != first
    if changing.any():
        unit = units[~never][changing.argmax()]
        reject(column, units == unit, f"must be constant for a unit, but changes for {names[unit]}")
    span = f"{periods.labels[0]} to {periods.labels[-1]}"
    if not ((first > 0) & (first < len(periods.labels))).any():
        problem = f"has no date of adoption within the periods, {span} (write it as they are),"
        reject(column, ~never, problem)
    notes = []
    count = len(np.unique(units[~never][between]))
    if count:
        notes.append(
            f"Units that adopt between two periods ({count:,}) count as treated from the later one."
        )
    late = first == len(periods.labels)
    dates = dict(zip(names[units[~never][late]], text(column)[~never][late], strict=True))
    if dates:
        notes.append(
            f"Units that adopt after the periods, {span}, are controls ({len(dates):,}): "
            f"{listing(f'{name} in {date}' for name, date in dates.items())}."
        )
    return starts, notes


def with_adoption_rows(rows: Observations, starts: Array) -> Observations:
    """A unit that is seen on both sides of its adoption gets any absent row on either side of it.

    Those hold only the treatment, from which event times then count.
    """
    adopters = np.flatnonzero(rows.by_unit(rows.treatments) * rows.by_unit(1 - rows.treatments))
    periods = rows.shape[1]
    present = rows.unit * periods + rows.time
    adoptions = adopters * periods + starts[adopters]
    absent = np.setdiff1d(np.r_[adoptions - 1, adoptions], present)
    places = np.searchsorted(present, absent)
    unit, time = np.divmod(absent, periods)
    optional = rows.optional()
    for name, values in optional.items():
        optional[name] = np.insert(values, places, OPTIONAL[name])
    return replace(
        rows,
        unit=np.insert(rows.unit, places, unit),
        time=np.insert(rows.time, places, time),
        outcomes=np.insert(rows.outcomes, places, np.nan),
        treatments=np.insert(rows.treatments, places, time >= starts[unit]),
        covariates=np.insert(rows.covariates, places, np.nan, axis=1),
        **optional,
    )
