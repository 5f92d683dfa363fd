"""The CPU time of the pipeline's default run, beside that of the last release."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Ratio, released


def _seconds(root: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "snakemake", "-s", root / "Snakefile", "--cores", "2"]
        variables = os.environ | {"PYTHONPATH": str(root / "src"), "PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run() -> Iterator[Ratio]:
    with released() as earlier:
        seconds = _seconds(Path(__file__).parents[1]), _seconds(earlier)
    yield Ratio("The default run / the last release's", *seconds, "")
