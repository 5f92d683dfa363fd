"""A batch, which is some trials of one cell or of several, and the file of its results.

That is an .npz file. Its entry `contents` lists the batch's parts, for later runs to use.
"""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.plan import Step
from datarich.studies.engine.protocol import Arrays

Results = tuple[list[Arrays], list[float]]  # each trial's results, and its seconds or NaN


@dataclass(frozen=True)
class Part:
    """`identity` is a hash of all that the cell's results depend on."""

    identity: str
    cell: Cell
    trials: range

    def stored(self) -> dict[str, Any]:
        trials = [self.trials.start, self.trials.stop]
        return {"identity": self.identity, "cell": vars(self.cell), "trials": trials}


def parts_of(step: Step) -> list[Part]:
    """With their study imported."""
    parts = [
        Part(part["identity"], Cell(**part["cell"]), range(*part["trials"]))
        for part in step.settings["parts"]
    ]
    parts[0].cell.module  # noqa: B018 (imports it)
    return parts


def _columns(results: list[Arrays], seconds: list[float]) -> Arrays:
    """Each result is stacked over the trials that have it, beside a mask of those."""
    columns = {"seconds": np.array(seconds)}
    for name in dict.fromkeys(name for result in results for name in result):
        values = [result[name] for result in results if name in result]
        if len({np.shape(value) for value in values}) > 1:
            raise DatarichError(f"the result {name!r} must have the same length in every trial")
        columns[f"values/{name}"] = np.stack(values)
        columns[f"present/{name}"] = np.array([name in result for result in results])
    return columns


def write_results(path: Path, step: Step, results: list[Results]) -> None:
    parts = [[part["identity"], *part["trials"]] for part in step.settings["parts"]]
    needs = {name: getattr(step, name) for name in ("seconds", "memory_bytes", "disk_bytes")}
    arrays: Arrays = {"contents": json.dumps({"parts": parts, "needs": needs})}
    for number, part in enumerate(results):
        arrays |= {f"{number}/{name}": values for name, values in _columns(*part).items()}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_contents(path: Path) -> dict[str, Any]:
    """`parts`, as a cell's identity and its trials' start and stop, and the job's `needs`.

    A damaged file has no parts, so its trials are run again.
    """
    try:
        with np.load(path) as archive:
            return json.loads(archive["contents"].item())
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return {"parts": []}


def read_results(path: Path) -> Iterator[tuple[str, int, Results]]:
    """Each part's identity, its first trial and its results."""
    with np.load(path) as archive:
        arrays = dict(archive)
    parts = json.loads(arrays.pop("contents").item())["parts"]
    columns: list[Arrays] = [{} for _ in parts]
    for entry, values in arrays.items():
        number, _, name = entry.partition("/")
        columns[int(number)][name] = values
    for (identity, start, _), part in zip(parts, columns, strict=True):
        results: list[Arrays] = [{} for _ in part["seconds"]]
        for name in (key.removeprefix("values/") for key in part if key.startswith("values/")):
            rows = np.flatnonzero(part[f"present/{name}"])
            for row, value in zip(rows, part[f"values/{name}"], strict=True):
                results[row][name] = value
        yield identity, start, (results, list(part["seconds"]))
