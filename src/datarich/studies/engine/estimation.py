"""Running a cell's method on its draws."""

import importlib
import inspect
import itertools
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError, EstimationError
from datarich.studies.engine import external
from datarich.studies.engine.answers import read_answer, visible
from datarich.studies.engine.cell import RESERVED, WARNING_COLUMNS, Cell, Draw
from datarich.studies.engine.isolation import method_running
from datarich.studies.engine.job import cpu_seconds
from datarich.studies.engine.protocol import Arrays
from datarich.studies.engine.randomness import watched

_LONGEST_NOTE = 500  # characters. The job's log has the rest.


@dataclass(frozen=True)
class Trial:
    """The results always have `converged`, and a `note` with the reason for a failure.

    If the estimator warned, they also have `warning_count` and `first_warning`.
    `crash` is the exception that ended the estimator, unless that was an `EstimationError`.
    `seconds` are the estimator's CPU time. Those of the first trial of a run hold its start.
    """

    truth: Arrays
    sample: Arrays
    results: Arrays
    crash: Exception | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class _Attempt:
    """`outcome` is what the method returned or raised."""

    draw: Draw
    outcome: Any
    seconds: float
    warned: list[str] = field(default_factory=list)


def _is_of_the_machine(error: Exception) -> bool:
    """And not the method's fault, so that another attempt may succeed."""
    own_timeout = isinstance(error, TimeoutError) and error.errno is None
    return isinstance(error, OSError | ImportError) and not own_timeout


def _function(cell: Cell) -> Callable[..., Any]:
    module, _, name = cell.entry["call"].rpartition(".")
    return getattr(importlib.import_module(module), name)


def _takes(cell: Cell, parameter: str) -> bool:
    return "call" in cell.entry and parameter in inspect.signature(_function(cell)).parameters


def _estimator(cell: Cell) -> Callable[[Draw, np.random.Generator], Any]:
    if not cell.plugged_in:
        own = cell.module.answer if cell.entry else cell.module.estimate
        settings = cell.settings
        return lambda draw, rng: own(draw.sample, *settings, draw.truth, rng)
    function = _function(cell)
    options = dict(cell.method)
    if "level" in cell.entry and _takes(cell, "level"):
        options["level"] = cell.entry["level"]
    if not _takes(cell, "rng"):
        return lambda draw, _: function(visible(cell, draw), **options)
    return lambda draw, rng: function(visible(cell, draw), rng=rng, **options)


def _in_process(cell: Cell, draws: Iterable[Draw]) -> Iterator[_Attempt]:
    estimator = _estimator(cell)
    takes_rng = not cell.plugged_in or _takes(cell, "rng")
    for draw in draws:
        start = cpu_seconds()
        with warnings.catch_warnings(record=True) as caught, method_running(cell.time_limit):
            try:
                outcome = watched(cell, draw.number, partial(estimator, draw), takes_rng=takes_rng)
            except Exception as error:
                if _is_of_the_machine(error):
                    error.add_note(cell.place(draw.number))
                    raise
                outcome = error
            except SystemExit as request:
                outcome = RuntimeError(f"it called sys.exit({request.code!r})")
        warned = [f"{warning.category.__name__}: {warning.message}" for warning in caught]
        yield _Attempt(draw, outcome, cpu_seconds() - start, warned)


def _by_command(cell: Cell, draws: Iterable[Draw]) -> Iterator[_Attempt]:
    """The first trial runs alone, which shows what the command takes to start and do one.

    A later process's time beyond that is what its other trials took.
    """
    draws = iter(draws)
    first = list(itertools.islice(draws, 1))
    one = None
    for group in itertools.chain([first] if first else [], external.groups(draws)):
        start = cpu_seconds() - time.process_time()
        outcomes = list(external.outcomes(cell, group))
        spent = cpu_seconds() - time.process_time() - start
        if one is None:
            one = each = spent
        elif len(group) > 1:
            each = max(spent - one, 0) / (len(group) - 1)
        for draw, (outcome, warned) in zip(group, outcomes, strict=True):
            yield _Attempt(draw, outcome, each, warned)


def _study_results(cell: Cell, returned: Any) -> Arrays:
    results = cell.arrays("estimate", returned)
    for name, value in results.items():
        if name in (*RESERVED, *cell.data, *cell.method):
            raise DatarichError(f"{cell.study}.estimate: the result name {name!r} is taken")
        if value.ndim > 1 or value.dtype.kind not in "biuf":
            raise DatarichError(f"{cell.study}.estimate: {name!r} is not a number or a vector")
    return results


def failure(error: Exception) -> Arrays:
    note = str(error) if isinstance(error, EstimationError) else f"{type(error).__name__}: {error}"
    return {"converged": False, "note": note[:_LONGEST_NOTE]}


def _results(cell: Cell, draw: Draw, outcome: Any, told: bool) -> Arrays:
    if isinstance(outcome, Exception):
        return failure(outcome)
    if cell.entry:
        target = cell.module.target(draw.sample, cell.settings[0], draw.truth)
        try:
            results = read_answer(cell, outcome, target, told=told)
        except EstimationError as refusal:
            return failure(refusal)
    else:
        results = _study_results(cell, outcome)
    converged = bool(results.get("converged", True))
    return results | {"converged": converged, "note": "" if converged else "did not converge"}


def estimate(cell: Cell, draws: Iterable[Draw]) -> Iterator[Trial]:
    command = "command" in cell.entry
    told = command or _takes(cell, "level")
    for attempt in (_by_command if command else _in_process)(cell, draws):
        outcome = attempt.outcome
        draw = attempt.draw
        crashed = isinstance(outcome, Exception) and not isinstance(outcome, EstimationError)
        results = _results(cell, draw, outcome, told)
        if attempt.warned:
            said = len(attempt.warned), attempt.warned[0][:_LONGEST_NOTE]
            results |= dict(zip(WARNING_COLUMNS, said, strict=True))
        yield Trial(draw.truth, draw.sample, results, outcome if crashed else None, attempt.seconds)
