"""The files of a cell's batches of trials."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from datarich.core.errors import DatarichError
from datarich.studies.engine.cell import Cell, Draw
from datarich.studies.engine.job import Job
from datarich.studies.engine.protocol import Arrays


def write_arrays(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write an .npz file, holding one array in memory at a time."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def load_cell(job: Job) -> tuple[Cell, Arrays | None]:
    """The job's cell, with its study imported, and the truth that is stored for it."""
    cell = Cell(**job.step.settings["cell"])
    cell.module  # noqa: B018 (imports it)
    job.ready()
    stored = [read_arrays(job.outdir / step.outputs[0]) for step in job.needs()]
    return cell, stored[0] if stored else None


def write_samples(path: Path, cell: Cell, trials: range, truth: Arrays | None) -> None:
    draws = cell.draws(trials, truth)
    write_arrays(path, ((f"{d.number}/{name}", a) for d in draws for name, a in d.sample.items()))


def read_samples(path: Path, trials: range, truth: Arrays | None) -> Iterator[Draw]:
    with np.load(path) as archive:
        names: dict[int, list[str]] = {trial: [] for trial in trials}
        for entry in archive.files:
            trial, _, name = entry.partition("/")
            names[int(trial)].append(name)
        for number in trials:
            sample = {name: archive[f"{number}/{name}"] for name in names[number]}
            yield Draw(number, truth or {}, sample)


def write_results(path: Path, results: list[Arrays], seconds: list[float]) -> None:
    """Each result is stacked over the trials that have it, beside a mask of those."""
    columns = {"seconds": np.array(seconds)}
    for name in dict.fromkeys(name for result in results for name in result):
        values = [result[name] for result in results if name in result]
        if len({np.shape(value) for value in values}) > 1:
            raise DatarichError(f"the result {name!r} must have the same length in every trial")
        columns[f"values/{name}"] = np.stack(values)
        columns[f"present/{name}"] = np.array([name in result for result in results])
    write_arrays(path, columns.items())


def read_results(path: Path) -> tuple[list[Arrays], list[float]]:
    columns = read_arrays(path)
    results: list[Arrays] = [{} for _ in columns["present/converged"]]
    for name in (key.removeprefix("values/") for key in columns if key.startswith("values/")):
        rows = np.flatnonzero(columns[f"present/{name}"])
        for row, value in zip(rows, columns[f"values/{name}"], strict=True):
            results[row][name] = value
    return results, list(columns["seconds"])
