"""Reading the results of an experiment's finished batches, one cell's trials at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.studies.engine.batches import read_contents
from datarich.studies.engine.batching import cover
from datarich.studies.engine.protocol import Arrays

_OPEN_FILES = 64  # Neighbouring cells take turns between the batches of their methods.


@dataclass(frozen=True)
class Piece:
    """Some trials of one cell, with a row for each.

    Where a result is not `present`, it is NaN or an empty text.
    """

    numbers: Array
    seconds: Array
    results: Arrays
    present: Arrays

    def __getitem__(self, rows: slice) -> "Piece":
        """With the results that these trials have, in the order in which they first have them."""
        present = {name: has[rows] for name, has in self.present.items() if has[rows].any()}
        names = sorted(present, key=lambda name: present[name].argmax())
        results = {name: self.results[name][rows] for name in names}
        return Piece(self.numbers[rows], self.seconds[rows], results, present)


def spread_out(values: Array, present: Array) -> Array:
    """A row for each trial, from those of the trials that have one."""
    if present.all():
        return values
    kind = values.dtype.kind
    dtype: Any = object if kind == "U" else values.dtype if kind == "f" else float
    filled = np.full((len(present), *values.shape[1:]), "" if kind == "U" else np.nan, dtype)
    filled[present] = values
    return filled


@lru_cache(_OPEN_FILES)
def _opened(path: Path) -> tuple[Any, dict[int, list[str]]]:
    """The archive, and the names of each part's results."""
    archive = np.load(path)
    names = defaultdict(list)
    for entry in archive.files:
        part, found, name = entry.partition("/values/")
        if found:
            names[int(part)].append(name)
    return archive, names


def _piece(path: Path, part: int, trials: range) -> Piece:
    archive, names = _opened(path)
    present = {name: archive[f"{part}/present/{name}"] for name in names[part]}
    results = {n: spread_out(archive[f"{part}/values/{n}"], has) for n, has in present.items()}
    return Piece(np.arange(trials.start, trials.stop), archive[f"{part}/seconds"], results, present)


class Finished:
    """`contents` are those of each batch, by its name, and `holders` has each cell's trials."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = {path.stem: path for path in paths}
        self.contents = {name: read_contents(path) for name, path in self._paths.items()}
        self.holders: dict[str, dict[range, str]] = defaultdict(dict)
        self._parts = {}
        for batch, held in self.contents.items():
            for number, (identity, start, stop) in enumerate(held["parts"]):
                self.holders[identity][range(start, stop)] = batch
                self._parts[identity, range(start, stop)] = number

    def unbroken(self, identity: str, most: int) -> int:
        """How many of the cell's first trials are there without a gap."""
        gaps = (trials for trials, batch in cover(most, self.holders[identity]) if batch is None)
        return next((trials.start for trials in gaps), most)

    def pieces(self, identity: str, count: int) -> Iterator[Piece]:
        """Those of the cell's first `count` trials that are finished, each once and in order."""
        at = 0
        for trials, batch in cover(count, self.holders[identity]):
            if batch is not None:
                piece = _piece(self._paths[batch], self._parts[identity, trials], trials)
                yield piece[at - trials.start : count - trials.start]
            at = trials.stop
