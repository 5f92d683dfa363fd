"""Run by `.ci/slurm ./run pytest -m slurm`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipeline.harness import ROOT, TOY, manuals_example, snakemake, toy_sweep
from tests.test_manual import blocks

pytestmark = pytest.mark.slurm
SLURM = [
    *("--profile", ROOT / "profiles" / "slurm", "--latency-wait", 5),
    *("--slurm-init-seconds-before-status-checks", 2, "--seconds-between-status-checks", 2),
]


def requests(folder):
    """The memory in MB and the minutes of each job that was submitted from the folder."""
    command = ["squeue", "--noheader", "--states=all", "--sort=i", "--format=%Z %m %l"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.findall(rf"{re.escape(str(folder))} (\d+)M (\d+):00", lines)
    return [(int(memory), int(minutes)) for memory, minutes in found]


def test_a_lack_of_memory_is_retried_with_twice_the_requests_and_then_recorded(tmp_path):
    results = toy_sweep(tmp_path, trials=12, batch=12)
    (tmp_path / "greedy").touch()
    snakemake(tmp_path, *TOY, *SLURM, "--retries", 1)
    first, second = requests(tmp_path)
    assert second == (2 * first[0], 2 * first[1])
    assert "MemoryError: its process was killed" in (results / "report.html").read_text("utf-8")


def test_the_page_on_clusters_and_what_reaches_sbatch(tmp_path):
    """Its first two blocks install the package, and `.ci/wheel` runs those."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    hurried = " ".join(map(str, ["--profile slurm", *SLURM[2:]]))
    script = "".join(blocks("clusters.md", "sh")[2:]).replace("--profile slurm", hurried)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert not done.returncode, done.stderr.decode()[-3000:]
    assert (tmp_path / "results/partial/sweeps/box/report.html").exists()
    jobs = subprocess.check_output(["scontrol", "--oneliner", "show", "jobs"], text=True)
    ours = [set(line.split()) for line in jobs.splitlines() if f"WorkDir={tmp_path} " in line]
    asked = "Account=123456 NumNodes=1 NumTasks=1 NumCPUs=1 MinMemoryNode=900M TimeLimit=00:20:00"
    assert len(ours) == len(list(tmp_path.rglob("*.npz")))
    assert not any(set(asked.split()) - job for job in ours), ours


def test_the_manuals_methods_give_a_local_runs_trials(tmp_path):
    example = manuals_example(tmp_path, 4)
    snakemake(tmp_path, *example, *SLURM, "--config", "outdir=on the cluster")
    snakemake(tmp_path, *example, "--config", "outdir=local")
    for file in ("trials.parquet", "performance.tex"):
        cluster, local = (
            tmp_path / name / "sweeps/mine" / file for name in ("on the cluster", "local")
        )
        assert cluster.read_bytes() == local.read_bytes()
    assert len(requests(tmp_path)) == 3  # the study's own methods, the call and the command
    assert len({memory for memory, _ in requests(tmp_path)}) > 1
    assert not list(tmp_path.rglob("*.pickle"))
