"""Treatments from a column that holds the period, or the date, of each unit's adoption."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.io import codes, labels
from datarich.data.io.columns import MISSING, SPREADSHEET_ERRORS, normal, reject, text
from datarich.data.io.dates import date_readings, has_zone, on_one_clock
from datarich.data.io.periods import HOW_TO_ORDER, Periods
from datarich.data.io.timelines import as_numbers, on_calendar, positions, timelines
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
    places, both = pd.factorize(known.append(written))
    lines = timelines(both)
    if lines:
        return [
            (line.times[places[: len(known)]], line.times[places[len(known) :]]) for line in lines
        ]
    if years:
        known = known + "-01-01"
    readings = date_readings(known).values(), date_readings(written).values()
    return [(ours, theirs) for ours in readings[0] for theirs in readings[1]]


def _position(date: float, times: Array, known: Array) -> int:
    """That of the first period, present or not, that is not before a date among their `times`."""
    place = np.searchsorted(times, date)
    merged = np.insert(times, place, date)
    for line in (*timelines(pd.Index(merged)), on_calendar(merged)):
        found = positions(line.times) if (np.diff(line.times) > 0).all() else known
        if len(found) > len(known) and (np.delete(found, place) == known).all():
            return int(found[place])
    return int(np.ceil(np.interp(date, times, known)))


def _adoption_positions(column: pd.Series, periods: Periods) -> tuple[Array, Array]:
    """That of each row's first period that is not before its date, and whether the date is between
    two of those that are present. A date after the last has the position that follows it.
    """
    known = periods.positions
    assert known is not None
    rows, dates = pd.factorize(column)
    places = labels.find(dates, periods.labels)
    if (places >= 0).all():
        return known[places][rows], np.zeros(len(rows), bool)
    found = {
        tuple(np.searchsorted(ours, theirs)): (ours, theirs)
        for ours, theirs in reversed(_scales(periods.labels, dates))
        if (np.diff(ours) >= 0).all()  # An hour comes twice when clocks go back.
    }
    if len(found) != 1:
        problem = "can be read in several ways" if found else "is not on the periods' scale"
        reject(column, (places < 0)[rows], f"{problem} (write it as the periods are)")
    ((first, (ours, theirs)),) = found.items()
    between = ~np.isin(theirs, ours) & (ours[0] < theirs) & (theirs < ours[-1])
    adoptions = np.r_[known, known[-1] + 1][list(first)]
    for date in np.flatnonzero(between & ~np.isin(adoptions - 1, known)):
        adoptions[date] = _position(theirs[date], ours, known)
    return adoptions[rows], between[rows]


def _with_absent(periods: Periods, adoptions: Array, dates: pd.Series) -> Periods:
    """With each absent period in which a unit adopts, under the name of its date."""
    assert periods.positions is not None
    absent = ~np.isin(adoptions, periods.positions) & (adoptions < periods.positions[-1])
    added, first = np.unique(adoptions[absent], return_index=True)
    if not len(added):
        return periods
    old = pd.Index(np.asarray(periods.labels, object)).infer_objects()
    new = _words(pd.Index(dates[absent].iloc[first]))
    if is_numeric_dtype(old):
        written = as_numbers(new)
        even = np.ptp(np.diff(old) / np.diff(periods.positions)) == 0
        new = np.interp(added, periods.positions, old) if even or written is None else written
    if isinstance(old, pd.DatetimeIndex):
        new = pd.to_datetime(new, format="mixed", utc=has_zone(new))
        new = new.tz_convert(old.tz) if new.tz else new.tz_localize(old.tz)
    known = np.r_[periods.positions, added]
    names = old.append(pd.Index(new).astype(old.dtype)).rename(periods.labels.name)
    return Periods(*labels.merge(periods.codes, names, known), np.sort(known), periods.notes)


def by_stata_labels(column: pd.Series, times: pd.Series, periods: pd.Index) -> pd.Series:
    """A label that names a period, a year or never counts in place of its code.

    Two columns that were encoded apart have different codes for one period.
    """
    own = codes.labels_of(column)
    if not own:
        return column
    theirs = codes.labels_of(times)
    by_codes = set(periods) == set(times)
    named = {normal(label): code if by_codes else label for code, label in theirs.items()}

    def meaning(code: float) -> Any:
        label = normal(own.get(code, code))
        if label.startswith("never") or (code in own and label in _NEVER):
            return "never"
        return named.get(label, label if code in own and timelines(pd.Index([label])) else code)

    return column.map({code: meaning(code) for code in column.dropna().unique()})


def _refuse_codes(column: pd.Series, periods: pd.Index) -> None:
    """One after the last period, such as 9999, makes a control, as it is meant to."""
    dates = pd.to_numeric(text(column), errors="coerce").to_numpy(float, na_value=np.nan)
    first = periods[0] if is_numeric_dtype(periods) else -np.inf
    for code in np.unique(
        dates[codes.looks_like_code(dates) & (dates < first) & ((dates < 0) | (dates > 9))]
    ):
        doubt = "before the first period (write never for a unit that does not adopt)"
        codes.refuse(column, dates == code, f"{code:.12g}", doubt, "a period of adoption")


def _never(column: pd.Series, periods: pd.Index) -> Array:
    """Whether each row says that its unit does not adopt."""
    typed = text(column).str.lower()
    advice = "(write its date, or never)"
    reject(column, typed.isin(SPREADSHEET_ERRORS), f"has a spreadsheet's error {advice}")
    if column.attrs.get("hides_formats"):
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
) -> tuple[Array, Periods, list[str]]:
    """The number of each unit's first treated period, or that of all periods, with notes.

    A unit whose rows are all empty, 0 or "never" does not adopt. The periods gain any absent one in
    which a unit adopts, since its event times count from there.
    """
    if periods.positions is None:
        raise InputError(f"adoption needs periods in order of time; {HOW_TO_ORDER}")
    never = _never(column, periods.labels)
    if never.all():
        return np.full(len(names), len(periods.labels)), periods, []
    _refuse_codes(column, periods.labels)
    adoptions, between = _adoption_positions(column[~never], periods)
    between &= np.isin(adoptions, periods.positions)
    periods = _with_absent(periods, adoptions, column[~never])
    assert periods.positions is not None
    first = np.searchsorted(periods.positions, adoptions)
    starts = np.full(len(names), len(periods.labels))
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
    return starts, periods, notes


def with_adoption_rows(rows: Observations, starts: Array) -> Observations:
    """A unit that is seen on both sides of its adoption gets any absent row on either side of it.

    Those hold only the treatment, from which event times then count.
    """
    adopters = np.flatnonzero(rows.by_unit(rows.treated) * rows.by_unit(rows.treatments == 0))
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
