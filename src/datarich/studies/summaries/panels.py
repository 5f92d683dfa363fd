"""What the summaries of Chapter 4 share. A cell's results have an entry for each column."""

from collections.abc import Iterator

import pandas as pd

from datarich.core.errors import EstimationError
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.protocol import require
from datarich.studies.summaries.rows import CellTrials, by_cell, require_axes

AXES = ["units", "measurements", "rank_propensity", "rank_outcome"]
ESTIMATORS = ("dr", "oi", "ipw")


def check_columns(cells: list[Cell], option: str = "", count: int = 1) -> None:
    require_axes(cells, *AXES)
    least = min(cell.data["measurements"] for cell in cells)
    require(
        type(count) is int and 1 <= count <= least,
        f"options.{option}",
        f"must be a whole number from 1 to the {least} measurements, not {count!r}",
    )


def panels(trials: pd.DataFrame) -> Iterator[tuple[str, CellTrials]]:
    """Each cell, with its description."""
    for cell in by_cell(trials, ["experiment", *AXES]):
        where = "N = {units}, ranks ({rank_propensity}, {rank_outcome})".format(**cell.labels)
        if len(cell.trials) < 2:
            raise EstimationError(f"{cell.failed} trials failed at {where}, leaving too few")
        yield where, cell
