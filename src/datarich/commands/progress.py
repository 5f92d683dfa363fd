"""What a run says on the screen. Snakemake's account of each job stays in its log."""

import logging
import sys
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from datarich.studies.engine.plan import TARGETS, Step, batch_trials

_JOB_SECONDS = 1.5  # to start Python, and for a table or a figure
_COPIES = 3  # of a trial's results: in its batch, in the collected table, and published
_FILE_BYTES = 2e4  # a job's log, its records and its share of the folders
_QUIET_SECONDS = 10  # between two lines of progress, at least
_DETAIL = ("job_info", "group_info", "job_started", "job_finished", "progress", "workflow_started")
_CHATTER = (
    *("Select jobs to execute", "Execute ", "Removing temporary output", "Would remove temporary"),
    *(
        "Job ",
        "Touching output",
        "Using shell",
        "Rules claiming",
        "Conda environments: ig",
        "Assuming unr",
        "Elapsed time",
    ),
)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _size(count: float) -> str:
    return f"{max(count / 1e6, 1):.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


class Progress(logging.Filter):
    """A filter on Snakemake's screen, which `--verbose` takes off."""

    def __init__(self, workflow: Any, root: Path, steps: Mapping[str, Step]) -> None:
        super().__init__()
        self._workflow = workflow
        self._root = root
        self._steps = steps
        self._jobs: dict[int, tuple[Step | None, int, str]] = {}
        self._finished: set[int] = set()
        self._started = self._said = time.monotonic()
        for handler in logging.getLogger("snakemake.logging").handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self)

    @cached_property
    def _makers(self) -> dict[str, Step]:
        outputs = ((path, step) for step in self._steps.values() for path in step.outputs)
        return {f"{self._root}/{path}": step for path, step in outputs}

    def _read_jobs(self) -> None:
        """Each job's step, its number of trials (1 if it is not a cell's), and its rule."""
        dag = self._workflow.dag
        for job in dag.needrun_jobs():
            step = self._makers.get(str(job.output[0])) if job.output else None
            trials = len(batch_trials(job.output[0])) if job.rule.name == "estimate" else 1
            self._jobs[dag.jobid(job)] = step, trials, job.rule.name
        self._started = time.monotonic()

    @cached_property
    def _seconds(self) -> dict[int, float]:
        return {
            number: _JOB_SECONDS * (rule not in TARGETS) + (step.seconds * trials if step else 0)
            for number, (step, trials, rule) in self._jobs.items()
        }

    def _forecast(self) -> str:
        jobs = [(step, trials) for step, trials, _ in self._jobs.values() if step]
        memory = 1e6 * max((step.memory_mb(1) for step, _ in jobs), default=0)
        kept = sum(_FILE_BYTES + _COPIES * step.disk_bytes * trials for step, trials in jobs)
        samples = max((s.settings.get("sample_bytes", 0) * n for s, n in jobs), default=0)
        bound = "at most" if any(s.settings.get("goal") for s in self._steps.values()) else "about"
        return (
            f"Expect {bound} {duration(sum(self._seconds.values()))} of CPU time, up to "
            f"{_size(memory)} of memory a job, and {_size(kept)} of disk"
            + (
                f", with up to {_size(samples)} of samples for each running job."
                if samples
                else "."
            )
        )

    def _advance(self, job: int) -> None:
        """The time left is the work left, at the pace so far."""
        self._finished.add(job)
        now = time.monotonic()
        if now - self._said < max(_QUIET_SECONDS, (now - self._started) / 10):
            return
        self._said = now
        share = sum(self._seconds.get(n, 0) for n in self._finished) / sum(self._seconds.values())
        if 0 < share < 1:
            left = duration((now - self._started) * (1 - share) / share)
            count = f"{len(self._finished):,} of {len(self._jobs):,} jobs"
            print(f"{share:4.0%} done ({count}), about {left} left", file=sys.stderr)

    def filter(self, record: logging.LogRecord) -> bool:
        event = str(getattr(getattr(record, "event", None), "value", ""))
        if event == "run_info":
            repeated = bool(self._jobs)
            if not repeated:
                self._read_jobs()
            record.msg = f"{record.msg}\n{self._forecast()}"
            return not repeated or self._workflow.output_settings.verbose
        if event == "job_finished":
            self._advance(vars(record)["job_id"])
        if self._workflow.output_settings.verbose or record.levelno > logging.INFO:
            return True
        return event not in _DETAIL and not str(record.msg).startswith(_CHATTER)

    def end(self) -> None:
        """Name the results: reports, and what has none."""
        steps = [step for step, _, _ in self._jobs.values() if step and step.copies]
        lines = []
        for step in steps:
            first = next((p for p in step.outputs if p.endswith(".html")), step.outputs[0])
            others = [Path(path).name for path in step.outputs if path != first]
            lines.append(f"  {self._root / first}" + f", with {', '.join(others)}" * bool(others))
        elapsed = duration(time.monotonic() - self._started)
        print(f"Done in {elapsed}.", *sorted(lines), sep="\n", file=sys.stderr)
