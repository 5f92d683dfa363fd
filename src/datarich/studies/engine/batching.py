"""Dealing an experiment's trials out to batches.

A trial's result does not depend on its batch. So finished batches stay as they are, and only the
trials that they lack are dealt, to batches of about equal work.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from datarich.studies.engine.batches import Part
from datarich.studies.engine.protocol import Cost

MAX_SAMPLE_BYTES = 1e9  # of one batch, if samples are stored
_MAX_RESULT_BYTES = 2.5e7  # of one batch, which `estimate` and `collect` hold in memory
_TRIAL_BYTES = 500  # that Python needs beside a trial's results
_SHORTEST_JOB = 20.0  # seconds. Starting Python and its libraries twice takes about two.
_JOBS_A_CORE = 2  # so that cores end together, though costs are rough
_MOST_JOBS = 500  # of an experiment, as long as none takes more than the longest
_LONGEST_JOB = 3600.0
_PART_SECONDS = 0.01  # to set a cell up and store its results


def job_seconds(total: float, batch_minutes: float, cores: int) -> float:
    """The most work in one batch, of an experiment with `total` seconds left."""
    most = max(60 * batch_minutes, min(total / _MOST_JOBS, _LONGEST_JOB))
    return min(most, max(_SHORTEST_JOB, total / (_JOBS_A_CORE * cores)))


def cover(trials: int, finished: Mapping[range, str]) -> Iterator[tuple[range, str | None]]:
    """Ranges that hold a cell's first `trials` trials, each with the batch that has it, if any."""
    at = 0
    while at < trials:
        done = max((r for r in finished if at in r), key=lambda r: r.stop, default=None)
        if done is None:
            done = range(at, min([trials, *(r.start for r in finished if r.start > at)]))
        yield done, finished.get(done)
        at = done.stop


def part_seconds(part: Part, cost: Cost) -> float:
    """A command starts again for each part. Python's start is counted once a job."""
    startup = cost.startup_seconds if "command" in part.cell.entry else 0
    return _PART_SECONDS + startup + len(part.trials) * cost.seconds


def of_size(parts: Iterable[Part], size: int) -> Iterator[list[Part]]:
    """Batches of one cell each, which end at multiples of `size`."""
    for part in parts:
        at = part.trials.start
        while at < part.trials.stop:
            stop = min(part.trials.stop, (at // size + 1) * size)
            yield [replace(part, trials=range(at, stop))]
            at = stop


def of_equal_work(
    parts: list[Part], costs: Mapping[str, Cost], seconds: float, *, stored: bool
) -> Iterator[list[Part]]:
    """Batches of at most about `seconds`, whose results a job can hold.

    `costs` are by identity. If samples are `stored`, their size is a limit too.
    """

    def load(part: Part) -> float:
        cost = costs[part.identity]
        disk = len(part.trials) * cost.sample_bytes / MAX_SAMPLE_BYTES if stored else 0
        held = len(part.trials) * (cost.result_bytes + _TRIAL_BYTES) / _MAX_RESULT_BYTES
        return max(part_seconds(part, cost) / seconds, disk, held)

    total = sum(map(load, parts))
    room = share = total / math.ceil(total)
    batch: list[Part] = []
    for part in parts:
        each = load(part) / len(part.trials)
        rest = part.trials
        while rest:
            count = min(round(room / each), len(rest))
            if count <= 0 and batch:
                yield batch
                batch = []
                room = share + min(max(room, 0), 1 - share)
                continue
            count = max(count, 1)
            batch.append(replace(part, trials=rest[:count]))
            room -= count * each
            rest = rest[count:]
    yield batch
