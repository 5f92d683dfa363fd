"""Timing a few trials of some cells, in a process of its own: `python -m` this module.

It reads the cells from its standard input. After each timing, it adds a line to the file that it
is given, with the cell's number and its `Cost`. A fault is left for the real job to report.
"""

import contextlib
import json
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.isolation import isolated
from datarich.studies.engine.job import peak_memory_mb
from datarich.studies.engine.protocol import Cost

# The first trial pays for imports and compilation, so the later timings leave it out. The last is
# only for trials so quick that three say little, or that are lost in a command's start.
_TRIALS = (1, 3, 30)
_QUICK_SECONDS = 0.03
_QUICK_COMMAND_SECONDS = 0.5


def _bytes(arrays: Mapping[str, Any]) -> int:
    return sum(np.asarray(value).nbytes for value in arrays.values())


def timings(cell: Cell, base_memory_mb: float) -> Iterator[Cost]:
    """Each is better than the last. The first has the start in it, and so is a guess."""
    command = "command" in cell.entry
    start = time.process_time()
    truth = cell.draw_truth()
    startup = time.process_time() - start
    for count in _TRIALS:
        start = time.process_time()
        trials = estimate(cell, cell.draws(range(count), truth))
        sample, results, spent = zip(
            *((_bytes(t.sample), _bytes(t.results), t.seconds) for t in trials), strict=True
        )
        seconds = (time.process_time() - start) / count
        if command:  # It is started twice: for the first trial, and for the rest.
            seconds += float(np.mean(spent[1:] or spent))
        memory = 1e6 * (peak_memory_mb() - base_memory_mb)
        if count == 1:
            first = seconds
            yield Cost(seconds, max(sample), memory, max(results), startup, guessed=True)
            continue
        extra = 2 * spent[0] if command else max(first - seconds, 0)
        yield Cost(seconds, max(sample), memory, max(results), startup + extra)
        if seconds > (_QUICK_COMMAND_SECONDS if command else _QUICK_SECONDS):
            return


def main() -> None:
    """A cell whose method ends the worker keeps the timings that it had by then."""
    cells = [Cell(**fields) for fields in json.load(sys.stdin)]

    def time_cells(first: int) -> Iterator[None]:
        base_memory_mb = peak_memory_mb()
        with Path(sys.argv[1]).open("a", buffering=1) as file:
            for number, cell in enumerate(cells[first:], first):
                with contextlib.suppress(Exception):
                    for cost in timings(cell, base_memory_mb):
                        file.write(json.dumps([number, vars(cost)]) + "\n")
                yield None

    list(isolated(time_cells, len(cells)))


if __name__ == "__main__":
    main()
