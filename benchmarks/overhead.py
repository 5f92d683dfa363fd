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
from datarich.commands.workflow import KEEP_MEMORY
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.grids import expand

STUDY = "datarich.studies.simulations.effects"
TRIALS = 50
SMALL = {
    "study": STUDY,
    "data": {"units": [200, 300, 400, 500], "measurements": 100, "noise": [0.5, 1, 2]},
    "methods": {"thesis": {"estimator": "cross-fitted-svd"}, "default": {"estimator": "default"}},
    "trials": TRIALS,
}
LARGE = {
    "study": STUDY,
    "data": {"units": list(range(200, 300)), "noise": [n / 10 for n in range(1, 101)]},
    "trials": 200,
}


def bare() -> float:
    """The CPU time of the trials alone, after a first that imports what they need."""
    cells = expand("small", SMALL, "small", 0, 0)
    for cell in cells[:2]:
        list(estimate(cell, cell.draws([0])))
    before = time.process_time()
    for cell in cells:
        list(estimate(cell, cell.draws(range(TRIALS))))
    return time.process_time() - before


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
    alone = ["env", "OMP_NUM_THREADS=1", *KEEP_MEMORY.split(), sys.executable, "-m", __name__]
    work = float(subprocess.check_output(alone, cwd=snakefile.parent))
    yield Ratio(
        "A sweep's CPU time / its trials alone", ours, work, f"{1 - work / ours:.0%} overhead"
    )
    yield f"10,000 cells of 200 trials make {jobs:,} jobs"


if __name__ == "__main__":
    print(bare())
