"""What a trial of each cell costs: as its study says, or as a timed pilot shows."""

import contextlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from datarich.studies.engine.cell import Cell
from datarich.studies.engine.processes import started
from datarich.studies.engine.protocol import Cost

PILOT_SECONDS = 60  # for all of an experiment's pilots, which run on the submitting machine
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def _pilot(cells: list[Cell], seconds: float) -> list[Cost]:
    """In a new process, as a job has, which can be stopped. Cells that it misses get a guess."""
    environment = os.environ | dict.fromkeys(_THREADS, "1")
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    unfinished = Cost(seconds=seconds, guessed=True)
    with tempfile.NamedTemporaryFile("r") as file:
        command = [sys.executable, "-m", f"{__package__}.pilot", file.name]
        with (
            contextlib.suppress(subprocess.TimeoutExpired),
            started(command, stdin=subprocess.PIPE, env=environment, **quiet) as process,
        ):
            process.communicate(json.dumps([vars(cell) for cell in cells]).encode(), seconds)
            unfinished = Cost(guessed=True)  # Its trials fail, and will do so quickly.
        timed = {number: Cost(**fields) for number, fields in map(json.loads, file)}
    guess = replace(max(timed.values(), key=astuple, default=unfinished), guessed=True)
    return [timed.get(number, guess) for number in range(len(cells))]


def _log_size(cell: Cell) -> float:
    """Of the product of the data settings that are whole numbers, which are sizes."""
    return sum(math.log(v) for v in cell.data.values() if type(v) is int and v > 0)


def _kind(cell: Cell) -> tuple[Any, ...]:
    words = [value for value in (cell.data | cell.method).values() if isinstance(value, str | bool)]
    return cell.entry.get("name"), *words


def _between(cell: Cell, ends: dict[float, Cost]) -> Cost:
    """By a power law in its size. The start, which only the first of them paid, is the dearest."""
    logs = np.log(np.clip([astuple(cost)[:4] for cost in ends.values()], 1e-9, None))
    seconds, sample, memory, results = (
        math.exp(np.interp(_log_size(cell), list(ends), part)) for part in logs.T
    )
    startup = max(cost.startup_seconds for cost in ends.values())
    return Cost(seconds, sample, memory, results, startup, any(c.guessed for c in ends.values()))


def _piloted(cells: list[Cell], seconds: float) -> list[Cost]:
    """The smallest and the largest of each kind are timed. Kinds differ in more than numbers."""
    sizes: dict[Any, dict[float, Cell]] = defaultdict(dict)
    for cell in cells:
        sizes[_kind(cell)][_log_size(cell)] = cell
    chosen = {(k, end): s[end] for k, s in sizes.items() for end in sorted({min(s), max(s)})}
    ends: dict[Any, dict[float, Cost]] = defaultdict(dict)
    for (kind, end), cost in zip(chosen, _pilot(list(chosen.values()), seconds), strict=True):
        ends[kind][end] = cost
    return [_between(cell, ends[_kind(cell)]) for cell in cells]


def costs(cells: list[Cell]) -> list[Cost]:
    """Each function or command has a pilot of its own, with its share of the time that is left."""
    found: dict[int, Cost] = {}
    untimed: dict[str, list[int]] = defaultdict(list)
    for number, cell in enumerate(cells):
        if hasattr(cell.module, "cost") and not cell.plugged_in:
            found[number] = cell.module.cost(*cell.settings)
        else:
            untimed[cell.plugged_in].append(number)
    if untimed:
        print(f"Timing a few trials of {cells[0].experiment}, to size its jobs.", file=sys.stderr)
    deadline = time.monotonic() + PILOT_SECONDS
    for done, numbers in enumerate(untimed.values()):
        seconds = (deadline - time.monotonic()) / (len(untimed) - done)
        found |= zip(numbers, _piloted([cells[n] for n in numbers], seconds), strict=True)
    return [found[number] for number in range(len(cells))]
