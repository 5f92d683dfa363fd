"""Running a cell's trials in a batch, or rounds of them until a measure is precise enough."""

import itertools
import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError, suggestion
from datarich.studies import measures
from datarich.studies.engine.batches import Results
from datarich.studies.engine.cell import METHOD_COLUMNS, OF_THE_TRIAL, Cell, Draw
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.modules import import_function
from datarich.studies.engine.protocol import Arrays

# A method that crashes in this many first trials is broken. One that crashes in half of all trials
# does so once in a thousand cells.
FIRST_TRIALS = 10
FIRST_ROUND = 50  # trials, from which a Monte Carlo error is known to a tenth
_GROWTH = 1.25  # of the total in each round, which so ends at most a quarter above the need


def _require_some_success(cell: Cell, truth: Arrays, crash: Exception) -> None:
    """The later trials are run here whatever the batch holds, so batching changes nothing."""
    if all(trial.crash for trial in estimate(cell, cell.draws(range(1, FIRST_TRIALS), truth))):
        traceback.print_exception(crash)
        raise DatarichError(
            f"{cell.estimator_name} crashed in each of the first {FIRST_TRIALS} trials, as above "
            f"{cell.place(0)}. If that is a failure to count, "
            + ("write refused.txt" if "command" in cell.entry else "raise dr.EstimationError")
        )


def run_trials(cell: Cell, numbers: range, draws: Iterable[Draw]) -> Results:
    """A crash goes to the log, and counts as a failed trial.

    The first trial pays for imports and the like, so it has no time unless it is the only one.
    """
    results = []
    seconds = []
    for number, trial in zip(numbers, estimate(cell, draws), strict=True):
        if trial.crash:
            if number == 0:
                _require_some_success(cell, trial.truth, trial.crash)
            trial.crash.add_note(cell.place(number))
            traceback.print_exception(trial.crash)
        results.append(trial.results)
        seconds.append(trial.seconds)
    if len(seconds) > 1:
        seconds[0] = np.nan
    return results, seconds


def _rounds(cap: int) -> Iterator[range]:
    done = 0
    while done < cap:
        trials = range(done, min(cap, max(FIRST_ROUND, int(_GROWTH * done))))
        done = trials.stop
        yield trials


def _mc_se(cell: Cell, results: list[Arrays], goal: Mapping[str, Any]) -> float:
    """That of the measure, or of a study's result. It is 0 if no trial could give one."""
    answered = [result for result in results if result["converged"]]
    name = goal["measure"]
    if cell.entry:
        call = goal.get("call")
        measure = (
            measures.of_each_trial(import_function(call, name)) if call else measures.MEASURES[name]
        )
        extras = {n for result in results for n in result} - {*METHOD_COLUMNS, *OF_THE_TRIAL}
        measured = measure(measures.Answers.of(results, extras))
        return measured.cautious_se if measured else 0.0 if len(answered) > 1 else np.inf
    known = {n for result in answered for n, value in result.items() if not np.ndim(value)}
    if answered and name not in known:
        raise DatarichError(f"trials.measure: no result {name!r}; {suggestion(name, known)}")
    values = np.array([result.get(name, np.nan) for result in answered], float)
    measured = measures.mean(values, share=bool(np.isin(values, (0, 1)).all()))
    return measured.cautious_se if measured else np.inf


def run_part(
    cell: Cell, numbers: range, draws: Iterator[Draw], goal: Mapping[str, Any] | None
) -> Results:
    """With a `goal`, they stop after the first round that brings its `measure` to its `mc_se`."""
    if goal is None:
        return run_trials(cell, numbers, draws)
    results: list[Arrays] = []
    seconds: list[float] = []
    for trials in _rounds(len(numbers)):
        more = run_trials(cell, trials, itertools.islice(draws, len(trials)))
        results += more[0]
        seconds += more[1]
        if _mc_se(cell, results, goal) <= goal["mc_se"]:
            break
    return results, seconds
