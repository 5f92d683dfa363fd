"""The order in time of labels such as 03/2021, FY98 and Q1-20.

An order that could be one of two is an error, since a wrong one would go unnoticed.
"""

import calendar
import re
from collections import Counter
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.data.columns import normal

_MONTHS = "january february march april may june july august september october november december"
_NAMES = {name[:size]: name[:3] for name in _MONTHS.split() for size in (3, 9)} | {"sept": "sep"}
_WEEKDAYS = {day.lower()[:size] for day in calendar.day_name for size in (3, 9)}
# With every separator as a space.
_DAYS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%b %Y", "%Y %b", "%b %y", "%y %b", "%b %d", "%d %b", "%b"),
)
_CLOCK = re.compile(r"t?\s*(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?")
_NUMBER = re.compile(r"(\d+)")
_ADVICE = "write them as 2021-03-31, or as numbers"


def _century(years: list[int]) -> list[int]:
    """Two-digit years, with the turn of the century before the earliest of the shortest span."""
    seen = sorted(set(years))
    first = seen[int(np.argmax(np.diff(seen, prepend=seen[-1] - 100)))]
    return [(1900 if first > seen[0] else 2000) + year + 100 * (year < first) for year in years]


def _read(days: list[str], pattern: str) -> list[datetime] | None:
    yearless = "%y" not in pattern.lower()
    try:  # A leap year stands in where there is none.
        dates = [
            datetime.strptime(day + yearless * " 2000", pattern + yearless * " %Y") for day in days
        ]
        if "%y" in pattern:
            years = _century([date.year % 100 for date in dates])
            dates = [date.replace(year=year) for date, year in zip(dates, years, strict=True)]
    except ValueError:
        return None
    return dates


def date_readings(labels: pd.Index) -> dict[str, Array]:
    """Under each pattern that all of the text labels fit, their days on the calendar."""
    if labels.str.len().max() > 100:
        return {}
    seconds, words = [], []
    for label in map(normal, labels):
        clock = _CLOCK.search(label)
        hour, minute, second, half = clock.groups() if clock else (0, 0, 0, None)
        hour = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        seconds.append(3600 * hour + 60 * int(minute) + float(second or 0))
        day = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _CLOCK.sub(" ", label))
        words.append(
            [_NAMES.get(w, w) for w in re.findall(r"\d+|[^\W\d]+", day) if w not in _WEEKDAYS]
        )
    # Words on every label, as in "week of", say nothing of the order.
    shared = {word for word in set(words[0]).intersection(*words) if word.isalpha()} - set(_NAMES)
    days = [" ".join(word for word in label if word not in shared) for label in words]
    months = [] if shared else ["%Y %m", "%m %Y", "%m %y", "%y %m"]
    return {
        pattern: np.array([date.toordinal() for date in dates]) + np.array(seconds) / 86_400
        for pattern in [*_DAYS, *months, *([""] if any(seconds) else [])]
        if (dates := _read(days, pattern))
    }


def _dates(labels: pd.Index) -> Any:
    readings: dict[Any, list[tuple[str, Any]]] = {}
    for pattern, times in date_readings(labels).items():
        readings.setdefault(tuple(np.argsort(times, kind="stable")), []).append((pattern, times))
    if len(readings) > 1 and len(labels) > 3:  # One reading with even steps settles it.
        readings = {
            k: v for k, v in readings.items() if any(_even(times) for _, times in v)
        } or readings
    if len(readings) > 1:
        raise InputError(
            f"column {labels.name!r} has dates, such as {labels[len(labels) // 2]!r}, whose order "
            f"depends on which number is the day or the month or the year; {_ADVICE}"
        )
    if not readings:
        return None
    pattern, times = next(iter(readings.values()))[0]
    words = re.findall(r"[^\W\d]+", normal(" ".join(labels)))
    months = {_NAMES[word] for word in words if word in _NAMES}
    if "%y" not in pattern.lower() and {"dec", "jan"} <= months and len(months) < 12:
        raise InputError(f"column {labels.name!r} has December and January but no year; {_ADVICE}")
    return times


def _even(times: Any) -> bool:
    steps = np.diff(np.unique(times))
    return len(steps) > 0 and steps.max() <= 1.11 * steps.min()


def _template(label: str) -> tuple[str, ...]:
    """The label without its numbers."""
    return tuple(word.strip() for word in _NUMBER.split(normal(label))[::2])


def _signed(labels: pd.Index) -> Any:
    """Times around an event: T-2, T-1, T0, T+1, or "day -1". In "wave-1" the dash only joins."""
    found = [re.fullmatch(r"(\D*?)(\s*)([-+]?\d{1,9})", normal(label)) for label in labels]
    matches = [match for match in found if match]
    if len(matches) < len(labels) or len({match[1] for match in matches}) > 1:
        return None
    joined = all(match[3][0] == "-" and not match[2] for match in matches) and matches[0][1] != "t"
    numbers = [abs(int(match[3])) if joined else int(match[3]) for match in matches]
    years = matches[0][1].strip("-' ") in ("fy", "cy", "ay", "sy", "yr", "")
    return (
        _century(numbers) if years and all(len(m[3].lstrip("-")) == 2 for m in matches) else numbers
    )


