import os
import re
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

from datarich.core.seeds import derive_seed
from tests.pipeline.harness import COMMAND, TOY, jobs, snakemake, toy_sweep


def test_a_second_run_is_refused_and_a_killed_one_resumes(tmp_path):
    results = toy_sweep(tmp_path, trials=8)
    (tmp_path / "hang").touch()
    command = [*COMMAND, *TOY, "--cores", "1"]
    first = subprocess.Popen(
        command, cwd=tmp_path, start_new_session=True, stderr=subprocess.DEVNULL
    )
    try:
        while not (tmp_path / "hanging").exists():
            assert first.poll() is None
            time.sleep(0.1)
        assert "another run is using results" in snakemake(tmp_path, *TOY, succeeds=False)
        assert first.poll() is None
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")}
    assert len(finished) == 2

    (tmp_path / "hang").unlink()
    assert jobs(snakemake(tmp_path, *TOY))["estimate"] == 2
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    seeds = [derive_seed(0, "toy", {"n": 10}, trial) for trial in range(8)]
    expected = [np.random.default_rng(seed).normal(size=10).mean() for seed in seeds]
    assert pd.read_parquet(results / "trials.parquet")["mean"].tolist() == expected


@pytest.mark.parametrize(
    ("fault", "message"), [("full", "File too large"), ("crash", "a fault in")]
)
def test_a_failing_job_leaves_no_output_and_names_its_log(tmp_path, fault, message):
    results = toy_sweep(tmp_path, data={"n": 1000}, trials=2)
    results.mkdir(parents=True)
    (results / "summary.csv").write_text("from other settings")
    (tmp_path / fault).touch()
    output = snakemake(tmp_path, *TOY, succeeds=False)
    log = re.search(r"log: (\S+) \(check log", output).group(1)
    assert message in (tmp_path / log).read_text()
    left = {path.suffix for path in (tmp_path / "results").rglob("*.*") if path.is_file()}
    assert not left & {".npz", ".partial", ".csv", ".parquet"}
    assert fault == "crash" or ".samples" not in left


def test_a_bad_config_stops_before_any_job(tmp_path):
    output = snakemake(tmp_path, "--config", "sede=1", succeeds=False)
    assert output.splitlines()[-1] == "error: sede: unknown key; did you mean 'seed'?"
    assert "File " not in output
    assert not (tmp_path / "results").exists()
