"""An experiment's batches as one table, with a row for each trial."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datarich.studies.engine.batches import read_results
from datarich.studies.engine.cell import METHOD_COLUMNS, OF_THE_TRIAL, WARNING_COLUMNS, Cell


def _shared(number: int, cell: Cell) -> dict[str, Any]:
    """A method's `definition` is all that `replay` needs of it."""
    shared = {"experiment": cell.experiment, "study": cell.study, "cell": number} | cell.data
    if cell.entry:
        shared["method"] = cell.entry["name"]
        shared["definition"] = json.dumps({"entry": cell.entry, "settings": cell.method})
    return shared | cell.method | {"seed": cell.seed}


def collect(
    batches: list[Path], cells: Mapping[str, Any], trials: int, truths: bool
) -> tuple[pd.DataFrame, list[float]]:
    """Seeds, settings and results as columns, and apart from them each trial's seconds.

    `cells` has each one's fields by its identity, and `truths` says whether their study draws any.
    A vector result is a column of arrays. A cell that reached its goal has fewer than `trials`.
    """
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    for path in batches:
        for identity, start, stored in read_results(path):
            found[identity].update(enumerate(zip(*stored, strict=True), start))
    rows = []
    seconds = []
    grid = [Cell(**fields) for fields in cells.values()]
    for number, (cell, identity) in enumerate(zip(grid, cells, strict=True)):
        shared = _shared(number, cell)
        for trial in range(min(trials, len(found[identity]))):
            results, spent = found[identity][trial]
            truth = {"truth_seed": cell.trial_truth_seed(trial)} if truths else {}
            seeds = truth | {"trial": trial, "trial_seed": cell.trial_seed(trial)}
            rows.append(shared | seeds | results)
            seconds.append(spent)
    settings = dict.fromkeys(name for cell in grid for name in cell.data | cell.method)
    seen = dict.fromkeys(name for row in rows for name in row)
    if grid[0].entry:
        first = ["experiment", "study", "cell", *grid[0].data, "method", *settings]
        seen = dict.fromkeys(first) | seen | dict.fromkeys(METHOD_COLUMNS)
    # A failed first trial has no results, which must not move them behind these.
    last = [name for name in OF_THE_TRIAL if name in seen]
    names = [*(name for name in seen if name not in last), *last]
    columns = {name: [row.get(name) for row in rows] for name in names}
    table = pd.DataFrame(
        {n: _setting(values) if n in settings else _result(values) for n, values in columns.items()}
    )
    for name, nothing in zip(WARNING_COLUMNS, (0, ""), strict=True):
        if name in table:
            table[name] = table[name].fillna(nothing).astype(type(nothing))
    return table.astype({"note": str}), seconds


def _setting(values: list[Any]) -> list[Any]:
    """A column has one type, so a setting that mixes words, flags and numbers becomes text."""
    kinds = {float if type(value) is int else type(value) for value in values if value is not None}
    return values if len(kinds) < 2 else [None if v is None else str(v) for v in values]


def _result(values: list[Any]) -> list[Any]:
    """Flags beside the gaps of failed trials become numbers."""
    if all(value is not None for value in values):
        return values
    return [float(value) if isinstance(value, np.bool_) else value for value in values]
