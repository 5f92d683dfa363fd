"""The one reading of periods' labels, from which both their order and their gaps follow.

A timeline puts each label on a scale where periods of equal length are equal steps: months for
monthly dates, working days where no weekend occurs, quarters for 2021Q4.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from datarich.core.arrays import Array
from datarich.data.io.columns import normal
from datarich.data.io.dates import MAX_LABEL, century, date_readings

# A step up to this many times the shortest is one period, as for visits about a week apart.
_ONE_PERIOD = 1.4
_OFF_GRID = 0.25  # of a period, beyond which a long step is not a whole number of them
_MOST_SPAN = 3  # times their count, for the periods that plain numbers span
_NUMBER = re.compile(r"(\d+)")
_PER_YEAR = {
    **dict.fromkeys(("h", "s", "half", "semester"), 2),
    **dict.fromkeys(("q", "qtr", "quarter"), 4),
    **dict.fromkeys(("m", "month", "月"), 12),
    **dict.fromkeys(("w", "wk", "week", "cw", "kw"), 52),
}
# Counts start again after quarters, days of the week, months, hours, weeks, centuries or days.
_CYCLES = (4, 7, 12, 13, 24, 52, 53, 100, 365, 366)


@dataclass(frozen=True)
class Timeline:
    """Labels with no year may start again after a `cycle`. It is `named` if their words say so."""

    times: Array
    cycle: float = 0
    named: bool = False


def positions(times: Array) -> Array:
    """Whole numbers from 0 for rising times, which skip where periods are absent."""
    steps = np.diff(times)
    if not len(steps):
        return np.zeros(len(times), int)
    single = steps <= _ONE_PERIOD * steps.min()
    periods = np.where(single, 1, steps / steps[single].mean())
    if np.abs(periods - periods.round()).max() > _OFF_GRID and (steps % 1 == 0).all():
        periods = steps / np.gcd.reduce(steps.astype(np.int64))
    periods = np.where(periods == 1, 1, periods.round().clip(2, 1e12))
    return np.r_[0, np.cumsum(periods)].astype(np.int64)


def count_gaps(times: Array) -> int:
    return int(np.count_nonzero(np.diff(positions(np.unique(times))) > 1))


def on_calendar(days: Array, *, yearless: bool = False) -> Timeline:
    """From days since 1970."""
    if (days % 1 != 0).any():
        return Timeline(days, 365 * yearless, yearless)
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    same_day = np.ptp((dates - months).astype(np.int64)) == 0
    if same_day or ((dates + np.timedelta64(1, "D")).astype("datetime64[M]") != months).all():
        return Timeline(months.astype(float), 12 * yearless, yearless)
    if not yearless and np.is_busday(dates).all() and np.diff(np.unique(days)).min() == 1:
        return Timeline(np.busday_count(dates.min(), dates).astype(float))
    return Timeline(days, 365 * yearless, yearless)


def _of_moments(moments: pd.DatetimeIndex) -> Timeline:
    """Whole days count on the local calendar, and hours as they pass, whatever the clocks do."""
    local = moments.tz_localize(None)
    if (local.time == local.time[0]).all() and local.is_unique:
        return on_calendar(local.to_numpy("datetime64[D]").astype(float))
    return Timeline((moments - moments.min()).total_seconds().to_numpy())


def _of_counts(counts: Array, word: str = "") -> Timeline:
    """Of one number a label. `word` is the rest of the label, such as "week"."""
    least = counts.max() + (counts.min() == 0)
    if counts.min() < 0 or (counts % 1 != 0).any() or least > max(_CYCLES):
        return Timeline(counts)
    named = _PER_YEAR.get(word, 0)
    named += named == 52 and least == 53
    if least <= named:
        return Timeline(counts, named, True)
    return Timeline(counts, next(cycle for cycle in _CYCLES if cycle >= least))


def _of_numbers(labels: pd.Index) -> Timeline:
    """Numbers may pack a date, as 20240131, 202401, 20241, 2024.1 and 2024.01 do."""
    numbers = labels.to_numpy(float)
    if numbers.min() > 1e7 and numbers.max() < 1e8 and (numbers % 1 == 0).all():
        moments = pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        if not moments.hasnans:
            return _of_moments(moments)
    for scale, digits, most in ((1, 10, 5), (1, 100, 59), (10, 10, 4), (100, 100, 12)):
        packed = (numbers * scale).round(6)
        year, part = divmod(packed, digits)
        several = 1800 < year.min() < year.max() < 2200 and (packed % 1 == 0).all()
        if several and part.min() >= (scale > 1) and 0 < part.max() <= most:
            return Timeline(year * (part.max() + (part.min() == 0)) + part)
    return _of_counts(numbers)


def template(label: str) -> tuple[str, ...]:
    """The label without its numbers."""
    return tuple(word.strip() for word in _NUMBER.split(normal(label))[::2])


def _signed(labels: pd.Index) -> list[Timeline]:
    """Times around an event: T-2, T-1, T0, T+1, or "day -1". In "wave-1" the dash only joins."""
    found = [re.fullmatch(r"(\D*?)(\s*)([-+]?\d{1,9})", normal(label)) for label in labels]
    matches = [match for match in found if match]
    if len(matches) < len(labels) or len({match[1] for match in matches}) > 1:
        return []
    word = matches[0][1].strip("-'_. ")
    joined = all(match[3][0] == "-" and not match[2] for match in matches) and word != "t"
    numbers = [abs(int(match[3])) if joined else int(match[3]) for match in matches]
    two_digits = all(len(match[3].lstrip("-")) == 2 for match in matches)
    if word in ("fy", "cy", "ay", "sy", "yr", "") and two_digits:
        numbers = century(numbers)
    return [_of_counts(np.array(numbers, float), word)]


def _counted(labels: pd.Index) -> list[Timeline]:
    """The numbers in labels of one pattern, such as Q1 2021: the year, and then its parts."""
    pattern = template(labels[0])
    if len({template(label) for label in labels}) > 1 or len(pattern) == 1:
        return []
    digits = np.array([_NUMBER.findall(label) for label in labels])
    widths = np.char.str_len(digits)
    numbers = digits.astype(object).astype(float)
    words = re.findall(r"[^\W\d_]+", " ".join(pattern))
    per_year = next((_PER_YEAR[word] for word in words if word in _PER_YEAR), 0)
    years = (widths == 4).all(axis=0)
    varying = (numbers != numbers[0]).any(axis=0)
    if varying.sum() <= 1:
        word = words[0] if len(words) == 1 and not years.any() else ""
        return [_of_counts(numbers[:, varying.argmax()], word)]
    if not years.any():  # as in Q1-20
        years = (widths == 2).all(axis=0)
        if years.sum() != 1 or per_year not in (2, 4) or len(years) > 2:
            return []
        numbers[:, years.argmax()] = century(list(numbers[:, years.argmax()].astype(int)))
    elif len(years) > 2 and re.search(r"\d[-/.]\d+[-/.]\d", labels[0]) and not years[0]:
        return []  # dates, which no one format fits
    times = numbers[:, years.argmax()]
    # In 2015/16 the second number only repeats the first.
    parts = [p for p in numbers.T[varying] if ((p - times) % 100 != (p - times)[0] % 100).any()]
    if len(parts) > 1 and not years[0]:
        return []
    for part in parts:
        times = times * max(per_year * (len(parts) == 1), np.ptp(part) + 1) + part
    return [Timeline(times)]


def _seasons(labels: pd.Index) -> list[Timeline]:
    """Spans of two years, such as 18/19, which is no month and year."""
    years = labels.str.extract(r"^\D*(\d\d)\s*[-/\u2013]\s*(\d\d)\D*$").astype(float).to_numpy()
    if len(labels) < 2 or len(set(map(template, labels))) > 1 or (np.diff(years) % 100 != 1).any():
        return []
    return [Timeline(np.array(century(list(years[:, 0].astype(int))), float))]


def _of_text(labels: pd.Index) -> list[Timeline]:
    if labels.str.len().max() > MAX_LABEL:
        return []
    labels = labels.str.replace("\u2212", "-")
    numbers = as_numbers(labels)
    if numbers is not None:
        return [_of_numbers(numbers)]
    if labels.str.fullmatch(r"\d{4}\.[1-4]").all() and labels.str[:4].nunique() > 1:  # quarters
        return [_of_numbers(labels.astype(float))]
    if labels.str.match(r"\d{4}-\d\d?-\d").all():
        moments = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)
        if not moments.hasnans:
            return [_of_moments(moments)]
    if labels.str.fullmatch(r"\d{4}\.\d\d?").all() and labels.str.contains(".0", regex=False).any():
        # Beside 2019.01, 2019.1 is October as a spreadsheet saves it.
        labels = labels.str.replace(r"\.1$", ".10", regex=True)
    dates = [
        Timeline(days, 1, True)
        if not pattern
        else on_calendar(days, yearless="y" not in pattern.lower())
        for pattern, days in date_readings(labels).items()
    ]
    return _seasons(labels) or dates or _signed(labels) or _counted(labels)


def as_numbers(labels: pd.Index) -> pd.Index | None:
    """Text labels as numbers, unless they are not all numbers or are years with their months."""
    parts = labels.str.extract(r"^(?:\d{4}\.(\d\d?)|(\d\d?)\.(?:19|20)\d\d)$").astype(float)
    if parts.max(axis=1).between(1, 12).all():
        return None
    typed = labels.str.replace("\u2212", "-")
    typed = typed.str.replace(r"^(-?\d+),(\d\d?)$", r"\1.\2", regex=True)
    numbers = pd.to_numeric(typed, errors="coerce")
    return numbers if np.isfinite(numbers.to_numpy(float, na_value=np.nan)).all() else None


def _uncategorised(labels: pd.Index) -> pd.Index:
    return pd.Index(np.asarray(labels)) if isinstance(labels, pd.CategoricalIndex) else labels


def end_in_years(labels: pd.Index) -> bool:
    """Whether their one number is a part and then its year, as in 122020 and Q42010."""
    digits = labels.astype(str).str.extract(r"^\D*(\d{5,8})\D*$", expand=False)
    if digits.hasnans:
        return False
    front, year = divmod(digits.astype("int64").to_numpy(), 10_000)
    dated = ((year >= 1900) & (year <= 2100) & (front >= 1) & (front <= 3112)).all()
    return bool(dated and len(set(front)) > 1 and len(set(year)) > 1 and not (front >= 1900).all())


def are_plain(labels: pd.Index) -> bool:
    """Whether they are numbers, or dates with their years in full, whose order is not in doubt.

    Numbers with wide gaps may be codes, as 20199 and 201910 are.
    """
    labels = _uncategorised(labels)
    lines = timelines(labels)
    if not lines or end_in_years(labels):
        return False
    if labels.dtype.kind in "mM" or isinstance(labels, pd.PeriodIndex):
        return True
    words = pd.Index([str(label).strip() for label in labels])
    if as_numbers(words) is None:
        return any("%Y" in pattern for pattern in date_readings(words))
    times = np.unique(lines[0].times)
    return bool(positions(times)[-1] < _MOST_SPAN * len(times))


def timelines(labels: pd.Index) -> list[Timeline]:
    """Every reading of the labels, those with fewer gaps first. Names have none."""
    labels = _uncategorised(labels)
    if isinstance(labels, pd.MultiIndex) or labels.hasnans:
        return []
    if isinstance(labels, pd.PeriodIndex | pd.TimedeltaIndex):
        return [Timeline((labels.asi8 - labels.asi8.min()).astype(float))]
    if isinstance(labels, pd.DatetimeIndex):
        return [_of_moments(labels)]
    if is_numeric_dtype(labels):
        return [_of_numbers(labels)] if np.isfinite(labels.to_numpy(float)).all() else []
    found = _of_text(pd.Index([str(label).strip() for label in labels]))
    return sorted(found, key=lambda timeline: count_gaps(timeline.times))
