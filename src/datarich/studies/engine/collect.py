"""An experiment's batches as one table, with a row for each trial."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datarich.studies.engine.batches import read_results
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.plan import Step, batch_trials


def collect(outdir: Path, cells: list[Step], trials: int) -> pd.DataFrame:
    """Seeds, settings and results as columns. A vector result is a column of arrays."""
    rows = []
    for number, step in enumerate(cells):
        cell = Cell(**step.settings["cell"])
        shared = {"experiment": cell.experiment, "study": cell.study, "cell": number}
        shared |= cell.data | cell.method | {"seed": cell.seed}
        shared |= {"truth_seed": cell.truth_seed} if step.needs else {}
        results: dict[int, Any] = {}
        for batch in step.outputs:
            results.update(zip(batch_trials(batch), read_results(outdir / batch), strict=True))
        for trial in range(trials):
            seeds = {"trial": trial, "trial_seed": cell.trial_seed(trial)}
            rows.append(shared | seeds | results[trial])
    seen = dict.fromkeys(name for row in rows for name in row)
    # A failed first trial has no results, which must not move them behind these two.
    names = [*(name for name in seen if name not in ("converged", "note")), "converged", "note"]
    settings = cell.data | cell.method
    columns = {name: [row.get(name) for row in rows] for name in names}
    return pd.DataFrame(
        {n: _setting(values) if n in settings else _result(values) for n, values in columns.items()}
    ).astype({"note": str})


def _setting(values: list[Any]) -> list[Any]:
    """A column has one type, so a setting that mixes words, flags and numbers becomes text."""
    kinds = {float if type(value) is int else type(value) for value in values if value is not None}
    return values if len(kinds) < 2 else [None if v is None else str(v) for v in values]


def _result(values: list[Any]) -> list[Any]:
    """Flags beside the gaps of failed trials become numbers."""
    if all(value is not None for value in values):
        return values
    return [float(value) if isinstance(value, np.bool_) else value for value in values]
