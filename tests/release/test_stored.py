import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import datarich as dr
from datarich.cli import analysis_of, main
from tests.pipeline.harness import snakemake
from tests.release import unpack

ROLES = ["panel.csv", "--unit", "unit", "--measurement", "period", "--outcome", "y"]


@pytest.fixture
def enter(tmp_path, monkeypatch):
    unpack(tmp_path, "stored")
    return lambda version: monkeypatch.chdir(tmp_path / f"version_{version}")


@pytest.mark.parametrize("design", ["adoption", "switching", "dose"])
def test_a_stored_specification_holds_its_choices(enter, design):
    enter(3)
    stored = yaml.safe_load(Path(design, "specification.yaml").read_text())
    options = ["--treatment", design, "--specification", f"{design}/specification.yaml"]
    analysis = analysis_of(["effects", *ROLES, *options, "--out", "."])[2]
    fit = dr.treatment_effects(analysis.panel(), method=analysis._stated())
    now = fit.specification.values()
    assert {name: now[name] or None for name in stored} == {n: v or None for n, v in stored.items()}
    before = pd.read_csv(f"{design}/overall.csv").iloc[0]
    estimate = fit.table("overall", before["estimand"])["estimate"].item()
    assert estimate == pytest.approx(before["estimate"], abs=before["se"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("version", "command", "out", "options"),
    [
        (2, "effects", "adoption", "--treatment adoption"),
        (3, "counterfactuals", "plan", "--treatment dose --plan plan.csv --specification s.yaml"),
    ],
)
def test_a_command_replaces_its_stored_results(enter, version, command, out, options):
    enter(version)
    if version == 3:
        shutil.copy(f"{out}/specification.yaml", "s.yaml")
        options += " --ignore-checks"
    before = pd.read_csv(f"{out}/overall.csv")
    assert main([command, *ROLES, *options.split(), "--out", out]) == 0
    after = pd.read_csv(f"{out}/overall.csv")
    assert set(before) <= set(after)
    assert after["estimate"].item() == pytest.approx(
        before["estimate"].item(), abs=before["se"].item()
    )


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_comparison_replays(enter, version):
    enter(version)
    for _, row in pd.read_parquet("results/sweeps/methods/trials.parquet").iterrows():
        np.testing.assert_allclose(dr.replay(row).results["estimate"], row["estimate"], atol=1e-3)


@pytest.mark.long
def test_a_run_takes_up_a_stored_folder(enter):
    enter(3)
    before = pd.read_csv("results/sweeps/methods/performance.csv").query("measure != 'seconds'")
    snakemake(".", "--configfile", "compare.yaml")
    after = pd.read_csv("results/sweeps/methods/performance.csv").loc[before.index]
    np.testing.assert_allclose(after["value"], before["value"], atol=1e-3)
