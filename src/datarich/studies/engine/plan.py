"""The files that a config asks for, each named after all that it depends on.

Paths are relative to the output folder. Work is kept under `cache/`, with a key in every name,
and the stable names that users open are copies of the current keys' files.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datarich.studies.engine.cell import Cell

PLAN_FILE = "cache/plan.json"
ANALYSIS_FILES = (
    "by_measurement.csv",
    "by_unit.csv",
    "by_event_time.csv",
    "overall.csv",
    "report.html",
)
REPORT_FILES = ("claims.csv", "provenance.json", "report.html")


@dataclass(frozen=True)
class Task:
    """A cell with what is needed to schedule it."""

    name: str
    specification: str  # for `job.load_cell`
    truth: str  # the key of its true parameters, if it has any
    batch_size: int
    stores_samples: bool
    seconds: float
    memory_bytes: float

    @property
    def folder(self) -> str:
        return f"cache/cells/{self.name}"

    @property
    def cell(self) -> Cell:
        fields = json.loads(self.specification)
        return Cell(**{name: value for name, value in fields.items() if name != "source"})

    def memory_mb(self, attempt: int) -> int:
        return math.ceil(400 + 1.5 * self.memory_bytes / 1e6) * 2 ** (attempt - 1)

    def minutes(self, trials: int, attempt: int) -> int:
        """With room for a processor four times slower than the study's cost assumes."""
        return math.ceil(3 + 4 * trials * self.seconds / 60) * 2 ** (attempt - 1)


@dataclass(frozen=True)
class Experiment:
    name: str  # with its key, like the names of the other parts of a plan
    trials: int
    tasks: list[Task]

    @property
    def table(self) -> str:
        return f"cache/trials/{self.name}.parquet"


@dataclass(frozen=True)
class Step:
    """A module to run, with the source key that it had when the plan was made."""

    name: str
    module: str
    source: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Figure:
    experiments: list[str]
    summary: Step
    plot: Step
    caption: str

    @property
    def table(self) -> str:
        return f"cache/tables/{self.summary.name}/table.csv"

    @property
    def claims(self) -> str:
        return f"cache/tables/{self.summary.name}/claims.csv"

    def image(self, suffix: str) -> str:
        return f"cache/figures/{self.plot.name}/figure.{suffix}"


@dataclass(frozen=True)
class Analysis:
    """One outcome of a user's file. Its step's options are those of `datarich effects`."""

    step: Step
    memory_mb: int

    def file(self, name: str) -> str:
        return f"cache/analyses/{self.step.name}/{name}"


@dataclass(frozen=True)
class Plan:
    config: dict[str, Any]
    experiments: dict[str, Experiment]
    figures: dict[str, Figure]
    analyses: dict[str, Analysis]
    report: str  # the report's key; empty for sweeps and analyses, which have none

    def published(self) -> dict[str, str]:
        """Each stable name, and the keyed file that it is a copy of."""
        files = {}
        for name, figure in self.figures.items():
            image, table = f"figures/{name}", f"tables/{name}.csv"
            if self.config.get("sweeps"):
                image, table = f"sweeps/{name}/plot", f"sweeps/{name}/summary.csv"
                files[f"sweeps/{name}/trials.parquet"] = self.experiments[name].table
            files |= {f"{image}.{suffix}": figure.image(suffix) for suffix in ("pdf", "png")}
            files[table] = figure.table
        for name, analysis in self.analyses.items():
            files |= {f"analyses/{name}/{file}": analysis.file(file) for file in ANALYSIS_FILES}
        if self.report:
            files |= {name: f"cache/reports/{self.report}/{name}" for name in REPORT_FILES}
        return files

    def to_json(self) -> str:
        return json.dumps(self, default=vars)


def read_plan(path: str) -> tuple[Path, Plan]:
    """The output folder and its plan, from the path of its `PLAN_FILE`."""
    plan = json.loads(Path(path).read_bytes())
    for name, entry in plan["experiments"].items():
        entry["tasks"] = [Task(**task) for task in entry["tasks"]]
        plan["experiments"][name] = Experiment(**entry)
    for name, entry in plan["figures"].items():
        entry |= {step: Step(**entry[step]) for step in ("summary", "plot")}
        plan["figures"][name] = Figure(**entry)
    for name, entry in plan["analyses"].items():
        plan["analyses"][name] = Analysis(Step(**entry["step"]), entry["memory_mb"])
    return Path(path).parents[1], Plan(**plan)
