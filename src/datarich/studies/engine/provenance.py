"""What made a run's results: code, settings, software, machine, time and memory."""

import json
import platform
import subprocess
from collections import defaultdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401 (loads the BLAS that SciPy uses, so that it is listed)
from threadpoolctl import threadpool_info

from datarich.studies.engine import keys
from datarich.studies.engine.batches import cover
from datarich.studies.engine.job import usage_path
from datarich.studies.engine.plan import Plan

PACKAGES = ("datarich", "numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "matplotlib")


def _commit() -> str | None:
    """The checkout's commit, marked if it has changes, or the one that was installed from git."""
    root = Path(__file__).parents[4]
    if not (root / ".git").exists():
        origins = (d.read_text("direct_url.json") for d in metadata.distributions(name="datarich"))
        return json.loads(next(origins, None) or "{}").get("vcs_info", {}).get("commit_id")
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return None


def _outputs(outdir: Path, plan: Plan) -> dict[str, set[str]]:
    """By stage, the first output of each job behind the figures that the config runs."""
    stages: dict[str, set[str]] = defaultdict(set)
    figures = [plan.figures[name] for name in plan.config["run"]]
    for experiment in (plan.experiments[name] for f in figures for name in f.experiments):
        for task in experiment.tasks:
            stages["generate"] |= {f"cache/truths/{task.truth}.npz"}
            for batch in cover(outdir / task.folder, experiment.trials, task.batch_size):
                stages["generate"].add(f"{task.folder}/{batch}.samples")
                stages["estimate"].add(f"{task.folder}/{batch}.npz")
        stages["aggregate"].add(experiment.table)
    stages["aggregate"] |= {figure.table for figure in figures}
    stages["draw"] = {figure.image("pdf") for figure in figures}
    return stages


def provenance(outdir: Path, plan: Plan, snakemake_version: str) -> dict[str, Any]:
    stages, processors = {}, set()
    for stage, outputs in _outputs(outdir, plan).items():
        paths = [usage_path(outdir / output) for output in sorted(outputs)]
        jobs = [json.loads(path.read_bytes()) for path in paths if path.exists()]
        processors |= {job["processor"] for job in jobs}
        stages[stage] = {
            "jobs": len(jobs),
            "cpu_seconds": round(sum(job["cpu_seconds"] for job in jobs), 1),
            "startup_seconds": round(sum(job["startup_seconds"] for job in jobs), 1),
            "peak_memory_mb": round(max((job["peak_memory_mb"] for job in jobs), default=0)),
        }
    blas = [
        {name: library.get(name) for name in ("internal_api", "version", "architecture")}
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    return {
        "commit": _commit(),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "packages": {name: keys.version(name) for name in PACKAGES}
        | {"snakemake": snakemake_version},
        "blas": blas,
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": sorted(processors),
        "stages": stages,
        "config": plan.config,
    }
