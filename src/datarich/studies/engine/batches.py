"""A cell's trials in batches: running them, and their files."""

import traceback
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from datarich.core.errors import DatarichError
from datarich.studies.engine.cell import Cell, Trial
from datarich.studies.engine.job import Job
from datarich.studies.engine.protocol import Arrays

# A method that crashes in this many first trials is broken. One that crashes in half of all trials
# does so once in a thousand cells.
FIRST_TRIALS = 10


def write_arrays(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write an .npz file, holding one array in memory at a time."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def load_cell(job: Job) -> tuple[Cell, Arrays]:
    """The job's cell, with its study imported, and the truth that is stored for it."""
    cell = Cell(**job.step.settings["cell"])
    cell.module  # noqa: B018 (imports it)
    job.ready()
    stored = [read_arrays(job.outdir / step.outputs[0]) for step in job.needs()]
    return cell, stored[0] if stored else {}


def write_samples(path: Path, cell: Cell, trials: range, truth: Arrays) -> None:
    samples = ((trial, cell.generate(trial, truth)) for trial in trials)
    write_arrays(path, ((f"{t}/{name}", a) for t, sample in samples for name, a in sample.items()))


def read_samples(path: Path, trials: range) -> Iterator[Arrays]:
    with np.load(path) as archive:
        names: dict[int, list[str]] = {trial: [] for trial in trials}
        for entry in archive.files:
            trial, _, name = entry.partition("/")
            names[int(trial)].append(name)
        for number in trials:
            yield {name: archive[f"{number}/{name}"] for name in names[number]}


def run_trials(cell: Cell, trials: range, truth: Arrays, samples: Iterable[Arrays]) -> list[Arrays]:
    """Each trial's results. A crash goes to the log, and counts as a failed trial."""
    results = []
    for number, sample in zip(trials, samples, strict=True):
        trial = cell.estimate(number, truth, sample)
        if trial.crash:
            if number == 0:
                _require_some_success(cell, trial)
            trial.crash.add_note(cell.place(number))
            traceback.print_exception(trial.crash)
        results.append(trial.results)
    return results


def _require_some_success(cell: Cell, first: Trial) -> None:
    """The later trials are run here whatever the batch holds, so batching changes nothing."""
    truth = first.truth
    if all(cell.estimate(t, truth, cell.generate(t, truth)).crash for t in range(1, FIRST_TRIALS)):
        traceback.print_exception(first.crash)
        raise DatarichError(
            f"{cell.study}.estimate crashed in each of the first {FIRST_TRIALS} trials, as above "
            f"{cell.place(0)}. If that is a failure to count, raise dr.EstimationError"
        )


def write_results(path: Path, results: list[Arrays]) -> None:
    """Each result is stacked over the trials that have it, beside a mask of those."""
    columns = {}
    for name in dict.fromkeys(name for result in results for name in result):
        values = [result[name] for result in results if name in result]
        if len({np.shape(value) for value in values}) > 1:
            raise DatarichError(f"the result {name!r} must have the same length in every trial")
        columns[f"values/{name}"] = np.stack(values)
        columns[f"present/{name}"] = np.array([name in result for result in results])
    write_arrays(path, columns.items())


def read_results(path: Path) -> list[Arrays]:
    columns = read_arrays(path)
    results: list[Arrays] = [{} for _ in columns["present/converged"]]
    for name in (key.removeprefix("values/") for key in columns if key.startswith("values/")):
        rows = np.flatnonzero(columns[f"present/{name}"])
        for row, value in zip(rows, columns[f"values/{name}"], strict=True):
            results[row][name] = value
    return results
