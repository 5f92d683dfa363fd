"""Putting periods in order, from their labels, from the rows, or as the user says.

Plain numbers and dates settle it. Otherwise those three must not disagree, unless the user has
stated the order. One that could be either of two is an error, since a wrong one would go unnoticed.
"""

import graphlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.io.codes import labels_of, refuse_codes
from datarich.data.io.columns import MISSING, normal, reject
from datarich.data.io.dates import century
from datarich.data.io.labels import distinct, fold, is_text, locate, merge, natural
from datarich.data.io.timelines import (
    Timeline,
    are_plain,
    as_numbers,
    end_in_years,
    positions,
    template,
    timelines,
)

Order = str | Sequence[Any] | None
HOW_TO_ORDER = (
    'if each unit\'s rows run in order of time, pass --order rows (or set order to "rows"), or '
    "else list the periods there"
)
_ADVICE = f"write them as 2021-03-31; or, {HOW_TO_ORDER}"
_ROUGHLY_EVEN = 1.11  # the longest month over the shortest
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"


@dataclass(frozen=True)
class Periods:
    """Each row's number among the `labels`, and their `positions` in time, if they have any."""

    codes: Array
    labels: pd.Index
    positions: Array | None
    notes: tuple[str, ...] = ()


def positions_as_given(labels: pd.Index) -> Array | None:
    """The labels' positions if they run in this order, or None if they themselves say otherwise."""
    readings = timelines(labels)
    for times in (line.times for line in readings):
        if (np.diff(times) > 0).all():
            return positions(times)
    for line in readings:
        times = line.times + line.cycle * np.cumsum(np.diff(line.times, prepend=-np.inf) < 0)
        steps = np.diff(times)
        once_round = line.cycle and (steps > 0).all() and np.ptp(times) < line.cycle
        if once_round and steps.max() <= np.ptp(line.times):  # 12, 1 is, but 2, 1 runs backward.
            return positions(times)
    return None if readings else np.arange(len(labels))


def require_order_of_time(labels: pd.Index) -> Array:
    """The positions of a wide table's columns."""
    found = positions_as_given(labels)
    declared = isinstance(labels, pd.CategoricalIndex) and labels.ordered
    if found is None and declared and not are_plain(labels):
        return np.arange(len(labels))
    if found is None:
        in_order = labels[np.argsort(timelines(labels)[0].times, kind="stable")]
        raise InputError(
            f"the measurements {listing(labels, 4)} are not in order of time; put them as "
            f"{listing(in_order, 4)}, or pass ordered=False if they are not periods"
        )
    return found


def _by_stata_labels(column: pd.Series) -> pd.Series:
    """Its labels, if they are times that its codes misplace, as when they follow the alphabet."""
    if not labels_of(column):
        return column
    codes = pd.Index(np.unique(column.dropna()))
    labels = codes.map(labels_of(column))
    if labels.hasnans or not labels.is_unique:
        return column
    found = positions_as_given(labels)
    agree = np.array_equal(np.asarray(found), np.asarray(positions_as_given(codes)))
    if not _run_backward(labels) and (agree or not timelines(labels)):
        return column
    return column.map(labels_of(column))


def read_periods(column: pd.Series, units: Array, order: Order = None) -> Periods:
    """From a long table's column. `units` numbers each row's unit."""
    column = _by_stata_labels(column)
    codes, labels = distinct(column)
    if is_text(labels):
        reject(column, labels.str.lower().isin(MISSING)[codes], "has no value")
        numbers = as_numbers(labels)
        if numbers is not None:
            codes, labels = distinct(pd.Series(numbers.to_numpy()[codes], name=column.name))
    words = [] if order is None else [order] if isinstance(order, str) else list(order)
    keyword = normal(words[0]) if len(words) == 1 else ""
    if keyword == "none":
        return Periods(*fold(codes, labels), None)
    if labels.dtype.kind in "if" and (not words or keyword == "rows"):
        numbers = labels.to_numpy(float)
        before_2000 = (numbers > 0) & (numbers < 100) & (0 in numbers)  # as in 98, 99, 0, 1
        refuse_codes(column, numbers[codes], ~before_2000[codes])
    if keyword == "rows":
        codes, labels = fold(codes, labels)
        codes, labels = merge(codes, labels, _ranks_by_rows(codes, units, labels))
        stated = _as_stated(codes, labels, "the rows run")
        if _run_backward(labels):
            raise InputError(
                f"the rows run {listing(labels, 4)} in column {labels.name!r}, which goes back in "
                "time; sort each unit's rows from first to last, or list the periods in `order`"
            )
        return stated
    if words:
        listed = pd.Index(keyword.split(",") if keyword else words)
        places = locate(column, listed, "is not among the periods listed in `order`")
        ranks = np.zeros(len(labels), int)
        ranks[codes] = places
        stated = _as_stated(*merge(codes, labels, ranks), "`order` runs")
        skips = np.ptp(ranks) >= len(stated.labels)
        return Periods(stated.codes, stated.labels, np.unique(ranks)) if skips else stated
    if isinstance(labels, pd.CategoricalIndex):
        found = _as_declared(column, codes, labels, units)
    else:
        found = _by_labels(column, codes, labels, units)
    if found.positions is not None and not are_plain(found.labels):
        _require_rows_to_agree(found, units)
    return found


