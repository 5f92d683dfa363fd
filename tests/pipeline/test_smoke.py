"""The whole pipeline at scale=smoke, into a folder with spaces and accents."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from tests.pipeline.harness import ROOT, jobs, snakemake

FIGURES = ["1_1", "2_1", "3_7_1", "4_3_2", "4_6_1", "4_6_2", "4_H_1"]
NAME = "résultats d'été 2"
SMOKE = ["--config", "scale=smoke", f"outdir={NAME}"]
ONE = [*SMOKE, "run=[figure_4_3_2]"]


@pytest.fixture(scope="module")
def outdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    snakemake(folder, *SMOKE)
    return folder / NAME


@pytest.fixture(scope="module")
def one_figure(tmp_path_factory):
    """Its folder, and the jobs that made it."""
    folder = tmp_path_factory.mktemp("one")
    return folder / NAME, jobs(snakemake(folder, *ONE))


def values(outdir, figure, quantity, index):
    table = pd.read_csv(outdir / "tables" / f"figure_{figure}.csv")
    assert not table["failed"].any()
    return table[table["quantity"] == quantity].set_index(index)["value"]


def test_every_output_is_made_and_no_sample_is_left(outdir):
    for figure in FIGURES:
        assert (outdir / "figures" / f"figure_{figure}.pdf").read_bytes().startswith(b"%PDF")
        assert (outdir / "figures" / f"figure_{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert " trials. " in (outdir / "figures" / f"figure_{figure}.txt").read_text("utf-8")
    assert not [*outdir.rglob("*.pickle"), *outdir.rglob("*-partial")]
    assert "Nothing to be done" in snakemake(outdir.parent, *SMOKE)


def test_the_rule_graph_is_the_readmes_before_and_after_a_run(outdir, tmp_path):
    def edges(folder):
        graph = snakemake(folder, *SMOKE, "--rulegraph", "dot")
        names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
        return {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}

    shown = re.findall(r"(\w+) --> (\w+)", (ROOT / "README.md").read_text("utf-8"))
    assert edges(outdir.parent) == edges(tmp_path) == set(shown)


@pytest.mark.long
def test_forcing_repeats_the_jobs_that_made_a_result(one_figure):
    outdir, first = one_figure
    figure = f"{NAME}/figures/figure_4_3_2.pdf"
    assert jobs(snakemake(outdir.parent, figure, *ONE, "--force", "-n")) == {"draw": 1}
    assert jobs(snakemake(outdir.parent, *ONE, "--forcerun", "estimate", "-n")) == first


def test_a_figure_tells_its_settings(outdir):
    settings = json.loads((outdir / "figures" / "figure_2_1.json").read_bytes())
    assert (settings["scale"], settings["seed"]) == ("smoke", 0)
    assert list(settings["experiments"]) == ["frobenius", "max", "nuclear"]


def test_simpsons_paradox_appears(outdir):
    slopes = values(outdir, "1_1", "slope", "group")
    assert slopes["pooled"] > 1
    np.testing.assert_allclose(slopes[["type_0", "type_1"]], -2, atol=0.35)


def test_screening_converges_at_the_parametric_rate(outdir):
    exponents = values(outdir, "2_1", "exponent_n", "experiment")
    assert exponents.between(-0.8, -0.2).all()
    assert exponents.mean() == pytest.approx(-0.5, abs=0.1)


def test_imputation_improves_with_units_and_outcomes(outdir):
    assert values(outdir, "3_7_1", "interaction_error_exponent", "dim").between(-0.7, -0.2).all()
    fields = values(outdir, "3_7_1", "worst_field_error", ["dim", "n"])
    assert (fields[32] < fields[16]).all()
    # The mean of four squares of uniform errors on [0.9, 1].
    np.testing.assert_allclose(
        values(outdir, "3_7_1", "mean_uncorrected_error", "n"), 3.613, atol=0.02
    )


def test_doubly_robust_intervals_cover_and_have_the_least_bias(outdir):
    coverage = values(outdir, "4_6_2", "mean_coverage", ["variance", "units"]).sort_index()
    assert coverage["estimated"].between(0.93, 0.98).all()
    assert coverage["true"].is_monotonic_increasing
    bias = pd.read_csv(outdir / "tables" / "figure_4_H_1.csv").query("quantity == 'bias'")
    # In Monte Carlo errors, since at this size the noise in a bias is as large as the bias.
    squares = ((bias["value"] / bias["mc_se"]) ** 2).groupby(bias["estimator"]).mean()
    assert squares["dr"] < min(squares["oi"], squares["ipw"])
    shares = values(outdir, "4_6_1", "bin", "experiment").groupby(level=0).sum()
    np.testing.assert_allclose(shares, 1, atol=1e-4)


def test_the_report_is_offline_and_in_order(outdir):
    claims = pd.read_csv(outdir / "claims.csv")
    assert list(claims) == ["id", "figure", "claim", "thesis", "measured", "mc_se", "verdict"]
    assert claims["id"].is_unique
    assert set(claims["verdict"]) <= {"reproduced", "differs", "inconclusive"}
    page = (outdir / "report.html").read_text("utf-8")
    headings = [
        "What we found",
        "Verdicts",
        *(f"Figure {name.replace('_', '.')}" for name in FIGURES),
    ]
    headings += ["Departures from the text", "Provenance"]
    assert re.findall("<h2.*>(.*)</h2>", page) == headings
    assert page.count('src="data:image/png') == page.count("src=") == len(FIGURES)
    assert all(f'id="{name}"' in page for name in claims["id"])


def test_provenance_records_the_run(outdir):
    record = json.loads((outdir / "provenance.json").read_bytes())
    assert record["config"]["scale"] == "smoke"
    assert record["packages"]["numpy"] == np.__version__
    assert record["blas"]
    assert record["cpu"]
    assert list(record["stages"]) == ["generate", "estimate", "aggregate", "draw"]
    assert record["stages"]["generate"]["jobs"] == record["stages"]["estimate"]["jobs"] == 10
    assert all(0 < stage["peak_memory_mb"] < 2000 for stage in record["stages"].values())


@pytest.mark.parametrize("experiment", ["nuclear", "imputation", "ranks_5_3"])
def test_a_trial_replays_from_its_row(outdir, experiment):
    row = pd.read_parquet(next(outdir.glob(f"cache/trials/{experiment}-*.parquet"))).iloc[-1]
    for name, value in dr.replay(row).results.items():
        np.testing.assert_array_equal(value, row[name])
    with pytest.raises(dr.InputError, match="trial_seed"):
        dr.replay(dict(row) | {"trial": 0})


def test_snakemakes_own_report_has_the_captions(outdir):
    snakemake(outdir.parent, "--report", "engine.html", *SMOKE)
    assert "illustrated with simulated patients" in (outdir.parent / "engine.html").read_text(
        "utf-8"
    )


@pytest.mark.long
def test_the_extensions_are_drawn_and_leave_the_rest_alone(one_figure):
    outdir, _ = one_figure
    output = snakemake(outdir.parent, "extensions", *SMOKE, "extensions=[default_staggered]")
    assert jobs(output)["draw"] == 1
    table = pd.read_csv(outdir / "tables" / "default_staggered.csv")
    coverage = table.query("quantity == 'period_coverage'").set_index("experiment")["value"]
    assert coverage["staggered"] > 0.85 > coverage["staggered_rivals"]
    assert (outdir / "figures" / "figure_4_3_2.pdf").exists()
    record = json.loads((outdir / "provenance_extensions.json").read_bytes())
    assert record["config"]["extensions"] == ["default_staggered"]
    assert record["stages"]["estimate"]["jobs"] == 2


@pytest.mark.long
def test_theorems_and_readings_get_verdicts_of_their_own(one_figure):
    outdir, _ = one_figure
    snakemake(outdir.parent, "theorems", "sensitivity", *ONE, "theorems=[theorem_corollary_4_2]")
    assert "corollary-4.2-outcomes" in set(pd.read_csv(outdir / "theorems" / "claims.csv")["id"])
    assert ">Corollary 4.2</h2>" in (outdir / "theorems" / "report.html").read_text("utf-8")
    readings = pd.read_csv(outdir / "sensitivity.csv").pivot(columns="reading", index="id")
    assert list(readings["measured"]) == ["other_factors_4_3_2", "ours"]
    assert (readings["measured"].diff(axis=1)["ours"] != 0).any()
