"""Run by `.ci/slurm ./run pytest -m slurm`."""

import re
import subprocess

import pytest

from tests.pipeline.harness import ROOT, TOY, manuals_example, snakemake, toy_sweep

pytestmark = pytest.mark.slurm
SLURM = [
    *("--profile", ROOT / "profiles" / "slurm", "--latency-wait", 5),
    *("--slurm-init-seconds-before-status-checks", 2, "--seconds-between-status-checks", 2),
]
SWEEPS = """
sweeps:
  family: {study: datarich.studies.simulations.family, data: {n: 2e5}, trials: 4, batch: 2}
  panel:
    study: datarich.studies.simulations.effects
    data: {units: 700, measurements: 700}
    trials: 2
    batch: 2
"""


def requests(folder):
    """The memory in MB and the minutes of each job that was submitted from the folder."""
    command = ["squeue", "--noheader", "--states=all", "--sort=i", "--format=%Z %m %l"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.findall(rf"{re.escape(str(folder))} (\d+)M (\d+):00", lines)
    return [(int(memory), int(minutes)) for memory, minutes in found]


def test_tables_equal_those_of_a_local_run(tmp_path):
    (tmp_path / "sweep.yaml").write_text(SWEEPS)
    snakemake(tmp_path, *TOY, *SLURM, "--config", "outdir=on the cluster")
    snakemake(tmp_path, *TOY, "--config", "outdir=local")
    for file in ("family/summary.csv", "panel/summary.csv", "panel/trials.parquet"):
        cluster, local = (tmp_path / name / "sweeps" / file for name in ("on the cluster", "local"))
        assert cluster.read_bytes() == local.read_bytes()
    assert len(requests(tmp_path)) == 3  # a job for each batch
    assert len({memory for memory, _ in requests(tmp_path)}) == 2
    assert not list(tmp_path.rglob("*.pickle"))


def test_requests_double_on_a_retry(tmp_path):
    toy_sweep(tmp_path, trials=2)
    (tmp_path / "crash").touch()
    snakemake(tmp_path, *TOY, *SLURM, "--retries", 1, succeeds=False)
    first, second = requests(tmp_path)
    assert second == (2 * first[0], 2 * first[1])


def test_the_manuals_methods_give_a_local_runs_trials(tmp_path):
    example = manuals_example(tmp_path, 4)
    snakemake(tmp_path, *example, *SLURM, "--config", "outdir=cluster")
    snakemake(tmp_path, *example, "--config", "outdir=local")
    for file in ("trials.parquet", "performance.tex"):
        cluster, local = (tmp_path / name / "sweeps/mine" / file for name in ("cluster", "local"))
        assert cluster.read_bytes() == local.read_bytes()
    assert len(requests(tmp_path)) == 3  # the study's own methods, the call and the command