def _as_stated(codes: Array, labels: pd.Index, witness: str) -> Periods:
    found = positions_as_given(labels)
    if found is None and are_plain(labels):
        raise InputError(
            f"{witness} {listing(labels, 4)}, against the order of the numbers or dates in column "
            f"{labels.name!r}; leave out `order` to follow those, or label the periods 1, 2, 3"
        )
    return Periods(codes, labels, np.arange(len(labels)) if found is None else found)


def _years_fall(labels: pd.Index) -> bool:
    years = labels.astype(str).str.extract(r"((?:19|20)\d\d)(?!\d)", expand=False)
    return not years.hasnans and bool((np.diff(years.astype(int)) < 0).any())


def _numbers_only_fall(labels: pd.Index) -> bool:
    """Whether the last number in each, such as a year of two digits, falls and never rises."""
    numbers = labels.astype(str).str.extract(r"(?<!\d)(\d\d)\D*$", expand=False)
    if numbers.hasnans:
        return False
    steps = np.diff(century(list(numbers.astype(int))))
    return bool((steps <= 0).all() and steps.any())


def _run_backward(labels: pd.Index) -> bool:
    """Whether a year falls, or they are just the reverse of their own order."""
    if positions_as_given(labels) is None:
        return positions_as_given(labels[::-1]) is not None or _years_fall(labels)
    return not timelines(labels) and (_years_fall(labels) or _numbers_only_fall(labels))


def _as_declared(column: pd.Series, codes: Array, labels: pd.Index, units: Array) -> Periods:
    """An ordered category's order is often only that of the alphabet, or of first appearance."""
    found = positions_as_given(labels)
    if found is not None and not _run_backward(labels):
        return Periods(codes, labels, found)
    if are_plain(labels):
        return read_periods(pd.Series(np.asarray(column), column.index, name=column.name), units)
    raise InputError(
        f"column {labels.name!r} is a category that runs {listing(labels, 4)}, against the order "
        f"of its labels; {HOW_TO_ORDER}"
    )


def _require_rows_to_agree(periods: Periods, units: Array) -> None:
    """Rows are a witness if all units' follow one order, which is not just the alphabet's."""
    try:
        ranks = _ranks_by_rows(periods.codes, units, periods.labels)
    except InputError:
        return
    by_rows = periods.labels[np.argsort(ranks)]
    words = list(map(str, by_rows))
    expected = list(map(str, periods.labels))
    harmless = expected, sorted(words), sorted(words, key=normal), sorted(words, key=natural)
    # Two months, read backward, are as likely to run across New Year.
    two_in_a_cycle = len(words) == 2 and any(line.named for line in timelines(periods.labels))
    agree = words == expected if two_in_a_cycle else words in harmless or words[::-1] in harmless
    if not agree:
        first = next(i for i, word in enumerate(words) if word != expected[i])
        raise InputError(
            f"the rows put {words[first]} before {expected[first]} in column "
            f"{periods.labels.name!r}, and the labels put it after; {HOW_TO_ORDER}"
        )


def _by_labels(column: pd.Series, codes: Array, labels: pd.Index, units: Array) -> Periods:
    if end_in_years(labels):
        raise InputError(
            f"column {labels.name!r} seems to end in a year, as {labels[0]}; {_ADVICE}"
        )
    readings = timelines(labels)
    if not readings:
        _refuse_unread_periods(column, codes, labels)
        return Periods(*fold(codes, labels), None)
    line = _one_order(readings, labels)
    times = np.unique(line.times)
    codes, labels = merge(codes, labels, line.times)
    if not (line.cycle and (first := _first_of_cycle(times, line, codes, units, labels))):
        return Periods(codes, labels, positions(times))
    times[:first] += line.cycle
    codes, labels = merge(codes, labels, times)
    note = f"The periods are taken to run from {labels[0]} to {labels[-1]}, as the rows do."
    return Periods(codes, labels, positions(np.sort(times)), (note,))


