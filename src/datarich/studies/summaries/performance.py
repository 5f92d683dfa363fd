"""A sweep's `methods`: each one's performance, and the paired differences between them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from datarich.studies import measures
from datarich.studies.answers import Answers
from datarich.studies.engine.cell import METHOD_COLUMNS, Cell
from datarich.studies.engine.finished import Piece
from datarich.studies.engine.measuring import Call, answers_of, own_measure
from datarich.studies.measures import EXTRA, MEASURES, Measure, Measured
from datarich.studies.summaries.tally import Tally

ALL_PAIRS = 12  # methods at most. More are each compared with the first alone.

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Entrant:
    """One method, with one value of each of its `settings`, on one cell's `data`.

    `label` is its name, with the settings that tell it from its other variants. `seconds` is the
    row of that measure.
    """

    data: dict[str, Any]
    method: str
    settings: dict[str, Any]
    label: str
    answers: Answers
    seconds: dict[str, Any]


def _labels(cells: list[Cell]) -> list[str]:
    values: dict[str, dict[str, set[Any]]] = defaultdict(lambda: defaultdict(set))
    for cell in cells:
        for name, value in cell.method.items():
            values[cell.entry["name"]][name].add(value)
    labels = []
    for cell in cells:
        name = cell.entry["name"]
        stated = ", ".join(f"{n} = {v}" for n, v in cell.method.items() if len(values[name][n]) > 1)
        labels.append(f"{name} ({stated})" if stated else name)
    return labels


def measures_of(results: list[str], own: Mapping[str, Call]) -> dict[str, Measure]:
    """The built-in ones, the mean of each further result, and the user's `own`."""
    extras = {
        EXTRA + name: measures.of_extra(name) for name in results if name not in METHOD_COLUMNS
    }
    return MEASURES | extras | {n: own_measure(call, f"measures.{n}") for n, call in own.items()}


def _timed(pieces: Iterator[Piece], names: list[str]) -> tuple[Answers, dict[str, Any]]:
    seconds = [np.empty(0)]

    def noted(piece: Piece) -> Piece:
        seconds.append(piece.seconds)
        return piece

    answers = answers_of(map(noted, pieces), names)
    return answers, _row("seconds", measures.mean(np.concatenate(seconds)))


def entrants(tally: Tally) -> Iterator[list[Entrant]]:
    """Those of each cell of the data's grid in turn."""
    labels = _labels(tally.grid)
    data = tally.settings[["cell", *tally.data]].to_dict("records")
    group: list[Entrant] = []
    for cell, label, row, pieces in zip(tally.grid, labels, data, tally.cells(), strict=True):
        if group and label == labels[0]:
            yield group
            group = []
        settings = {name: row[name] for name in tally.data}
        answers, seconds = _timed(pieces, tally.trials.names)
        group.append(Entrant(settings, cell.entry["name"], cell.method, label, answers, seconds))
    yield group


def _row(name: str, found: Measured | None) -> dict[str, Any]:
    if found is None:
        return {"measure": name, "value": np.nan, "mc_se": np.nan, "trials": 0}
    value, mc_se = (float(f"{number:.6g}") for number in (found.value, found.mc_se))
    return {"measure": name, "value": value, "mc_se": mc_se, "trials": found.used.sum()}


def _pairs(count: int) -> list[tuple[int, int]]:
    pairs = itertools.combinations(range(count), 2)
    return list(pairs if count <= ALL_PAIRS else itertools.islice(pairs, count - 1))


def assessed(cell: list[Entrant], wanted: Mapping[str, Measure]) -> tuple[Rows, Rows]:
    """The rows of its performance, and of its comparisons.

    A measure that a method's answers cannot give keeps its row, with no trials. A comparison's
    `value` is the measure of `method` less that of `versus`, on the trials that both have.
    """
    own: list[Rows] = [[] for _ in cell]
    paired: dict[tuple[int, int], Rows] = {pair: [] for pair in _pairs(len(cell))}
    for name, measure in wanted.items():
        found = [measure(entrant.answers) for entrant in cell]
        for rows, measured in zip(own, found, strict=True):
            rows.append(_row(name, measured))
        for (earlier, later), rows in paired.items():
            pair = cell[later].answers, cell[earlier].answers
            rows.append(
                _row(name, measures.difference(measure, pair, (found[later], found[earlier])))
            )
    unset = dict.fromkeys(name for entrant in cell for name in entrant.settings)
    performance = [
        each.data | {"method": each.method} | unset | each.settings | {"label": each.label} | row
        for each, rows in zip(cell, own, strict=True)
        for row in [*rows, each.seconds]
    ]
    comparisons = [
        cell[0].data | {"method": cell[later].label, "versus": cell[earlier].label} | row
        for (earlier, later), rows in paired.items()
        for row in rows
    ]
    return performance, comparisons


def comparisons_table(rows: Rows, data: list[str]) -> pd.DataFrame:
    """One method has no rows, but the same columns."""
    return pd.DataFrame(rows, columns=[*data, "method", "versus", *_row("", None)])
