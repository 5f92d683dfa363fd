"""How many trials a cell needs, for a measure's Monte Carlo error to reach a goal.

The error is judged after 50 trials, and then whenever they have grown by a quarter. The cell ends
at the first of these looks that meets the goal. Trials are run in rounds, which may pass several
looks, and those beyond the end are left out. So the count depends on the results alone.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError, suggestion
from datarich.studies import measures
from datarich.studies.answers import Answers
from datarich.studies.engine.batches import Part
from datarich.studies.engine.finished import Finished, Piece
from datarich.studies.engine.measuring import answers_of, numbers_of, own_measure, own_statistic

FIRST_LOOK = 50  # trials, from which a Monte Carlo error is known to a tenth
_GROWTH = 1.25  # from one look to the next, so that a cell ends at most a quarter above its need
_ROUND_GROWTH = 4  # at most. The error of a rare share falls as 1 / n, and sooner than foreseen.

Error = Callable[[int], float]  # after so many trials


def _looks(cap: int) -> Iterator[int]:
    done = 0
    while done < cap:
        done = min(cap, max(FIRST_LOOK, int(_GROWTH * done)))
        yield done


def _of_a_method(answers: Answers, goal: Mapping[str, Any]) -> Error:
    """It is 0 for a measure that the method's answers cannot give, such as an interval's."""
    name = goal["measure"]
    measure = own_measure(goal["call"], name) if goal.get("call") else measures.MEASURES[name]

    def error(count: int) -> float:
        first = answers.only(answers.numbers < count)
        measured = measure(first)
        if measured:
            return measured.cautious_se
        return 0.0 if measures.MEASURES["bias"](first) else math.inf

    return error


def _of_a_result(pieces: Iterable[Piece], goal: Mapping[str, Any]) -> Error:
    name = goal["measure"]
    results = numbers_of(pieces)
    converged = results.pop("converged").astype(bool)
    if converged.any() and name not in results and not goal.get("call"):
        raise DatarichError(f"trials.measure: no result {name!r}; {suggestion(name, results)}")

    def error(count: int) -> float:
        first = {n: values[:count][converged[:count]] for n, values in results.items()}
        if goal.get("call"):
            measured = own_statistic(goal["call"], name)(first)
        else:
            values = first.get(name, np.empty(0))
            measured = measures.mean(values, share=bool(np.isin(values, (0, 1)).all()))
        return measured.cautious_se if measured else math.inf

    return error


def wanted(part: Part, finished: Finished, goal: Mapping[str, Any] | None) -> tuple[int, bool]:
    """The trials that the cell should have after its next round, and whether it ends with them.

    `part` has the cell's cap. The round aims at n (error / goal)^2, from the last look at n trials.
    """
    cap = len(part.trials)
    have = finished.unbroken(part.identity, cap)
    if goal is None or cap <= FIRST_LOOK:
        return cap, True
    if have < FIRST_LOOK:
        return FIRST_LOOK, False
    pieces = finished.pieces(part.identity, have)
    error = (
        _of_a_method(answers_of(pieces), goal) if part.cell.entry else _of_a_result(pieces, goal)
    )
    aim = 0.0
    for look in _looks(cap):
        if look <= have:
            excess = error(look) / goal["mc_se"]
            if excess <= 1:
                return look, True
            aim = look * min(_ROUND_GROWTH, excess**2)
        elif look >= aim and look < cap:
            return look, False
    return cap, have == cap


def kept(part: Part, finished: Finished, goal: Mapping[str, Any] | None, *, partial: bool) -> int:
    """How many of the cell's first trials its table takes. A `partial` one takes what there is."""
    count, is_last = wanted(part, finished, goal)
    if partial:
        return count if is_last else len(part.trials)
    if finished.unbroken(part.identity, count) < count:
        raise DatarichError(
            f"a result is lacking {part.cell.place(finished.unbroken(part.identity, count))}: a "
            "batch is damaged, or the goal's measure is random. Start the run again"
        )
    return count
