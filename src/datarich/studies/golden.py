"""Golden trials: one stored trial of each kind of cell, which shows cheaply that no number moved.

`python -m datarich.studies.golden [EXPERIMENT ...]` stores them again.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from datarich.core.locations import PIPELINE
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.grids import expand
from datarich.studies.engine.schema import check_config
from datarich.studies.engine.shipped import shipped_config

FOLDER = PIPELINE / "results" / "golden"
# Relative. Another processor or BLAS moves a result by up to a tenth of this.
TOLERANCE = 1e-4
_NEGLIGIBLE = 1e-7  # such as a solver's gap, which is only rounding


def _seconds(cell: Cell) -> float:
    return cell.module.cost(*cell.settings).seconds


def golden_cells() -> Iterator[Cell]:
    """The cheapest cell of each kind in every experiment.

    Cells are of one kind if they are of one case and differ only in whole numbers, which are sizes.
    """
    config = check_config(shipped_config())
    for name, entry in config["experiments"].items():
        for case in entry.get("cases", [{}]):
            kinds: dict[Any, Cell] = {}
            for cell in sorted(expand(name, entry | {"cases": [case]}, name, 0, 0), key=_seconds):
                settings = (cell.data | cell.method).values()
                kinds.setdefault(tuple(v for v in settings if type(v) is not int), cell)
            yield from kinds.values()


def results(cell: Cell) -> dict[str, float]:
    """Those of the cell's first trial. A vector counts by its norms."""
    with threadpool_limits(1):
        trial = next(estimate(cell, cell.draws([0])))
    if trial.crash:
        raise trial.crash
    numbers = {}
    for name, value in trial.results.items():
        if np.ndim(value):
            numbers[f"{name} norm"] = float(np.linalg.norm(value))
            numbers[f"{name} norm of first half"] = float(np.linalg.norm(value[: len(value) // 2]))
        elif name != "note":
            numbers[name] = float(value)
    return numbers


def stored(experiment: str) -> dict[str, dict[str, float]]:
    """The results of each of the experiment's golden cells, by its label."""
    return json.loads((FOLDER / f"{experiment}.json").read_bytes())


def differences(cell: Cell) -> dict[str, tuple[float | None, float | None]]:
    """Each result that has moved beyond the tolerance, as it was stored and as it is now."""
    before = stored(cell.experiment)[cell.label]
    now = results(cell)
    return {
        name: (before.get(name), now.get(name))
        for name in before | now
        if name not in before.keys() & now.keys()
        or not np.isclose(now[name], before[name], TOLERANCE, _NEGLIGIBLE, equal_nan=True)
    }


def refresh(experiments: list[str]) -> None:
    """Store those of the named experiments, or of all."""
    found: dict[str, dict[str, Any]] = {}
    for cell in golden_cells():
        if cell.experiment in experiments or not experiments:
            found.setdefault(cell.experiment, {})[cell.label] = results(cell)
    FOLDER.mkdir(exist_ok=True)
    for experiment, cells in found.items():
        (FOLDER / f"{experiment}.json").write_text(json.dumps(cells, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    refresh(sys.argv[1:])
