"""The output folder: nothing of the user's is lost, and nothing stale stays."""

import errno
import fcntl
import shutil

import pytest

import datarich as dr
from datarich.studies.engine.outdir import Outdir
from tests.pipeline.harness import TOY, jobs, snakemake, toy_sweep
from tests.release import unpack

FIGURE = ["paper/figures/figure_1_1.pdf", "--config", "scale=smoke", "outdir=paper"]


def test_a_users_files_are_never_removed_or_replaced(tmp_path):
    paper = tmp_path / "paper"
    (paper / "figures").mkdir(parents=True)
    own = ["report.html", "claims.csv", "figures/figure_2_1.pdf", "figures/.draft.tex.partial"]
    for name in own:
        (paper / name).write_text("mine")
    snakemake(tmp_path, *FIGURE)
    refusal = snakemake(tmp_path, *FIGURE[1:], succeeds=False).splitlines()[-1]
    assert all(f"paper/{name}" in refusal for name in own[:3])

    (paper / "tables" / "figure_1_1.csv").write_text("mine")
    assert "figure_1_1.csv; move" in snakemake(tmp_path, *FIGURE, "seed=1", succeeds=False)
    assert {(paper / name).read_text() for name in [*own, "tables/figure_1_1.csv"]} == {"mine"}


@pytest.mark.long
def test_without_the_cache_other_results_stay_until_they_are_stale(tmp_path):
    results = toy_sweep(tmp_path, trials=2)
    with (tmp_path / "sweep.yaml").open("a") as config:
        config.write("  other: {study: toy, trials: 2}\n")
    snakemake(tmp_path, *TOY)
    shutil.rmtree(tmp_path / "results" / "cache")
    one = ["results/sweeps/other/summary.csv", *TOY]
    assert jobs(snakemake(tmp_path, *one))["estimate_pack"] == 1
    assert len(list(results.iterdir())) == 5
    output = snakemake(tmp_path, *one, "--config", "seed=1")
    assert "Removed earlier results from results: " in output
    assert "sweeps/toy/summary.csv" in output
    assert not list(results.iterdir())


@pytest.mark.parametrize("cache", ["kept", "deleted"])
def test_a_folder_of_release_0_1_is_recognised(tmp_path, cache):
    results = toy_sweep(unpack(tmp_path))
    if cache == "deleted":
        shutil.rmtree(tmp_path / "results" / "cache")
    before = (results / "summary.csv").read_bytes()
    assert "Moved results of an earlier release" in snakemake(tmp_path, *TOY)
    (earlier,) = tmp_path.glob("results/.datarich/earlier-*/sweeps/toy/summary.csv")
    assert earlier.read_bytes() == (results / "summary.csv").read_bytes() == before
    assert (tmp_path / "results" / "figures" / "figure_1_1.pdf").exists()


def test_the_lock_needs_no_flock(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    first = Outdir(tmp_path)
    first.begin({}, [], conda=False)
    with pytest.raises(dr.DatarichError, match="another run is using"):
        Outdir(tmp_path).begin({}, [], conda=False)
