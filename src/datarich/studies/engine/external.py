"""A method in another language, which is given a folder of trials.

The folder has `settings.csv` and a subfolder for each trial, with a CSV file for each array of the
sample and `seed.csv`. The command leaves `result.csv` in each, or its reason in `refused.txt`,
and any warnings in `warnings.txt`.
"""

import csv
import os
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
from datarich.studies.engine.processes import cause_of_end, started, too_slow
from datarich.studies.engine.protocol import Arrays

# Of the arrays behind one process's trials, which are held in memory and written to disk.
MAX_BYTES = 1e8
TIME_LIMIT = 600  # seconds in which a command must finish another trial, by default
_MESSAGE_LINES = 3  # R's error is not its last line.
_LOGGED_BYTES = 20_000  # from the end of what a command says
_WORDS = {"": "nan", "NA": "nan", "TRUE": "1", "FALSE": "0", "True": "1", "False": "0"}
_OUTCOMES = ("result.csv", "refused.txt")

Outcome = tuple[Arrays | Exception, list[str]]  # with the trial's warnings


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
        table = np.array([[_WORDS.get(v, v) for v in row] for row in rows], str)
        columns = zip(head, table.reshape(len(rows), len(head)).T, strict=True)
        # R writes row names, which may be words, under an empty heading.
        return {name: column.astype(float) for name, column in columns if name}
    except ValueError as error:
        raise DatarichError(f"result.csv must be a header above numbers: {error}") from None


def _read_warnings(folder: Path) -> list[str]:
    path = folder / "warnings.txt"
    lines = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
    return [line for line in lines if line.strip()]


def outcomes(cell: Cell, draws: list[Draw]) -> Iterator[Outcome]:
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
            failure = _run(cell, waiting, given)
            alone = False
            for name in given:
                outcome = _read_trial(waiting / name)
                alone = outcome is None and len(given) > 1
                if alone:
                    break
                left.remove(name)
                outcome = failure if outcome is None else outcome
                yield outcome, _read_warnings(waiting / name)


def _write_settings(path: Path, cell: Cell) -> None:
    """Flags are TRUE and FALSE, which R, pandas and Julia all read as flags."""
    level = {name: value for name, value in cell.entry.items() if name == "level"}
    settings = {"method": cell.entry["name"]} | cell.method | level
    values = [str(v).upper() if isinstance(v, bool) else v for v in settings.values()]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([settings.keys(), values])


def _wait(process: subprocess.Popen[bytes], folder: Path, limit: float) -> int | None:
    """Its exit status, or None once it has finished no trial for `limit` seconds."""
    finished = 0
    while True:
        try:
            return process.wait(limit)
        except subprocess.TimeoutExpired:
            before = finished
            finished = sum(len(list(folder.glob(f"*/{name}"))) for name in _OUTCOMES)
            if finished == before:
                return None


def _discard_last_results(folder: Path) -> None:
    """A process that was cut short may have been in the middle of a number."""
    written = {path: path.stat().st_mtime_ns for path in folder.glob("*/result.csv")}
    last = max(written.values(), default=0)
    for path in written:
        if written[path] == last:
            path.unlink()


def _run(cell: Cell, waiting: Path, names: list[str]) -> Exception:
    """Run the command on these trials, and return the failure of any that it leaves unanswered."""
    folder = Path(tempfile.mkdtemp(dir=waiting))
    _write_settings(folder / "settings.csv", cell)
    for name in names:
        (waiting / name).rename(folder / name)
    command = [*shlex.split(cell.entry["command"]), str(folder)]
    limit = cell.entry.get("time_limit", TIME_LIMIT)
    # A pipe would stay open for as long as any child that the command leaves running.
    with tempfile.TemporaryFile() as errors:
        with started(command, stdin=subprocess.DEVNULL, stderr=errors) as process:
            status = _wait(process, folder, limit)
        errors.seek(max(errors.seek(0, os.SEEK_END) - _LOGGED_BYTES, 0))
        said = errors.read().decode(errors="replace")
    if status is None or not 0 <= status <= 128:  # A shell reports a signal as 128 more.
        _discard_last_results(folder)
    for name in names:
        (folder / name).rename(waiting / name)
    sys.stderr.write(said)
    if status is None:
        return too_slow(limit)
    if status < 0:
        return cause_of_end(status)
    if not status:
        return CommandError("it wrote no result.csv")
    last = " ".join(said.replace(str(folder), "FOLDER").splitlines()[-_MESSAGE_LINES:])
    return CommandError(f"exit status {status}: {last}")
