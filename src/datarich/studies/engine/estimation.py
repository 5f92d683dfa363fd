"""Running a cell's method on its draws."""

import importlib
import inspect
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from datarich.core.errors import DatarichError, EstimationError
from datarich.studies.engine import external
from datarich.studies.engine.answers import read_answer, visible
from datarich.studies.engine.cell import RESERVED, Cell, Draw
from datarich.studies.engine.job import cpu_seconds
from datarich.studies.engine.protocol import Arrays

# These are the machine's faults and not the method's, so another attempt may succeed.
_OF_THE_MACHINE = (MemoryError, OSError, ImportError)


@dataclass(frozen=True)
class Trial:
    """The results always have `converged`, and a `note` with the reason for a failure.

    `crash` is the exception that ended the estimator, unless that was an `EstimationError`.
    `seconds` are the estimator's CPU time, or the trial's share of its command's.
    """

    truth: Arrays
    sample: Arrays
    results: Arrays
    crash: Exception | None = None
    seconds: float = 0.0


def estimator_name(cell: Cell) -> str:
    return cell.plugged_in or f"{cell.study}.{'answer' if cell.entry else 'estimate'}"


def _estimator(cell: Cell) -> Callable[[Draw], Any]:
    if not cell.plugged_in:
        own = cell.module.answer if cell.entry else cell.module.estimate
        settings = cell.settings
        return lambda draw: own(draw.sample, *settings, draw.truth, cell.method_rng(draw.number))
    module, _, name = cell.entry["call"].rpartition(".")
    function = getattr(importlib.import_module(module), name)
    if "rng" not in inspect.signature(function).parameters:
        return lambda draw: function(visible(cell, draw), **cell.method)
    return lambda draw: function(
        visible(cell, draw), rng=cell.method_rng(draw.number), **cell.method
    )


def _in_process(cell: Cell, draws: Iterable[Draw]) -> Iterator[tuple[Draw, Any, float]]:
    estimator = _estimator(cell)
    for draw in draws:
        start = cpu_seconds()
        try:
            outcome = estimator(draw)
        except _OF_THE_MACHINE as error:
            error.add_note(cell.place(draw.number))
            raise
        except Exception as error:
            outcome = error
        yield draw, outcome, cpu_seconds() - start


def _by_command(cell: Cell, draws: Iterable[Draw]) -> Iterator[tuple[Draw, Any, float]]:
    for group in external.groups(draws):
        start = cpu_seconds() - time.process_time()
        outcomes = list(external.outcomes(cell, group))
        share = (cpu_seconds() - time.process_time() - start) / len(group)
        yield from ((draw, outcome, share) for draw, outcome in zip(group, outcomes, strict=True))


def _study_results(cell: Cell, returned: Any) -> Arrays:
    results = cell.arrays("estimate", returned)
    for name, value in results.items():
        if name in (*RESERVED, *cell.data, *cell.method):
            raise DatarichError(f"{cell.study}.estimate: the result name {name!r} is taken")
        if value.ndim > 1 or value.dtype.kind not in "biuf":
            raise DatarichError(f"{cell.study}.estimate: {name!r} is not a number or a vector")
    return results


def _results(cell: Cell, draw: Draw, outcome: Any) -> Arrays:
    if isinstance(outcome, EstimationError):
        return {"converged": False, "note": str(outcome)}
    if isinstance(outcome, Exception):
        return {"converged": False, "note": f"{type(outcome).__name__}: {outcome}"}
    if cell.entry:
        target = cell.module.target(draw.sample, cell.settings[0], draw.truth)
        try:
            results = read_answer(estimator_name(cell), outcome, target)
        except EstimationError as refusal:
            return _results(cell, draw, refusal)
    else:
        results = _study_results(cell, outcome)
    converged = bool(results.get("converged", True))
    return results | {"converged": converged, "note": "" if converged else "did not converge"}


def estimate(cell: Cell, draws: Iterable[Draw]) -> Iterator[Trial]:
    route = _by_command if "command" in cell.entry else _in_process
    for draw, outcome, seconds in route(cell, draws):
        crashed = isinstance(outcome, Exception) and not isinstance(outcome, EstimationError)
        results = _results(cell, draw, outcome)
        yield Trial(draw.truth, draw.sample, results, outcome if crashed else None, seconds)
