"""A run's plan: what each job is to do, stored where its script can find it.

The rules alone say which files a job reads and writes.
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
STEPS_FILE = f"{RECORDS}/steps.tsv"
# A cluster job holds two Snakemake processes of 170 MB each, and Python with its libraries.
_BASE_MEMORY_MB = 700
_PYTHON_BYTES = 2e8
_MEMORY_MARGIN = 1.5  # over a study's own estimate
_STARTUP_MINUTES = 3
_SLOWEST_PROCESSOR = 4  # times slower than a study's cost assumes


@dataclass(frozen=True)
class Step:
    """The work of one job. Its `name` is the rule and the wildcards, with slashes between them.

    `settings` are for its script, which records what it loads under `key`. `needs` names the steps
    that it follows, and `files` gives the hash of each other file that it reads. A `published` step
    writes results that users open, whose names hold no key. `seconds` may be only `guessed`.
    Snakemake will make so many `attempts` at it.
    """

    name: str
    key: str
    settings: dict[str, Any]
    needs: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    published: bool = False
    seconds: float = 0.0
    memory_bytes: float = 0.0
    disk_bytes: float = 0.0
    guessed: bool = False
    attempts: int = 1

    @property
    def peak_bytes(self) -> float:
        """Those of the job's own processes, with no margin."""
        return _PYTHON_BYTES + self.memory_bytes

    def memory_mb(self, attempt: int) -> int:
        megabytes = _BASE_MEMORY_MB + _MEMORY_MARGIN * self.memory_bytes / 1e6
        return math.ceil(megabytes) * 2 ** (attempt - 1)

    def minutes(self, attempt: int) -> int:
        minutes = _STARTUP_MINUTES + _SLOWEST_PROCESSOR * self.seconds / 60
        return math.ceil(minutes) * 2 ** (attempt - 1)


def step_name(rule: str, wildcards: Iterable[str]) -> str:
    """A batch's two jobs share one step."""
    return "/".join(["estimate" if rule == "generate" else rule, *wildcards])


def write_steps(outdir: Path, steps: Iterable[Step], attempts: int) -> None:
    """A line for each, so that a job can find its own without holding the others."""
    with atomic(outdir / STEPS_FILE) as partial, partial.open("w", encoding="utf-8") as file:
        for step in steps:
            file.write(f"{step.name}\t{json.dumps(vars(step) | {'attempts': attempts})}\n")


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
    lacking = wanted - set(found)
    if lacking:
        raise DatarichError(f"{min(lacking)} is not part of the latest run in {outdir}")
    return [found[name] for name in names]


class StoredSteps(dict[str, Step]):
    """The steps of the run in progress, each read when it is first asked for."""

    def __init__(self, outdir: Path) -> None:
        self._outdir = outdir

    def __missing__(self, name: str) -> Step:
        return self.setdefault(name, read_steps(self._outdir, [name])[0])
