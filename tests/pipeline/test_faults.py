import os
import re
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.core.seeds import derive_seed
from tests.pipeline.harness import COMMAND, TOY, jobs, snakemake, toy_sweep


@pytest.mark.long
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
        snakemake(tmp_path, "partial", *TOY)
        assert first.poll() is None
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")}
    assert len(finished) == 2
    so_far = tmp_path / "results/partial/sweeps/toy"
    assert "They have 4 of 8 trials" in (so_far / "report.html").read_text("utf-8")
    assert pd.read_csv(so_far / "summary.csv").iloc[0][["partial_results", "trials"]].tolist() == [
        True,
        4,
    ]
    assert not list(results.glob("*"))

    assert jobs(snakemake(tmp_path, *TOY))["estimate"] == 2
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    seeds = [derive_seed(0, "toy", {"n": 10}, trial) for trial in range(8)]
    expected = [np.random.default_rng(seed).normal(size=10).mean() for seed in seeds]
    assert pd.read_parquet(results / "trials.parquet")["mean"].tolist() == expected


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("full", "File too large"),
        ("crash", "ZeroDivisionError: a fault in"),
        ("barren", "ValueError: no sample"),
    ],
)
def test_a_failing_job_leaves_no_output_and_names_its_log(tmp_path, fault, message):
    toy_sweep(tmp_path, data={"n": 1000}, trials=2)
    (tmp_path / fault).touch()
    stored = ["--config", "store_samples=true"] if fault == "full" else []
    output = snakemake(tmp_path, *TOY, *stored, succeeds=False)
    logs = re.findall(r"log: (\S+) \(check log", output)
    assert message in output
    assert any(message in (tmp_path / log).read_text() for log in logs)
    left = {path.suffix for path in (tmp_path / "results").rglob("*.*") if path.is_file()}
    assert not left & {".npz", ".datarich-partial", ".csv", ".parquet", ".pickle"}


@pytest.mark.long
def test_a_crash_in_some_trials_is_counted_and_replays(tmp_path, monkeypatch):
    results = toy_sweep(tmp_path, trials={"measure": "mean", "mc_se": 0.04, "cap": 500}, batch=100)
    (tmp_path / "singular").touch()
    (tmp_path / "rare.py").write_text("import os; os.abort()")
    snakemake(tmp_path, *TOY)
    failed = pd.read_parquet(results / "trials.parquet").query("not converged")
    assert 0 < len(failed) == pd.read_csv(results / "summary.csv")["failed"].item()
    assert pd.read_csv(results / "summary.csv")["mc_se"].item() <= 0.04
    assert "Nothing to be done" in snakemake(tmp_path, *TOY, "--dry-run")
    singular, aborted = (rows.iloc[0] for _, rows in failed.groupby("note"))
    assert singular["note"] == "LinAlgError: Singular matrix"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert isinstance(dr.replay(singular).crash, np.linalg.LinAlgError)
    assert dr.replay(aborted).results["note"] == aborted["note"]
    assert "signal 6" in aborted["note"]
    (tmp_path / "rare.py").write_text("MENDED = True")  # Only trials that died had loaded it.
    assert jobs(snakemake(tmp_path, *TOY, "--dry-run"))["estimate"]


@pytest.mark.long
def test_a_declared_file_and_the_code_decide_what_is_current(tmp_path):
    results = toy_sweep(tmp_path, trials=2)
    (tmp_path / "offset").write_text("100")
    (tmp_path / "swap").touch()
    assert "offset changed during the run" in snakemake(tmp_path, *TOY, succeeds=False)
    (tmp_path / "swap").unlink()
    snakemake(tmp_path, *TOY)
    assert pd.read_csv(results / "summary.csv")["value"].item() == pytest.approx(100, abs=1)
    for file, edit in (("offset", "0"), ("toy.py", "\nEDITED = 1\n")):
        text = (tmp_path / file).read_text()
        (tmp_path / file).write_text(text + edit)
        assert jobs(snakemake(tmp_path, *TOY, "--dry-run"))["estimate"] == 1
        (tmp_path / file).write_text(text)
    assert "Nothing to be done" in snakemake(tmp_path, *TOY, "--dry-run")
    records = "".join(path.read_text() for path in tmp_path.glob("results/.datarich/loaded/*/*"))
    assert "workflow:scripts/estimate.py" in records


def test_a_repeated_option_is_refused(tmp_path):
    output = snakemake(tmp_path, "--config", "seed=1", "--config", "scale=smoke", succeeds=False)
    assert output.splitlines()[-1].endswith("write it once, as --config seed=1 scale=smoke")


def test_a_bad_config_stops_before_any_job(tmp_path):
    output = snakemake(tmp_path, "--config", "sede=1", succeeds=False)
    assert output.splitlines()[-1] == "error: sede: unknown key; did you mean 'seed'?"
    assert "File " not in output
    assert not (tmp_path / "results").exists()
