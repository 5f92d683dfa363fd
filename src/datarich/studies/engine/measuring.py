"""From a cell's stored trials to what measures take, and a user's own measures by their config."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from datarich.studies import measures
from datarich.studies.answers import Answers, Block
from datarich.studies.engine.cell import OF_THE_TRIAL, WARNING_COLUMNS
from datarich.studies.engine.finished import Piece
from datarich.studies.engine.modules import import_function
from datarich.studies.engine.protocol import Arrays
from datarich.studies.measures import Measure, Measured

Call = str | Mapping[str, str]  # a function of each trial, or {"of_cell": one of them all}


def answers_of(pieces: Iterable[Piece], others: Iterable[str] = ()) -> Answers:
    """`others` name results that other methods return."""

    def block(piece: Piece) -> Block:
        results = {name: v for name, v in piece.results.items() if name not in OF_THE_TRIAL}
        return Block.of(piece.numbers, results)

    return Answers.of(map(block, pieces), others)


def numbers_of(pieces: Iterable[Piece]) -> Arrays:
    """`converged`, and each result that is one number a trial, with NaN where a trial lacks it."""
    sizes = []
    parts = []
    for piece in pieces:
        sizes.append(len(piece.numbers))
        own = (name for name in piece.results if name not in (*WARNING_COLUMNS, "note"))
        parts.append({name: piece.results[name] for name in own if piece.results[name].ndim == 1})
    numbers = {}
    for name in dict.fromkeys(["converged", *(name for part in parts for name in part)]):
        found = (part.pop(name, np.full(n, np.nan)) for part, n in zip(parts, sizes, strict=True))
        numbers[name] = np.concatenate([np.empty(0), *found])
    return numbers


def own_statistic(call: Mapping[str, str], key: str) -> Callable[[Arrays], Measured | None]:
    return partial(measures.bootstrap, import_function(call["of_cell"], f"{key}.of_cell"))


def own_measure(call: Call, key: str) -> Measure:
    """`key` is its place in the config."""
    if isinstance(call, str):
        return measures.of_each_trial(import_function(call, key))
    return measures.of_cell(own_statistic(call, key))
