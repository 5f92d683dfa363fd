"""The ways in which text such as 03/2021 and "Week of 5 Jan 20" can be read as dates."""

import calendar
import re
from datetime import datetime

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.data.io.columns import normal

MAX_LABEL = 100  # characters; a longer label is a name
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
_ZONE = r"(?i)(:\d\d(?:\.\d+)?)\s*(?:z|utc|[-+]\d\d(?::?\d\d)?)$"


def has_zone(labels: pd.Index) -> bool:
    """Whether they are all times with a zone, such as 2021-03-22T06:00-04:00."""
    return bool((labels != local_clock(labels)).all())


def local_clock(labels: pd.Index) -> pd.Index:
    """Without their zones."""
    return labels.str.replace(_ZONE, r"\1", regex=True)


def in_utc(labels: pd.Index) -> pd.Index:
    """ISO times that have zones, as they are in UTC. Other labels stay as they are."""
    moments = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)
    if moments.hasnans or not has_zone(labels):
        return labels
    return moments.tz_localize(None).astype(str).rename(labels.name)


def on_one_clock(periods: pd.Index, times: pd.Index) -> list[tuple[pd.Index, pd.Index]]:
    """Each way to write both without zones. Times that have none are on the periods' own clock.

    If only the times have a zone, the periods could be in that one, or in UTC.
    """
    if not has_zone(times):
        return [(local_clock(periods), times)]
    if has_zone(periods):
        return [(in_utc(periods), in_utc(times))]
    return [(periods, local_clock(times)), (periods, in_utc(times))]


def century(years: list[int]) -> list[int]:
    """Two-digit years, with the turn of the century before the earliest of the shortest span."""
    seen = sorted(set(years))
    first = seen[int(np.argmax(np.diff(seen, prepend=seen[-1] - 100)))]
    return [(1900 if first > seen[0] else 2000) + year + 100 * (year < first) for year in years]


def _read(days: list[str], pattern: str) -> list[datetime] | None:
    if "%y" not in pattern.lower():  # A common year stands in, or else a leap year.
        readings = (_read([f"{d} {year}" for d in days], f"{pattern} %Y") for year in (2001, 2000))
        return next(filter(None, readings), None)
    try:
        dates = [datetime.strptime(day, pattern) for day in days]
        if "%y" in pattern:
            years = century([date.year % 100 for date in dates])
            dates = [date.replace(year=year) for date, year in zip(dates, years, strict=True)]
    except ValueError:
        return None
    return dates


def date_readings(labels: pd.Index) -> dict[str, Array]:
    """Under each pattern that all of the text labels fit, their days since 1970."""
    if labels.str.len().max() > MAX_LABEL:
        return {}
    seconds = []
    words = []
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
        pattern: np.array(dates, "datetime64[D]").astype(int) + np.array(seconds) / 86_400
        for pattern in [*_DAYS, *months, *([""] if any(seconds) else [])]
        if (dates := _read(days, pattern))
    }
