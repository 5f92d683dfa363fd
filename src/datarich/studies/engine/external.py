"""A method in another language, which is given a folder of trials.

The folder has `settings.csv` and a subfolder for each trial, with a CSV file for each array of the
sample and `seed.csv`. The command leaves `result.csv` in each, or its reason in `refused.txt`.
"""

import csv
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from datarich.core.errors import DatarichError, EstimationError
from datarich.studies.engine.answers import visible
from datarich.studies.engine.cell import Cell, Draw
from datarich.studies.engine.protocol import Arrays

# Of the arrays behind one process's trials, which are held in memory and written to disk.
MAX_BYTES = 1e8
_MESSAGE_LINES = 3  # R's error is not its last line.


class CommandError(Exception):
    """The command ended with no result for a trial."""


def groups(draws: Iterable[Draw]) -> Iterator[list[Draw]]:
    """As many as one process is given."""
    group: list[Draw] = []
    held: dict[int, int] = {}
    for draw in draws:
        group.append(draw)
        held |= {id(a): a.nbytes for a in (*draw.sample.values(), *draw.truth.values())}
        if sum(held.values()) > MAX_BYTES:
            yield group
            group = []
            held = {}
    if group:
        yield group


def _write_array(path: Path, array: np.ndarray) -> None:
    """With no header, a line for each index of the first axis, and every digit."""
    rows = array.astype(int if array.dtype == bool else array.dtype)
    lines = (",".join(map(repr, row)) for row in rows.reshape(*array.shape[:1] or [1], -1).tolist())
    path.write_text("\n".join(lines).replace("nan", "NaN") + "\n")


def _write_trial(folder: Path, cell: Cell, draw: Draw) -> None:
    folder.mkdir()
    seed = np.array(cell.method_rng(draw.number).integers(2**31))  # which R can take
    for name, array in ({"seed": seed} | visible(cell, draw)).items():
        _write_array(folder / f"{name}.csv", array)


def _read_trial(folder: Path) -> Arrays | Exception | None:
    if (folder / "refused.txt").exists():
        return EstimationError((folder / "refused.txt").read_text("utf-8", "replace").strip())
    if not (folder / "result.csv").exists():
        return None
    with (folder / "result.csv").open(encoding="utf-8", errors="replace", newline="") as file:
        head, *rows = [*csv.reader(file)] or [[]]
    try:
        values = np.array([["nan" if v in ("", "NA") else v for v in row] for row in rows], float)
        columns = zip(head, values.reshape(len(rows), len(head)).T, strict=True)
    except ValueError as error:
        raise DatarichError(f"result.csv must be a header above numbers: {error}") from None
    return {name: column for name, column in columns if name}  # R writes row names under "".


def outcomes(cell: Cell, draws: list[Draw]) -> Iterator[Arrays | Exception]:
    """Each trial's result or failure, from one process if that ends well.

    A process that stops early loses no other trial: the first one left is run alone, and then the
    rest. So results do not depend on which trials share a process.
    """
    with tempfile.TemporaryDirectory(prefix="datarich-") as scratch:
        waiting = Path(scratch)
        left = [str(draw.number) for draw in draws]
        for name, draw in zip(left, draws, strict=True):
            _write_trial(waiting / name, cell, draw)
        alone = False
        while left:
            given = left[:1] if alone else left[:]
            message = _run(cell, waiting, given)
            alone = False
            for name in given:
                outcome = _read_trial(waiting / name)
                if alone := outcome is None and len(given) > 1:
                    break
                left.remove(name)
                yield CommandError(message) if outcome is None else outcome


def _run(cell: Cell, waiting: Path, names: list[str]) -> str:
    """Run the command on these trials, and return what it would say of a failure."""
    folder = Path(tempfile.mkdtemp(dir=waiting))
    with (folder / "settings.csv").open("w", encoding="utf-8", newline="") as file:
        settings = {"method": cell.entry["name"]} | cell.method
        csv.writer(file).writerows([settings.keys(), settings.values()])
    for name in names:
        (waiting / name).rename(folder / name)
    done = subprocess.run(
        [*shlex.split(cell.entry["command"]), str(folder)],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if done.returncode < 0:
        raise OSError(f"{cell.entry['command']} was ended by signal {-done.returncode}")
    for name in names:
        (folder / name).rename(waiting / name)
    sys.stderr.write(done.stderr)
    if not done.returncode:
        return "it wrote no result.csv"
    said = " ".join(done.stderr.replace(str(folder), "FOLDER").splitlines()[-_MESSAGE_LINES:])
    return f"exit status {done.returncode}: {said}"
