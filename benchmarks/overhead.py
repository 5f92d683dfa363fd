"""What the pipeline adds to a minute of work, and the jobs of a sweep with 10,000 cells."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.planning import dry_run
from benchmarks.timing import Ratio
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.grids import expand

STUDY = "datarich.studies.simulations.effects"
SMALL = {
    "study": STUDY,
    "data": {"units": [200, 300, 400, 500], "measurements": 100, "noise": [0.5, 1, 2]},
    "methods": {"thesis": {"estimator": "cross-fitted-svd"}, "default": {"estimator": "default"}},
    "trials": 70,
}
LARGE = {
    "study": STUDY,
    "data": {"units": list(range(200, 300)), "noise": [n / 10 for n in range(1, 101)]},
    "trials": 200,
}


def bare() -> None:
    for cell in expand("small", SMALL, "small", 0, 0):
        for _ in estimate(cell, cell.draws(range(70))):
            pass


def run() -> Iterator[Ratio | str]:
    snakefile = Path(__file__).parents[1] / "Snakefile"
    with tempfile.TemporaryDirectory() as folder:
        for name, sweep in (("small", SMALL), ("large", LARGE)):
            Path(folder, f"{name}.yaml").write_text(yaml.safe_dump({"sweeps": {name: sweep}}))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "snakemake", "-s", str(snakefile), "--cores", "2"]
        options = ["--configfile", "small.yaml"]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
        ours = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        jobs = dry_run(folder, "-s", snakefile, "--configfile", "large.yaml")
    before = time.process_time()
    bare()
    work = time.process_time() - before
    yield Ratio(
        "A sweep's CPU time / its trials alone", ours, work, f"{1 - work / ours:.0%} overhead"
    )
    yield f"10,000 cells of 200 trials make {jobs:,} jobs"
