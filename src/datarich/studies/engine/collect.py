"""An experiment's batches as one table, with a row for each trial."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datarich.studies.engine.batches import read_results
from datarich.studies.engine.cell import METHOD_COLUMNS, Cell
from datarich.studies.engine.plan import Step, batch_trials


def _shared(number: int, cell: Cell) -> dict[str, Any]:
    """A method's `definition` is all that `replay` needs of it."""
    shared = {"experiment": cell.experiment, "study": cell.study, "cell": number} | cell.data
    if cell.entry:
        shared["method"] = cell.entry["name"]
        shared["definition"] = json.dumps({"entry": cell.entry, "settings": cell.method})
    return shared | cell.method | {"seed": cell.seed}


def collect(outdir: Path, steps: list[Step], trials: int) -> tuple[pd.DataFrame, list[float]]:
    """Seeds, settings and results as columns, and apart from them each trial's seconds.

    A vector result is a column of arrays. A cell that reached its goal has fewer than `trials`.
    """
    rows = []
    seconds = []
    cells = [Cell(**step.settings["cell"]) for step in steps]
    for number, (cell, step) in enumerate(zip(cells, steps, strict=True)):
        shared = _shared(number, cell)
        found: dict[int, Any] = {}
        for batch in step.outputs:
            stored = zip(*read_results(outdir / batch), strict=True)
            found.update(enumerate(stored, batch_trials(batch).start))
        for trial in range(min(trials, len(found))):
            truth = {"truth_seed": cell.trial_truth_seed(trial)} if step.settings["truth"] else {}
            seeds = truth | {"trial": trial, "trial_seed": cell.trial_seed(trial)}
            rows.append(shared | seeds | found[trial][0])
            seconds.append(found[trial][1])
    settings = dict.fromkeys(name for cell in cells for name in cell.data | cell.method)
    seen = dict.fromkeys(name for row in rows for name in row)
    if cells[0].entry:
        first = ["experiment", "study", "cell", *cells[0].data, "method", *settings]
        seen = dict.fromkeys(first) | seen | dict.fromkeys(METHOD_COLUMNS)
    # A failed first trial has no results, which must not move them behind these two.
    names = [*(name for name in seen if name not in ("converged", "note")), "converged", "note"]
    columns = {name: [row.get(name) for row in rows] for name in names}
    table = pd.DataFrame(
        {n: _setting(values) if n in settings else _result(values) for n, values in columns.items()}
    )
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
