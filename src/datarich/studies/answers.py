"""One method's answers in one cell, in blocks, so that no more than one is in memory."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from datarich.core.arrays import Array

_PARTS = ("target", "estimate", "se", "lower", "upper")
_HELD_BYTES = 2**20  # More are kept in a temporary file.


@dataclass(frozen=True)
class Block:
    """`parts` have a row for each trial and a column for each entry of the target.

    They hold NaN for what is lacking. Beside the estimate and its interval they have whatever else
    the method returned, such as a p-value.
    """

    numbers: Array
    parts: Mapping[str, Array]

    @classmethod
    def of(cls, numbers: Array, results: Mapping[str, Array]) -> "Block":
        """From results that have a number or a row for each of these trials."""
        rows = {name: np.reshape(values, (len(numbers), -1)) for name, values in results.items()}
        shape = len(numbers), max((values.shape[1] for values in rows.values()), default=1)
        parts = {name: np.full(shape, rows.get(name, np.nan), float) for name in (*_PARTS, *rows)}
        for name in ("target", "estimate"):
            parts[name][np.isinf(parts[name])] = np.nan
        lacking = np.isnan(parts["estimate"] - parts["target"])
        for name in ("se", "lower", "upper"):
            parts[name][lacking] = np.nan
        return cls(numbers, parts)

    def __getitem__(self, name: str) -> Array:
        return self.parts[name] if name in self.parts else self.parts["target"] * np.nan

    def only(self, rows: Array) -> "Block":
        return Block(self.numbers[rows], {name: part[rows] for name, part in self.parts.items()})

    @property
    def errors(self) -> Array:
        return self["estimate"] - self["target"]

    @property
    def answered(self) -> Array:
        return np.any(~np.isnan(self.errors), axis=1)

    def holds(self, value: Array | float) -> Array:
        """1 where the interval holds the value, 0 where not, and NaN where there is none."""
        inside = (self["lower"] <= value) & (value <= self["upper"])
        return np.where(np.isnan(self["lower"]) | np.isnan(self["upper"]), np.nan, inside)


def average(values: Array) -> Array:
    """Of each row, over the entries that have a number."""
    if values.shape[1] == 1:
        return values[:, 0].astype(float)
    counts = (~np.isnan(values)).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(counts, counts, np.nan)


@dataclass(frozen=True)
class Answers:
    """The trials with these `numbers`, which rise, among the blocks that are `stored`.

    `names` are those of the parts that any block has, or that other methods return.
    """

    numbers: Array
    stored: IO[bytes]
    names: list[str]

    @classmethod
    def of(cls, blocks: Iterable[Block], others: Iterable[str] = ()) -> "Answers":
        stored = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115 (it lasts as these do)
        numbers = [np.empty(0, np.int32)]
        names = dict.fromkeys(others)
        for block in blocks:
            names |= dict.fromkeys(block.parts)
            pickle.dump(block, stored, protocol=5)
            numbers.append(block.numbers.astype(np.int32))
        return cls(np.concatenate(numbers), stored, list(names))

    def only(self, trials: Array) -> "Answers":
        return replace(self, numbers=self.numbers[trials])

    def __iter__(self) -> Iterator[Block]:
        left = self.numbers
        position = 0
        while len(left):
            self.stored.seek(position)
            block = pickle.load(self.stored)
            position = self.stored.tell()
            own, left = np.split(
                left, [np.searchsorted(left, np.int32(block.numbers[-1]), "right")]
            )
            whole = len(own) == len(block.numbers)
            yield block if whole else block.only(np.searchsorted(block.numbers, own))

    def each(self, function: Callable[[Block], Array]) -> Array:
        """Each trial's average of the function's values."""
        return np.concatenate([np.empty(0), *(average(function(block)) for block in self)])
