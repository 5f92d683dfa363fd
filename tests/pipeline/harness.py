"""Running Snakemake as a user does, from a folder of its own."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
TOY = ["--configfile", "sweep.yaml"]


def snakemake(folder, *arguments, cores=2, succeeds=True):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments), "--cores", str(cores)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, done.stdout[-4000:]
    return done.stdout


def jobs(output):
    """How many jobs of each rule a run planned."""
    table = output.partition("Job stats:")[2].partition("total")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}


def toy_sweep(folder, **entry):
    """Set up a sweep of toy.py in the folder, and return where its results go."""
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("toy.py"), folder)
    sweep = {"study": "toy", "data": {"n": [10]}, "trials": 4, "batch": 2} | entry
    (folder / "sweep.yaml").write_text(yaml.safe_dump({"sweeps": {"toy": sweep}}))
    return folder / "results" / "sweeps" / "toy"
