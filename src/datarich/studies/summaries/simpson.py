"""Figure 1.1: the first trial's patients, and the slopes over all trials."""

import numpy as np
import pandas as pd

from datarich.studies.engine.cell import Cell
from datarich.studies.summaries.rows import by_cell, require_axes, tidy

GROUPS = ("pooled", "type_0", "type_1")


def check(cells: list[Cell]) -> None:
    require_axes(cells)


def table(trials: pd.DataFrame) -> pd.DataFrame:
    cell = next(by_cell(trials, []))
    kinds = [f"type_{kind:.0f}" for kind in cell.values("kind")[0]]
    patients = {"group": kinds, "patient": np.arange(1, len(kinds) + 1)}
    return tidy(
        [cell.mean("slope", cell.values(f"slope_{group}"), group=group) for group in GROUPS]
        + [
            cell.rows(name, "descriptive", cell.values(name)[0], **patients)
            for name in ("insulin", "sugar")
        ]
    )
