"""A sweep's `methods`: each one's performance, and the paired differences between them."""

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.studies import measures
from datarich.studies.engine.cell import METHOD_COLUMNS, OF_THE_TRIAL
from datarich.studies.engine.modules import import_function
from datarich.studies.measures import EXTRA, MEASURES, Answers, Measure, Measured
from datarich.studies.summaries.sweep import data_settings

ALL_PAIRS = 12  # methods at most. More are each compared with the first alone.


@dataclass(frozen=True)
class Entrant:
    """One method, with one value of each of its `settings`, on one cell's `data`.

    `label` is its name, with the settings that tell it from its other variants.
    """

    data: dict[str, Any]
    method: str
    settings: dict[str, Any]
    label: str
    answers: Answers
    seconds: Array


def _labels(trials: pd.DataFrame) -> dict[str, str]:
    """By `definition`."""
    labels = {}
    for name, definitions in trials.groupby("method", sort=False)["definition"]:
        variants = {text: json.loads(text)["settings"] for text in definitions.unique()}
        first = next(iter(variants.values()))
        varied = [n for n in first if any(other[n] != first[n] for other in variants.values())]
        for text, settings in variants.items():
            stated = ", ".join(f"{n} = {settings[n]}" for n in varied)
            labels[text] = f"{name} ({stated})" if varied else str(name)
    return labels


def _extras(trials: pd.DataFrame) -> list[str]:
    """The results beyond an estimate and its interval that any method returned."""
    results = trials.columns[trials.columns.get_loc("trial_seed") + 1 :]
    return [name for name in results if name not in (*METHOD_COLUMNS, *OF_THE_TRIAL)]


def measures_of(trials: pd.DataFrame, own: Mapping[str, str]) -> dict[str, Measure]:
    """The built-in ones, the mean of each further result, and the user's `own`, by their calls."""
    extras = {EXTRA + name: measures.of_extra(name) for name in _extras(trials)}
    functions = {name: import_function(call, f"measures.{name}") for name, call in own.items()}
    return MEASURES | extras | {name: measures.of_each_trial(f) for name, f in functions.items()}


def entrants(trials: pd.DataFrame, seconds: Array) -> list[list[Entrant]]:
    """Those of each cell of the data's grid."""
    names = data_settings(trials)
    labels = _labels(trials)
    extras = _extras(trials)
    rows = trials.to_dict("records")
    cells: dict[Any, list[Entrant]] = {}
    for positions in trials.groupby("cell").indices.values():
        first = rows[positions[0]]
        data = {name: first[name] for name in names}
        answers = Answers.of([rows[position] for position in positions], extras)
        settings = json.loads(first["definition"])["settings"]
        label = labels[first["definition"]]
        entrant = Entrant(data, first["method"], settings, label, answers, seconds[positions])
        cells.setdefault(repr(data), []).append(entrant)
    return list(cells.values())


def _row(name: str, found: Measured | None) -> dict[str, Any]:
    if found is None:
        return {"measure": name, "value": np.nan, "mc_se": np.nan, "trials": 0}
    value, mc_se = (float(f"{number:.6g}") for number in (found.value, found.mc_se))
    return {"measure": name, "value": value, "mc_se": mc_se, "trials": found.used.sum()}


def performance(
    cells: list[list[Entrant]], wanted: Mapping[str, Measure] = MEASURES
) -> pd.DataFrame:
    """A measure that a method's answers cannot give keeps its row, with no trials."""
    every = [entrant for cell in cells for entrant in cell]
    unset = dict.fromkeys(name for entrant in every for name in entrant.settings)
    rows = []
    for entrant in every:
        labels = entrant.data | {"method": entrant.method} | unset | entrant.settings
        found = {name: measure(entrant.answers) for name, measure in wanted.items()}
        found["seconds"] = measures.mean(entrant.seconds)
        rows += [labels | {"label": entrant.label} | _row(*pair) for pair in found.items()]
    return pd.DataFrame(rows)


def _pairs(cell: list[Entrant]) -> Iterator[tuple[Entrant, Entrant]]:
    pairs = itertools.combinations(cell, 2)
    return pairs if len(cell) <= ALL_PAIRS else itertools.islice(pairs, len(cell) - 1)


def comparisons(
    cells: list[list[Entrant]], wanted: Mapping[str, Measure] = MEASURES
) -> pd.DataFrame:
    """`value` is the measure of `method` less that of `versus`, on the trials that both have."""
    rows = [
        later.data
        | {"method": later.label, "versus": earlier.label}
        | _row(name, measures.difference(measure, later.answers, earlier.answers))
        for cell in cells
        for earlier, later in _pairs(cell)
        for name, measure in wanted.items()
    ]
    return pd.DataFrame(rows, columns=[*cells[0][0].data, "method", "versus", *_row("", None)])
