"""The output folder: nothing of the user's is lost, and only what is asked for is replaced."""

import errno
import fcntl
import shutil

import pytest

import datarich as dr
from datarich.studies.engine.outdir import Outdir
from tests.pipeline.harness import TOY, jobs, snakemake, toy_sweep
from tests.release import unpack

FIGURE = ["paper/figures/figure_1_1.pdf", "--config", "scale=smoke", "outdir=paper"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.long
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
def test_a_run_leaves_alone_what_it_was_not_asked_for(tmp_path):
    results = toy_sweep(tmp_path, trials=2)
    with (tmp_path / "sweep.yaml").open("a") as config:
        config.write("  other: {study: toy, trials: 2}\n")
    snakemake(tmp_path, *TOY)
    before = contents(results)
    shutil.rmtree(tmp_path / "results" / "cache")
    assert "Nothing to be done" in snakemake(tmp_path, *TOY)
    other = ["results/sweeps/other/summary.csv", *TOY, "--config", "seed=1"]
    assert jobs(snakemake(tmp_path, *other))["estimate"] == 1
    assert contents(results) == before
    assert jobs(snakemake(tmp_path, *TOY, "--config", "seed=1", "-n"))["report_sweep"] == 1


@pytest.mark.long
def test_a_result_stays_until_its_replacement_is_whole(tmp_path):
    results = toy_sweep(tmp_path, trials=2)
    snakemake(tmp_path, *TOY)
    before = contents(results)
    toy_sweep(tmp_path, trials=2, data={"n": [10, 20]})
    assert "Wrote" not in snakemake(tmp_path, *TOY, "--touch")
    assert contents(results) == before
    (tmp_path / "crash").touch()
    snakemake(tmp_path, *TOY, succeeds=False)
    assert contents(results) == before
    (tmp_path / "crash").unlink()
    toy_sweep(tmp_path, trials=2, data={"n": [10, 20]}, plot={"y": "absent"})
    assert "report_sweep" in snakemake(tmp_path, *TOY, succeeds=False)
    assert contents(results) == before


def test_a_folder_of_release_0_1_stops_the_run_and_loses_nothing(tmp_path):
    results = toy_sweep(unpack(tmp_path))
    before = contents(results)
    refusal = snakemake(tmp_path, *TOY, succeeds=False).splitlines()[-1]
    assert "results/sweeps/toy/summary.csv" in refusal
    assert contents(results) == before


def test_the_lock_needs_no_flock(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    first = Outdir(tmp_path)
    first.begin([], conda=False)
    with pytest.raises(dr.DatarichError, match="another run is using"):
        Outdir(tmp_path).begin([], conda=False)
