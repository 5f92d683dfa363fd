"""A million trials of a method that crashes and hangs, killed twice, and how memory grows."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.timing import Ratio
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.grids import expand

ROOT = Path(__file__).parents[1]
_TABLES = ("trials.parquet", "performance.tex", "comparisons.csv")
_UNRULY = {"call": "benchmarks.unruly.mean", "crashes": 1e-4, "hangs": 2e-5}
_HEALTHY = {"call": "benchmarks.unruly.mean"}


def _sweep(trials: int, entries: int = 1) -> dict[str, Any]:
    """Of so many trials in all, in four cells."""
    return {
        "study": "benchmarks.unruly",
        "data": {"n": [20, 40], "entries": entries},
        "methods": {"unruly": _UNRULY, "healthy": _HEALTHY},
        "trials": trials // 4,
        "time_limit": 2,
    }


def _start(folder: Path, sweep: dict[str, Any]) -> subprocess.Popen[bytes]:
    folder.mkdir(exist_ok=True)
    (folder / "sweep.yaml").write_text(yaml.safe_dump({"sweeps": {"s": sweep}}))
    command = [sys.executable, "-m", "snakemake", "-s", str(ROOT / "Snakefile"), "--cores", "2"]
    with (folder / "log").open("a") as log:
        return subprocess.Popen(
            [*command, "--configfile", "sweep.yaml"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            stderr=log,
            start_new_session=True,
        )


def _run(folder: Path, sweep: dict[str, Any]) -> dict[str, int]:
    """The peak memory of each rule, in MB."""
    if _start(folder, sweep).wait():
        raise RuntimeError((folder / "log").read_text()[-3000:])
    return {
        rule.name: round(
            max(json.loads(job.read_bytes())["peak_memory_mb"] for job in rule.rglob("*.json"))
        )
        for rule in sorted(folder.glob("results/cache/usage/*"))
    }


def _kill(folder: Path, sweep: dict[str, Any], batches: int) -> None:
    """Once so many batches have finished."""
    process = _start(folder, sweep)
    while len(list(folder.glob("results/cache/results/*/*.npz"))) < batches:
        if process.poll() is not None:
            raise RuntimeError("the run ended before it could be killed")
        time.sleep(0.5)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _alone(trials: int) -> float:
    """The CPU time of a fiftieth of the healthy trials in this process, times fifty."""
    cells = expand("s", _sweep(trials) | {"methods": {"healthy": _HEALTHY}}, "s", 0, 0)
    before = time.process_time()
    for cell in cells:
        for _ in estimate(cell, cell.draws(range(trials // 100))):
            pass
    return 50 * (time.process_time() - before)


def run() -> Iterator[Ratio | str]:
    million = _sweep(1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        calm, killed = Path(scratch, "calm"), Path(scratch, "killed")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        peaks = _run(calm, million)
        ours = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        yield f"A million trials, peak MB: {peaks}"
        _kill(killed, million, 3)
        _kill(killed, million, 10)
        _run(killed, million)
        tables = [
            [(f / "results/sweeps/s" / t).read_bytes() for t in _TABLES] for f in (calm, killed)
        ]
        verdict = "the same tables" if tables[0] == tables[1] else "OTHER TABLES"
        yield Ratio(
            "Their CPU time / the trials alone", ours, _alone(10**6), f"killed twice: {verdict}"
        )
        for trials, entries in ((100_000, 1), (4_000, 500), (40_000, 500)):
            peaks = _run(Path(scratch, f"{trials}"), _sweep(trials, entries))
            yield f"{trials:,} trials of {entries} entries, peak MB: {peaks}"
