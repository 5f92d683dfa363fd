"""The samples of a batch, on their way from `generate` to `estimate` through a pipe or a file.

They are a sequence of pickles, one for each trial, with its cell's identity and its number. A truth
that trials share is sent once.
"""

import contextlib
import fcntl
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from datarich.core.errors import DatarichError
from datarich.studies.engine.batches import Part
from datarich.studies.engine.cell import Draw, read_only
from datarich.studies.engine.protocol import Arrays
from datarich.studies.engine.randomness import check_draw

_PIPE_BYTES = 2**20  # The usual 64 kB would take turns between the two jobs far more often.


def draws_of(parts: list[Part]) -> Iterator[tuple[str, Draw]]:
    """Each with its cell's identity. Neighbouring cells that have one truth draw it once."""
    truth = None
    drawn_for = None
    for part in parts:
        cell = part.cell
        if not cell.fresh_truths and (cell.truth_seed, cell.truth_settings) != drawn_for:
            drawn_for = cell.truth_seed, cell.truth_settings
            truth = cell.draw_truth()
        for draw in cell.draws(part.trials, truth):
            check_draw(cell, draw)
            yield part.identity, draw


def write_samples(
    stream: IO[bytes], draws: Iterable[tuple[str, Draw]], record: Callable[[], None]
) -> None:
    """What a draw loaded is put on `record` before any result can come of it.

    A reader whose worker has died stops listening, and draws the rest itself.
    """
    with contextlib.suppress(AttributeError, OSError):  # Only Linux's pipes have a size to set.
        fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    truth = None
    with contextlib.suppress(BrokenPipeError), stream:
        for identity, draw in draws:
            record()
            news = None if draw.truth is truth else draw.truth
            try:
                pickle.dump((identity, draw.number, news, draw.sample), stream, protocol=5)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise DatarichError(f"a sample must be arrays of plain values: {error}") from None
            stream.flush()
            truth = draw.truth


def _read(stream: IO[bytes]) -> Iterator[tuple[str, Draw]]:
    truth: Arrays = {}
    while True:
        try:
            identity, number, news, sample = pickle.load(stream)
        except (EOFError, pickle.UnpicklingError):
            return
        truth = truth if news is None else read_only(news)
        yield identity, Draw(number, truth, sample)


def read_samples(stream: IO[bytes], parts: list[Part]) -> Iterator[tuple[str, Draw]]:
    """As `draws_of` gives them. A file that was kept may hold others, which are skipped."""
    draws = _read(stream)
    for part in parts:
        for number in part.trials:
            found = next((d for d in draws if (d[0], d[1].number) == (part.identity, number)), None)
            if found is None:
                raise DatarichError(f"`generate` stopped {part.cell.place(number)}; see its log")
            yield found
