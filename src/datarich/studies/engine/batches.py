"""Batches: ranges of one cell's trials, and their files."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from datarich.core.errors import DatarichError
from datarich.data.atomic import atomic
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.protocol import Arrays


def parse_range(name: str) -> range:
    """The trials of a batch named as "10-60", which are 10 to 59."""
    start, stop = name.split("-")
    return range(int(start), int(stop))


def cover(folder: Path, trials: int, size: int) -> list[str]:
    """Batches that hold the first `trials` trials: those finished in `folder`, then new ones.

    A trial's result does not depend on its batch, so finished work is never cut up again.
    """
    finished = [parse_range(path.stem) for path in folder.glob("[0-9]*-*[0-9].npz")]
    names, at = [], 0
    while at < trials:
        batch = max((done for done in finished if at in done), key=lambda r: r.stop, default=None)
        if batch is None:
            later = [done.start for done in finished if done.start > at]
            batch = range(at, min(trials, (at // size + 1) * size, *later))
        names.append(f"{batch.start}-{batch.stop}")
        at = batch.stop
    return names


def write_arrays(path: str | Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write an .npz file, holding one array in memory at a time."""
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_arrays(path: str | Path | None) -> Arrays:
    if not path:
        return {}
    with np.load(path) as archive:
        return dict(archive)


def write_samples(path: str | Path, cell: Cell, trials: range, truth: Arrays) -> None:
    samples = ((trial, cell.generate(trial, truth)) for trial in trials)
    write_arrays(path, ((f"{t}/{name}", a) for t, sample in samples for name, a in sample.items()))


def read_samples(path: str | Path, trials: range) -> Iterator[Arrays]:
    with np.load(path) as archive:
        names: dict[int, list[str]] = {trial: [] for trial in trials}
        for entry in archive.files:
            trial, _, name = entry.partition("/")
            names[int(trial)].append(name)
        for number in trials:
            yield {name: archive[f"{number}/{name}"] for name in names[number]}


def write_results(path: str | Path, results: list[Arrays]) -> None:
    """Stack each result over the trials, with NaN where a failed trial has none."""
    columns = {}
    for name, example in {name: v for result in results for name, v in result.items()}.items():
        values = [result.get(name, np.full(np.shape(example), np.nan)) for result in results]
        if len({np.shape(value) for value in values}) > 1:
            raise DatarichError(f"the result {name!r} must have the same length in every trial")
        columns[name] = np.stack(values)
    write_arrays(path, columns.items())
