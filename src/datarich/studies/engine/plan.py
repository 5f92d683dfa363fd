"""A run's work, as steps whose files are named after all that they depend on.

Paths are relative to the output folder. Work is kept under `cache/`, with a key in every name,
and the stable names that users open are copies of the current keys' files.
"""

import json
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datarich.core.errors import DatarichError
from datarich.data.io.atomic import atomic
from datarich.data.io.folder import RECORDS

COMMAND = "reproduce"  # as the records of an output folder name the pipeline
TARGETS = ("all", "extensions", "theorems", "sensitivity")
EXTENSIONS_FILE = "provenance_extensions.json"
_EVERY_SWEEP = ("report.html", "plot.pdf", "plot.png")
# What a sweep publishes beside its trials: with the study's own results, or with `methods`.
SWEEP_FILES = {
    "sweeps": (*_EVERY_SWEEP, "summary.csv"),
    "comparisons": (
        *_EVERY_SWEEP,
        *("zip.pdf", "zip.png", "performance.csv", "performance.tex", "comparisons.csv"),
    ),
}
STEPS_FILE = f"{RECORDS}/steps.tsv"
# A cluster job holds two Snakemake processes of 170 MB each, and Python with its libraries.
_BASE_MEMORY_MB = 700
_MEMORY_MARGIN = 1.5  # over a study's own estimate
_STARTUP_MINUTES = 3
_SLOWEST_PROCESSOR = 4  # times slower than a study's cost assumes


@dataclass(frozen=True)
class Step:
    """The work of one job or, for a cell, of a job for each batch of trials.

    `name` is "stage/wildcard". `settings` are for its script. Its jobs record what they load under
    `key`. `needs` names the steps whose outputs it reads, and `files` gives the hash of each other
    file that it reads. `seconds` and `disk_bytes` are for the job, or for each trial. Where packs
    make some of the files that it reads, it waits for its `inputs` instead.
    """

    name: str
    outputs: list[str]
    settings: dict[str, Any]
    key: str = ""
    needs: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    memory_bytes: float = 0.0
    disk_bytes: float = 0.0
    inputs: list[str] | None = None

    @property
    def copies(self) -> dict[str, str]:
        """If the step publishes: each stable name, and the keyed file that it is a copy of."""
        return dict(zip(self.outputs, self.settings.get("sources", []), strict=False))

    @property
    def replaces(self) -> list[str]:
        """If the step publishes: other names, whose files must not stand beside its own."""
        return self.settings.get("replaces", [])

    def memory_mb(self, attempt: int) -> int:
        megabytes = _BASE_MEMORY_MB + _MEMORY_MARGIN * self.memory_bytes / 1e6
        return math.ceil(megabytes) * 2 ** (attempt - 1)

    def minutes(self, attempt: int, trials: int = 1) -> int:
        minutes = _STARTUP_MINUTES + _SLOWEST_PROCESSOR * trials * self.seconds / 60
        return math.ceil(minutes) * 2 ** (attempt - 1)


def batch_trials(batch: str | Path) -> range:
    """The trials of a batch named as "10-60", or of its file, which are 10 to 59."""
    start, stop = Path(batch).stem.split("-")
    return range(int(start), int(stop))


def cover(folder: Path, trials: int, size: int) -> list[str]:
    """Batches that hold the first `trials` trials: those finished in `folder`, then new ones.

    A trial's result does not depend on its batch, so finished work is never cut up again.
    """
    finished = [batch_trials(path) for path in folder.glob("[0-9]*-*[0-9].npz")]
    names = []
    at = 0
    while at < trials:
        batch = max((done for done in finished if at in done), key=lambda r: r.stop, default=None)
        if batch is None:
            later = [done.start for done in finished if done.start > at]
            batch = range(at, min(trials, (at // size + 1) * size, *later))
        names.append(f"{batch.start}-{batch.stop}")
        at = batch.stop
    return names


def write_steps(outdir: Path, steps: Iterable[Step]) -> None:
    """A line for each, so that a job can find its own without holding the others."""
    with atomic(outdir / STEPS_FILE) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(f"{step.name}\t{json.dumps(vars(step))}\n" for step in steps)


def read_steps(outdir: Path, names: Collection[str]) -> list[Step]:
    found: dict[str, Step] = {}
    wanted = set(names)
    with (outdir / STEPS_FILE).open(encoding="utf-8") as file:
        for line in file:
            if len(found) == len(wanted):
                break
            name, _, fields = line.partition("\t")
            if name in wanted:
                found[name] = Step(**json.loads(fields))
    if lacking := wanted - set(found):
        raise DatarichError(f"{min(lacking)} is not part of the latest run in {outdir}")
    return [found[name] for name in names]


class StoredSteps(dict[str, Step]):
    """The steps of the run in progress, each read when it is first asked for."""

    def __init__(self, outdir: Path) -> None:
        self._outdir = outdir

    def __missing__(self, name: str) -> Step:
        return self.setdefault(name, read_steps(self._outdir, [name])[0])