def _counted(labels: pd.Index) -> Any:
    """The numbers in labels of one pattern, such as Q1 2021, with the year first."""
    if len({_template(label) for label in labels}) > 1 or len(_template(labels[0])) == 1:
        return None
    digits = np.array([_NUMBER.findall(label) for label in labels])
    widths, numbers = np.char.str_len(digits), digits.astype(object)
    years, varying = (widths == 4).all(axis=0), (digits != digits[0]).any(axis=0)
    keys = np.vectorize(int, otypes=[object])(numbers)
    if digits.shape[1] > 2 and not years[0] and varying.sum() > 1:
        if re.search(r"\d[-/.]\d+[-/.]\d", labels[0]):
            raise InputError(f"column {labels.name!r} has dates that no one format fits; {_ADVICE}")
        return None
    if not years.any() and varying.sum() > 1:
        years = (widths == 2).all(axis=0)  # as in Q1-20
        if years.sum() != 1 or not {"q", "h"} & set(re.findall("[a-z]+", normal(labels[0]))):
            return None
        keys[:, years.argmax()] = _century(list(keys[:, years.argmax()]))
    return [tuple(row) for row in keys[:, np.argsort(~years, kind="stable")]]


def numeric(labels: pd.Index) -> Any:
    """The labels as numbers, unless they are not all numbers or are years with their months."""
    parts = labels.str.extract(r"^(?:\d{4}\.(\d\d?)|(\d\d?)\.(?:19|20)\d\d)$").astype(float)
    if parts.max(axis=1).between(1, 12).all():
        return None
    typed = labels.str.replace("\u2212", "-").str.replace(
        r"^(-?\d+),(\d\d?)$", r"\1.\2", regex=True
    )
    numbers = pd.to_numeric(typed, errors="coerce")
    return numbers if np.isfinite(numbers.to_numpy(float, na_value=np.nan)).all() else None


def check_numbers(labels: pd.Index) -> None:
    """Refuse whole numbers that end in a year, such as 122020, which sort by their month."""
    if labels.dtype.kind == "i":
        front, year = divmod(labels.to_numpy(), 10_000)
        dated = ((year >= 1900) & (year <= 2100) & (front >= 1) & (front <= 3112)).all()
        if dated and len(set(front)) > 1 and len(set(year)) > 1 and not (front >= 1900).all():
            raise InputError(
                f"column {labels.name!r} seems to end in a year, as {labels[0]}; {_ADVICE}"
            )


def time_keys(labels: pd.Index) -> Any:
    """Keys that sort the text labels in time, or None if they are only names."""
    if labels.str.len().max() > 100:
        return None
    labels = labels.str.replace("\u2212", "-")
    if labels.str.match(r"\d{4}-\d\d?-\d").all():
        moments = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)
        if not moments.hasnans:
            return moments
    return next(
        (keys for read in (_dates, _signed, _counted) if (keys := read(labels)) is not None), None
    )


def _gaps(times: Array, dated: bool) -> Array:
    """Weekends without a label are no gap, and nor is the turn of the year in 202312, 202401."""
    weekdays = dated and (times % 1 == 0).all() and ((times - 1) % 7 < 5).all()
    if weekdays and np.diff(times).min() == 1:
        times = times - 2 * ((times - 1) // 7)
    for digits in () if dated else (10, 100):
        year, part = divmod(times, digits)
        if 1800 < year[0] < year[-1] < 2200 and part.max() < 0.6 * digits:
            times = year * part.max() + part
    steps = np.diff(times)
    return np.r_[False, steps > 1.4 * steps.min()]


def sorted_readings(labels: pd.Index) -> dict[str, Array]:
    """Of the readings under which sorted labels are rising dates, those with the fewest gaps."""
    readings = date_readings(pd.Index(map(str, labels))).items()
    rising = {pattern: days for pattern, days in readings if (np.diff(days) > 0).all()}
    gaps = {pattern: len(days) > 2 and _gaps(days, True).sum() for pattern, days in rising.items()}
    return {
        pattern: days for pattern, days in rising.items() if gaps[pattern] == min(gaps.values())
    }


def after_gaps(labels: pd.Index) -> Array:
    """Whether each of the sorted labels is further from the last than others are."""
    if len(labels) > 2 and labels.dtype.kind in "iuf" and labels.is_monotonic_increasing:
        return _gaps(labels.to_numpy(float), False)
    readings = list(sorted_readings(labels).values()) if len(labels) > 2 else []
    return _gaps(readings[0], True) if readings else np.zeros(len(labels), bool)


def odd_ones(labels: pd.Index) -> Any:
    """Where most labels are numbers or dates of one pattern, which are not."""
    templates = [_template(label) for label in labels]
    usual, count = Counter(templates).most_common(1)[0]
    dated = usual == ("", "") or len(usual) > 3
    return np.array([dated and count > len(labels) / 2 and t != usual for t in templates])
