"""Running a batch's trials, of which any may crash, end its process or hang."""

import itertools
import math
import sys
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import IO, Any

import numpy as np

from datarich.core.errors import DatarichError
from datarich.studies.engine.batches import Part, Results
from datarich.studies.engine.cell import Draw
from datarich.studies.engine.estimation import estimate, failure
from datarich.studies.engine.isolation import isolated
from datarich.studies.engine.protocol import Arrays
from datarich.studies.engine.samples import draws_of, read_samples

# A method that crashes in this many first trials is broken. One that crashes in half of all trials
# does so once in a thousand cells.
FIRST_TRIALS = 10

# A trial's results, its seconds, and the name of what stopped it, if anything but a refusal did.
_Outcome = tuple[Arrays, float, str]


def _crash(error: Exception | None) -> str:
    if error is None:
        return ""
    return "MemoryError" if isinstance(error, MemoryError) else type(error).__name__


def _plain(value: Any) -> Any:
    """Python's numbers are far quicker to pass on than NumPy's."""
    is_float = isinstance(value, np.ndarray | np.generic) and value.dtype == float
    return value.item() if is_float and not value.ndim else value


def _in_worker(
    parts: list[Part], draws: Iterator[tuple[str, Draw]], record: Callable[[], None]
) -> Iterator[_Outcome]:
    """A part's first trial pays for imports and the like, so it has no time unless it is alone."""
    for part in parts:
        own = (draw for _, draw in itertools.islice(draws, len(part.trials)))
        for number, trial in zip(part.trials, estimate(part.cell, own), strict=True):
            if trial.crash:
                trial.crash.add_note(part.cell.place(number))
                traceback.print_exception(trial.crash)
            record()
            results = {name: _plain(value) for name, value in trial.results.items()}
            timed = number > part.trials.start or len(part.trials) == 1
            yield results, trial.seconds if timed else math.nan, _crash(trial.crash)


def _after(parts: list[Part], done: int) -> Iterator[Part]:
    for part in parts:
        if done < len(part.trials):
            yield replace(part, trials=part.trials[done:])
        done = max(done - len(part.trials), 0)


def _outcomes(
    parts: list[Part], samples: IO[bytes] | None, record: Callable[[], None]
) -> Generator[_Outcome, None, None]:
    """The `samples` that a dead worker had read are lost, so the next one draws its own."""

    def work(done: int) -> Iterator[_Outcome]:
        left = list(_after(parts, done))
        draws = draws_of(left) if done or samples is None else read_samples(samples, left)
        return _in_worker(left, draws, record)

    trials = ((part.cell, number) for part in parts for number in part.trials)
    count = sum(len(part.trials) for part in parts)
    for outcome, (cell, number) in zip(isolated(work, count), trials, strict=True):
        if isinstance(outcome, Exception):
            print(f"{_crash(outcome)}: {outcome}\n{cell.place(number)}", file=sys.stderr)
            outcome = failure(outcome), math.nan, _crash(outcome)
        yield outcome


def _require_some_success(part: Part, record: Callable[[], None]) -> None:
    """The cell's first trials are run whatever the batch holds, so batching changes nothing."""
    cell = part.cell
    with closing(_outcomes([replace(part, trials=range(FIRST_TRIALS))], None, record)) as first:
        if all(crash for _, _, crash in first):
            raise DatarichError(
                f"{cell.estimator_name} crashed in each of the first {FIRST_TRIALS} trials, as "
                f"above {cell.place(0)}. If that is a failure to count, "
                + ("write refused.txt" if "command" in cell.entry else "raise dr.EstimationError")
            )


def run_batch(
    parts: list[Part],
    samples: IO[bytes] | None = None,
    record: Callable[[], None] = lambda: None,
    *,
    will_be_retried: bool = False,
) -> list[Results]:
    """Each part's results. A crash goes to the log, and counts as a failed trial.

    A lack of memory counts so only in a job's last attempt, since each other is followed by one
    with more. What a trial loaded is put on `record` before its results are given.
    """
    found: list[Results] = [([], []) for _ in parts]
    places = ((part, own) for part, own in zip(parts, found, strict=True) for _ in part.trials)
    with closing(_outcomes(parts, samples, record)) as outcomes:
        for outcome, (part, (results, seconds)) in zip(outcomes, places, strict=True):
            values, spent, crash = outcome
            if crash == "MemoryError" and will_be_retried:
                raise DatarichError(f"memory ran out {part.cell.place(part.trials[len(results)])}")
            if crash and not results:
                _require_some_success(part, record)
            results.append({name: v for name, v in values.items() if name != "note" or v})
            seconds.append(spent)
    return found
