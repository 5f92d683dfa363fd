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
    sweep = {key: value for key, value in sweep.items() if value is not None}
    (folder / "sweep.yaml").write_text(yaml.safe_dump({"sweeps": {"toy": sweep}}))
    return folder / "results" / "sweeps" / "toy"


def manuals_example(folder, trials):
    """Write the three files as the manual gives them."""
    manual = (ROOT / "docs" / "comparing.md").read_text("utf-8")
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", manual, re.DOTALL):
        (folder / name).write_text(text.replace("trials: 200", f"trials: {trials}"))
    assert len((folder / "mine.py").read_text().splitlines()) < 15
    return ["--configfile", "mine.yaml"]
