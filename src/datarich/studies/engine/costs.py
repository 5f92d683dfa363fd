"""What a trial of each cell costs: as its study says, or as a timed pilot shows."""

import contextlib
import math
import multiprocessing
import os
import signal
import time
from collections.abc import Mapping
from dataclasses import astuple, replace
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.job import cpu_seconds, peak_memory_mb
from datarich.studies.engine.protocol import Cost

PILOT_SECONDS = 60  # for all of an experiment's pilots, which run on the submitting machine
_UNFINISHED = Cost(seconds=600)  # a trial that its pilot did not finish in that time
# The first trial pays for imports, so a quick one is followed by these many for the timing.
_QUICK_SECONDS = 1.0
_TIMED_TRIALS = 4


def _bytes(arrays: Mapping[str, Any]) -> int:
    return sum(np.asarray(value).nbytes for value in arrays.values())


def _time_trials(cell: Cell, sender: Connection) -> None:
    """A fault is left for the real job to report."""
    os.setsid()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    before = peak_memory_mb()
    with contextlib.suppress(Exception), threadpool_limits(1):
        truth = cell.draw_truth()
        for trials in (range(1), range(1, 1 + _TIMED_TRIALS)):
            start = cpu_seconds()
            done = estimate(cell, cell.draws(trials, truth))
            sample, results = max((_bytes(t.sample), _bytes(t.results)) for t in done)
            seconds = (cpu_seconds() - start) / len(trials)
            if seconds > _QUICK_SECONDS:
                break
        sender.send(Cost(seconds, sample, 1e6 * (peak_memory_mb() - before), results))


def _pilot(cell: Cell, deadline: float) -> Cost:
    """In a process of its own, which shows the memory and can be stopped."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_time_trials, args=(cell, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(deadline - time.monotonic()) else _UNFINISHED
    except EOFError:
        return Cost()
    finally:
        assert process.pid is not None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def _log_size(cell: Cell) -> float:
    """Of the product of the data settings that are whole numbers, which are sizes."""
    return sum(math.log(v) for v in cell.data.values() if type(v) is int and v > 0)


def _kind(cell: Cell) -> tuple[Any, ...]:
    words = [value for value in (cell.data | cell.method).values() if isinstance(value, str | bool)]
    return cell.entry.get("name"), *words


def costs(cells: list[Cell]) -> list[Cost]:
    """The smallest and the largest cell of each kind are timed, and a power law joins them.

    Cells are of one kind if they differ only in numbers. Kinds for which no time is left count as
    the dearest that was timed.
    """
    found: dict[int, Cost] = {}
    kinds: dict[Any, list[int]] = {}
    for number, cell in enumerate(cells):
        if hasattr(cell.module, "cost") and not cell.plugged_in:
            found[number] = cell.module.cost(*cell.settings)
        else:
            kinds.setdefault(_kind(cell), []).append(number)
    deadline = time.monotonic() + PILOT_SECONDS
    timed: list[Cost] = []
    for numbers in kinds.values():
        sizes = {_log_size(cells[number]): cells[number] for number in numbers}
        ends = sorted({min(sizes), max(sizes)})
        for end in ends:
            late = timed and time.monotonic() > deadline
            timed.append(max(timed, key=astuple) if late else _pilot(sizes[end], deadline))
        logs = np.log(np.clip([astuple(cost) for cost in timed[-len(ends) :]], 1e-9, None))
        for number in numbers:
            parts = [math.exp(np.interp(_log_size(cells[number]), ends, part)) for part in logs.T]
            found[number] = Cost(*parts)
    # Only a study's own `estimate` reads stored samples.
    return [
        replace(found[number], sample_bytes=0) if cell.entry else found[number]
        for number, cell in enumerate(cells)
    ]
