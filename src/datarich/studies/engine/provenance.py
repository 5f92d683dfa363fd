"""What made a run's results: code, settings, software, machine, time and memory."""

import json
import platform
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401 (loads the BLAS that SciPy uses, so that it is listed)
from threadpoolctl import threadpool_info

from datarich.studies.engine.job import usage_path
from datarich.studies.engine.plan import Step, read_steps

PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "matplotlib")
_STAGES = {
    "generate": "generate",
    "estimate": "estimate",
    "collect": "aggregate",
    "summarize": "aggregate",
    "draw": "draw",
}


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


def _usage_files(outdir: Path, names: list[str], run: Path) -> dict[str, set[Path]]:
    """By stage, those of the jobs behind the named steps."""
    stages: dict[str, set[Path]] = {stage: set() for stage in _STAGES.values()}
    while steps := read_steps(outdir, names):
        for step in steps:
            rule, *wildcards = step.name.split("/")
            for job in ("generate", rule) if rule == "estimate" else (rule,):
                stages[_STAGES[job]].add(
                    usage_path(run if rule == "estimate" else outdir, job, wildcards)
                )
        names = list({name for step in steps for name in step.needs})
    return stages


def provenance(outdir: Path, report: Step, run: Path | None = None) -> dict[str, Any]:
    """`run` is the folder of the batches, if that is another."""
    stages = {}
    processors = set()
    for stage, paths in _usage_files(outdir, report.needs, run or outdir).items():
        jobs = [json.loads(path.read_bytes()) for path in sorted(paths) if path.exists()]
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
        "packages": {name: metadata.version(name) for name in PACKAGES} | report.settings["tools"],
        "blas": blas,
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": sorted(processors),
        "stages": stages,
        "config": report.settings["config"],
    }
