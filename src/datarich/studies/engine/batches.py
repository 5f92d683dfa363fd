"""A batch, which is some trials of one cell or of several, and the file of its results.

That is an .npz file. Its entry `contents` lists the batch's parts, for later runs to use.
"""

import json
import zipfile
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

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Part":
        return cls(stored["identity"], Cell(**stored["cell"]), range(*stored["trials"]))


def parts_of(step: Step) -> list[Part]:
    """With their study imported, if it is ours. A user's is left to a worker."""
    parts = list(map(Part.restored, step.settings["parts"]))
    if parts[0].cell.study.startswith("datarich."):
        parts[0].cell.module  # noqa: B018 (imports it)
    return parts


def _columns(results: list[Arrays], seconds: list[float]) -> Arrays:
    """Each result is stacked over the trials that have it, beside a mask of those."""
    columns = {"seconds": np.array(seconds)}
    for name in dict.fromkeys(name for result in results for name in result):
        try:
            columns[f"values/{name}"] = np.array([each[name] for each in results if name in each])
        except ValueError:
            problem = f"the result {name!r} must have the same length in every trial"
            raise DatarichError(problem) from None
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
