import re
import subprocess

import pandas as pd
import pytest

import datarich as dr
from tests.pipeline.harness import TOY, jobs, manuals_example, snakemake, toy_sweep

METHODS = {
    "middle": {"call": "middle.median", "label_": ["<b>&$x_1$", "=1+1"]},
    "picky": {"call": "picky.mean"},
}
MEDIAN = "import numpy\ndef median(sample, label_): return numpy.median(sample['x'])\n"
MEAN = """
def mean(sample):
    x = sample["x"]
    return {"estimate": x.mean() if x[0] < 1 else 1 / 0, "se": x.std(ddof=1) / len(x) ** 0.5}
"""


def methods_sweep(folder, **entry):
    results = toy_sweep(folder, **{"batch": None, "trials": 40, "data": {"n": [10, 40]}} | entry)
    (folder / "middle.py").write_text(MEDIAN)
    (folder / "picky.py").write_text(MEAN)
    return results


@pytest.mark.long
def test_methods_share_jobs_and_rerun_alone(tmp_path, monkeypatch):
    results = methods_sweep(tmp_path, methods=METHODS)
    output = snakemake(tmp_path, *TOY)
    assert jobs(output)["generate"] == jobs(output)["estimate"] == 2
    assert "results/sweeps/toy/report.html" in output
    trials = pd.read_parquet(results / "trials.parquet")
    picky = trials.query("method == 'picky' and n == 10")
    table = pd.read_csv(results / "performance.csv").query("method == 'picky' and n == 10")
    values = table.set_index("measure")["value"]
    assert values["bias"] == pytest.approx(picky["estimate"].mean(), rel=1e-5)
    assert 0 < values["failed"] == pytest.approx(1 - picky["converged"].mean())
    page = (results / "report.html").read_text("utf-8")
    assert "ZeroDivisionError: division by zero" in page and "<b>" not in page
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert dr.replay(trials.iloc[5]).results["estimate"] == trials["estimate"][5]

    other = methods_sweep(tmp_path / "other", methods=METHODS, batch=25)
    snakemake(tmp_path / "other", *TOY)
    for name in ("trials.parquet", "comparisons.csv", "performance.tex", "plot.png"):
        assert (other / name).read_bytes() == (results / name).read_bytes()

    (tmp_path / "picky.py").write_text(MEAN.replace("< 1", "< 2"))
    planned = snakemake(tmp_path, *TOY, "--dry-run")
    assert jobs(planned)["estimate"] == 1
    assert re.search(r"Expect about \d+ s of CPU time, about \d+ MB of memory", planned)

    methods_sweep(tmp_path, trials={"mc_se": 0.03, "measure": "mean", "cap": 500})
    snakemake(tmp_path, *TOY)
    assert not (results / "performance.csv").exists()
    summary = pd.read_csv(results / "summary.csv")
    assert summary["trials"][0] > summary["trials"][1] == 50 and (summary["mc_se"] <= 0.03).all()


@pytest.mark.tools
def test_the_manuals_example_with_r_and_latex(tmp_path):
    snakemake(tmp_path, *manuals_example(tmp_path, 4))
    trials = pd.read_parquet(tmp_path / "results/sweeps/mine/trials.parquet")
    assert trials["converged"].all() and trials["method"].nunique() == 4
    row = trials.query("method == 'theirs'").iloc[-1]
    sample = dr.replay(trials.query("method == 'thesis'").iloc[-1]).sample
    y, treated = sample["outcomes"], sample["treatments"]
    assert row["estimate"] == pytest.approx(y.mean(0, where=treated) - y.mean(0, where=~treated))

    hard = methods_sweep(
        tmp_path,
        methods=METHODS,
        data={"n": list(range(10, 30))},
        trials=3,
        table={"rows": ["n", "measure"], "columns": "method"},
    )
    snakemake(tmp_path, *TOY)
    tables = (hard / "performance.tex", tmp_path / "results/sweeps/mine/performance.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        + "".join(table.read_text() for table in tables)
        + r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log and "too large" not in log


OWN_STUDY = """
import multiprocessing
import warnings
from dataclasses import dataclass

import numpy as np

POOL = []


@dataclass(frozen=True)
class Data:
    units: int = 30


def generate(data, truth, rng):
    treated = np.outer(np.arange(data.units) < 10, np.arange(8) > 4)
    return {"outcomes": treated + rng.normal(size=treated.shape), "treatments": treated}


def target(sample, data, truth):
    return 1.0


def after(sample):
    if not POOL:
        POOL.append(multiprocessing.get_context("spawn").Pool(1))
    assert POOL[0].apply(abs, [-1]) == 1
    if sample["outcomes"][0, 0] > 0:
        warnings.warn("a high start")
    y = sample["outcomes"]
    return {"estimate": y[sample["treatments"]].mean(), "first": y[0, 0]}


def too_high(trial):
    return trial["estimate"] > trial["target"]
"""
OWN_SWEEP = """
sweeps:
  mine:
    study: mine
    methods: {default: , fe: {estimator: two-way-fixed-effects}, after: {call: mine.after}}
    measures: {too_high: mine.too_high}
    level: 0.5
    trials: 40
    plot: {y: [coverage, too_high, mean_first]}
"""


@pytest.mark.long
def test_a_study_of_data_and_a_target_with_measures_of_ones_own(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_STUDY)
    (tmp_path / "sweep.yaml").write_text(OWN_SWEEP)
    snakemake(tmp_path, *TOY)
    results = tmp_path / "results" / "sweeps" / "mine"
    trials = pd.read_parquet(results / "trials.parquet")
    values = pd.read_csv(results / "performance.csv").set_index(["method", "measure"])["value"]
    after = trials.query("method == 'after'")
    assert values["after", "too_high"] == pytest.approx((after["estimate"] > 1).mean())
    assert values["after", "mean_first"] == pytest.approx(after["first"].mean(), rel=1e-5)
    assert 0.3 < values["default", "coverage"] < 0.75 and 0.3 < values["fe", "coverage"] < 0.75
    assert after["warning_count"].tolist() == (after["first"] > 0).tolist()
    page = (results / "report.html").read_text("utf-8")
    assert f"{trials['warning_count'].sum()} of 120 trials gave warnings" in page
    assert "UserWarning: a high start" in page
