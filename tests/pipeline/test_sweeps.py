import re

import numpy as np
import pandas as pd
import pytest
import yaml

import datarich as dr
from tests.pipeline.harness import ROOT, TOY, jobs, snakemake, toy_sweep


@pytest.mark.long
def test_the_shipped_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    files = sorted((ROOT / "examples" / "sweeps").glob("*.yaml"))
    snakemake(tmp_path, "--configfile", *files)
    means = {}
    for name in (name for file in files for name in yaml.safe_load(file.read_text())["sweeps"]):
        assert (tmp_path / "results" / "sweeps" / name / "plot.png").stat().st_size > 10_000
        table = "performance.csv" if name == "planted" else "summary.csv"
        means[name] = pd.read_csv(tmp_path / "results" / "sweeps" / name / table)
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs" / "sweeps.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL).group(1), {})
    box = means["box"].query("quantity == 'error'").pivot(index="n", columns="dim", values="value")
    assert (box.loc[1000] / box.loc[100_000]).between(6, 16).all()
    oracle = means["shapes"].query("quantity == 'coverage' and estimator == 'oracle'")
    assert oracle["value"].between(0.93, 0.97).all()
    bias = means["planted"].query("measure == 'bias' and confounding == 1")
    assert bias.groupby("method")["value"].mean().abs().idxmin() == "default"
    mild = means["tilted"].query("quantity == 'covered' and tilt == 0.5")
    np.testing.assert_allclose(mild["value"], mild["level"], atol=0.09)


@pytest.mark.long
def test_methods_see_the_same_data_and_failures_are_counted(tmp_path):
    cases = {"shift": [0, "1e1"], "fail_above": [None, 0.25]}
    results = toy_sweep(tmp_path, method=cases, trials=30, batch=30)
    snakemake(tmp_path, *TOY)
    trials = pd.read_parquet(results / "trials.parquet")
    whole = trials[trials["fail_above"].isna()].pivot(index="trial", columns="shift", values="mean")
    np.testing.assert_allclose(whole[10], whole[0] + 10)
    assert set(trials["note"]) == {"", "too low", "did not converge"}

    row = pd.read_csv(results / "summary.csv").query("shift == 0 and fail_above > 0").iloc[0]
    kept = whole[0][whole[0].abs() <= 0.25]
    assert (row["trials"], row["failed"]) == (len(kept), 30 - len(kept))
    assert (row["value"], row["mc_se"]) == pytest.approx((kept.mean(), kept.sem()), rel=1e-5)


@pytest.mark.long
def test_only_new_work_is_scheduled_and_stable_names_follow_the_config(tmp_path):
    table = toy_sweep(tmp_path, trials=3) / "summary.csv"
    snakemake(tmp_path, *TOY)
    first = table.read_bytes()

    toy_sweep(tmp_path, trials=4, data={"n": [10, 20]})
    planned = snakemake(tmp_path, *TOY, "--dry-run")
    assert jobs(planned)["estimate"] == 1 + 2
    assert table.read_bytes() == first
    snakemake(tmp_path, *TOY)
    second = table.read_bytes()
    assert second != first

    toy_sweep(tmp_path, trials=3)
    assert set(jobs(snakemake(tmp_path, *TOY))) == {"report_sweep", "all"}
    assert table.read_bytes() == first

    # Other cores, batches and storage of samples, and no earlier run.
    other = toy_sweep(tmp_path / "other", trials=4, data={"n": [10, 20]}, batch=4)
    snakemake(tmp_path / "other", *TOY, "--config", "store_samples=true", cores=1)
    assert (other / "summary.csv").read_bytes() == second


@pytest.mark.long
def test_a_setting_may_mix_words_and_numbers(tmp_path, monkeypatch):
    results = toy_sweep(tmp_path, method={"rank": ["auto", 3]}, trials=2)
    study = tmp_path / "toy.py"
    study.rename(tmp_path / "mixed.py").write_text(
        (ROOT / "tests/pipeline/toy.py")
        .read_text()
        .replace("shift:", "rank: int | str = 1\n    shift:")
    )
    config = tmp_path / "sweep.yaml"
    config.write_text(config.read_text().replace("study: toy", "study: mixed"))
    snakemake(tmp_path, *TOY)
    trials = pd.read_parquet(results / "trials.parquet")
    assert list(trials["rank"]) == ["auto", "auto", "3", "3"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert dr.replay(trials.iloc[3]).results["mean"] == trials["mean"][3]


@pytest.mark.long
def test_kept_samples_reach_their_own_cell_and_a_damaged_batch_is_run_again(tmp_path):
    def means(sizes, *options):
        table = toy_sweep(tmp_path, data={"n": sizes}, batch=None) / "summary.csv"
        output = snakemake(tmp_path, *TOY, *options, "--config", "store_samples=true")
        assert jobs(output)["estimate"] == 1
        return pd.read_csv(table).set_index("n")["value"].to_dict()

    first = means([5, 1000], "--notemp")
    assert means([1000, 5], "--notemp", "--forcerun", "estimate") == first
    assert means([1000], "--forcerun", "estimate") == {1000: first[1000]}
    (batch,) = tmp_path.glob("results/cache/results/toy/*.npz")
    batch.write_bytes(b"")
    assert means([1000], "--forcerun", "collect") == {1000: first[1000]}
