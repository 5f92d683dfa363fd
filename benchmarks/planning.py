"""A dry run of a 10,000-job sweep, against bare Snakemake with as many trivial jobs."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Ratio, timed

SWEEP = f"""
sweeps:
  large:
    study: datarich.studies.simulations.family
    data: {{dim: [2, 3, 4, 5, 6], n: {list(range(1000, 1100))}}}
    trials: 100
    batch: 10
"""
BARE = """
rule all:
    input: expand("out/{i}", i=range(10_000))
rule one:
    output: "out/{i}"
    shell: "touch {output}"
"""


def dry_run(folder: str, *arguments: str | Path) -> int:
    command = [sys.executable, "-m", "snakemake", "--dry-run", "--cores", "1", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return int(re.findall(r"total\s+(\d+)", done.stdout + done.stderr)[-1])


def run() -> Iterator[Ratio]:
    snakefile = Path(__file__).parents[1] / "Snakefile"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(SWEEP)
        Path(folder, "bare.smk").write_text(BARE)
        ours, jobs = timed(
            lambda: dry_run(folder, "-s", snakefile, "--configfile", "sweep.yaml"), 2
        )
        bare, bare_jobs = timed(lambda: dry_run(folder, "-s", "bare.smk"), 2)
    yield Ratio("Dry run / bare Snakemake", ours, bare, f"{jobs:,} and {bare_jobs:,} jobs")