def _one_order(found: list[Timeline], labels: pd.Index) -> Timeline:
    """Of readings that disagree, one with even steps settles it."""
    for evenness in (np.inf, 1 + 1e-9, _ROUGHLY_EVEN) if len(labels) > 3 else (np.inf,):
        steps = [np.diff(np.unique(line.times)) for line in found]
        even = [
            line
            for line, step in zip(found, steps, strict=True)
            if evenness == np.inf or (len(step) and step.max() <= evenness * step.min())
        ]
        if len({tuple(np.argsort(line.times, kind="stable")) for line in even}) == 1:
            return even[0]
    raise InputError(
        f"column {labels.name!r} has dates, such as {labels[len(labels) // 2]!r}, whose order "
        f"depends on which number is the day or the month or the year; {_ADVICE}"
    )


def _successions(codes: Array, units: Array) -> Array:
    """The distinct (earlier, later) pairs of periods that are in a unit's successive rows."""
    order = np.argsort(units, kind="stable")
    earlier = codes[order][:-1]
    later = codes[order][1:]
    kept = (np.diff(units[order]) == 0) & (earlier != later)
    size = codes.max() + 1
    return np.column_stack(divmod(np.unique(earlier[kept] * size + later[kept]), size))


def _first_of_cycle(
    times: Array, line: Timeline, codes: Array, units: Array, labels: pd.Index
) -> int:
    """Which of the sorted labels comes first, where they could start again, as weeks do."""
    pairs = _successions(codes, units)
    count = len(times)

    def rows_run_from(first: int) -> bool:
        steps = np.diff((pairs - first) % count)
        return bool((steps > 0).all() or (steps < 0).all())

    steps = np.diff(times)
    wrap = times[0] + line.cycle - times[-1]
    first = next((first for first in range(count) if rows_run_from(first)), 0)
    if first and (steps[first - 1] > wrap or (line.named and steps[first - 1] == wrap)):
        return first
    rotated = first and (line.named or steps[first - 1] == wrap)
    # December and January with months missing between them, or 99 and 0.
    meeting = (
        count > 2 and (line.named or line.cycle == 100) and wrap <= _ROUGHLY_EVEN * steps.min()
    )
    if rotated or (meeting and steps.max() > line.cycle / 4):
        raise InputError(
            f"column {labels.name!r} has no year, so {labels[0]} could come before {labels[-1]} or "
            f"after it; {HOW_TO_ORDER}"
        )
    return 0


def _ranks_by_rows(codes: Array, units: Array, labels: pd.Index) -> Array:
    """Each label's rank in the one order that every unit's rows follow."""
    sorter = graphlib.TopologicalSorter(dict.fromkeys(range(len(labels)), ()))
    for earlier, later in _successions(codes, units).tolist():
        sorter.add(later, earlier)
    problem = f"the rows give no one order to column {labels.name!r}"
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        circle = " before ".join(str(labels[code]) for code in error.args[1][:8])
        raise InputError(f"{problem}: they have {circle}; list the periods instead") from None
    ranks = np.zeros(len(labels), int)
    for rank in range(len(labels)):
        code, *rivals = sorter.get_ready()
        if rivals:
            pair = f"{labels[code]} and {labels[rivals[0]]}"
            raise InputError(f"{problem}: no unit has both {pair}; list the periods instead")
        ranks[code] = rank
        sorter.done(code)
    return ranks


def _refuse_unread_periods(column: pd.Series, codes: Array, labels: pd.Index) -> None:
    """Labels that look like periods must not pass for names with no order."""
    labels = labels.astype(str)
    templates = [template(label) for label in labels]
    usual, count = Counter(templates).most_common(1)[0]
    if (usual == ("", "") or len(usual) > 3) and count > len(labels) / 2:
        odd = np.array([other != usual for other in templates])
        reject(column, odd[codes], "has a label unlike the others")
    if all(re.search(r"\d[-/.]\d+[-/.]\d", label) for label in labels):
        raise InputError(f"column {labels.name!r} has dates that no one format fits; {_ADVICE}")
    if labels.str.contains(_YEAR).all():
        raise InputError(
            f"column {labels.name!r} has periods, such as {labels[0]!r}, whose order in time is "
            f"not known; {HOW_TO_ORDER}. If they are not periods, pass --order none"
        )
