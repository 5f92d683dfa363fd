"""Invented files through the commands, each with the result of its clean twin, or the truth."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.cli import main
from datarich.commands.effects import Analysis
from datarich.commands.effects_answer import has_percentage
from tests.test_cases import CASES

ROLES = ["--unit", "region", "--measurement", "year", "--treatment", "d", "--outcome", "y"]
CS = "callaway-santanna"


def run(command, file, out, *options):
    return main([command, str(CASES / file), *ROLES, *map(str, options), "--out", str(out)])


def fit(file, method=None, **options):
    roles = {"unit": ["region"], "measurement": "year", "treatment": "d", "outcome": "y"}
    path = CASES / (file if "." in file else f"{file}.csv.gz")
    return dr.treatment_effects(Analysis(file=str(path), **roles | options).panel(), method=method)


@pytest.mark.parametrize(
    ("file", "options", "estimate", "se"),
    [
        ("treatment_code", {"missing": ["d=-999"]}, 1.98, 0.07),
        ("treatment_yes_no.dta", {}, 1.99, 0.07),
        ("unit_full_width", {}, 3.63, 0.09),
        ("seasons_newest_first", {}, 3.445, 0.08),
        ("packed.xlsb", {}, 1.995, 0.12),
        ("cs_trimmed", {"method": CS, "covariates": ["x"]}, 2.07, 0.83),
        ("rows_per_cell", {"method": CS, "average_rows": True}, 1.88, 0.13),
        ("rows_per_cell", {"method": "synthetic-did", "average_rows": True}, 1.97, 0.11),
        ("weights_zero_one", {"method": "synthetic-did", "weights": "w"}, 1.91, 0.07),
    ],
)
def test_the_overall_effect(file, options, estimate, se):
    row = fit(file, **options).table("overall").iloc[0]
    assert [row["estimate"], row["se"]] == pytest.approx([estimate, se], abs=0.005)


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("treatment_code.csv.gz", [], "'d' is -999 in lines 9, 102, 205, 292"),
        ("arm_NA.csv.gz", ["--control", "saline"], "'d' is NA in lines"),
        ("unit_two_exports.csv.gz", [], "more than one row for year 2015"),
        ("total_row.csv.gz", [], "has a total, which is not a unit"),
        ("seasons_newest_first.csv.gz", ["--order", "rows"], "goes back in time"),
        ("cut_short.xls", [], "cannot read"),
        ("treatment_code.csv.gz", ["--missing", "-999"], "COLUMN=VALUE"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_cause(tmp_path, capfd, file, options, message):
    assert run("effects", file, tmp_path, *options) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line


def test_every_command_has_the_guards(tmp_path, capsys):
    power = "--treated-units", 3, "--duration", 2, "--lift", 5
    assert run("power", "treatment_code.csv.gz", tmp_path, *power) == 1
    assert run("counterfactuals", "treatment_code.csv.gz", tmp_path, "--plan", "p.csv") == 1
    file = str(CASES / "treatment_code.csv.gz")
    assert main(["family", file, "--columns", "d", "y", "--graph", "--out", str(tmp_path)]) == 1
    assert capsys.readouterr().err.count("'d' is -999") == 3


def test_an_arm_called_na():
    row = fit("arm_NA", control="saline", as_is=["d"]).table("arm").loc["NA"]
    assert [row["estimate"], row["se"]] == pytest.approx([5.04, 0.08], abs=0.005)


@pytest.mark.parametrize(("outcome", "shown"), [("leads", True), ("wageLog", False)])
def test_the_values_decide_on_a_percentage_and_not_the_name(outcome, shown):
    found = fit("percent_names", outcome=outcome)
    relative = found.table("overall", scale="relative").set_axis(["relative"])
    for name in ("lsales", "sales"):
        found.panel.outcome_name = name
        assert (
            has_percentage(found, {"overall": found.table("overall"), "scales": relative}) == shown
        )


def test_an_absent_period_of_adoption_is_event_time_zero():
    table = fit("adopted_period_absent", treatment=None, adopted="first").table("event_time")
    assert np.isnan(table.loc[0, "estimate"])
    assert table.loc[1, "estimate"] == pytest.approx(1.99, abs=0.005)


def test_weights_of_one_change_nothing_in_an_unbalanced_panel():
    tables = [fit("cs_weights_one", CS, weights=w).table("overall") for w in ("w", None)]
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["estimate"].item() == pytest.approx(2.58, abs=0.005)


def test_a_lack_of_overlap_is_named():
    row = fit("cs_no_overlap", CS, covariates=["x"]).table("overall").iloc[0]
    assert np.isnan(row["estimate"])
    assert "no overlap" in row["note"]


def test_donors_of_very_different_sizes_are_matched_exactly():
    found = fit("synthetic_sizes", "synthetic-control")
    assert found.table("overall")["estimate"].item() == pytest.approx(2, abs=0.005)
    assert (found.control_weights()["weight"] > 1e-4).sum() == 3


def test_the_breakdown_names_its_leads(tmp_path, capsys):
    assert run("effects", "early_jump.csv.gz", tmp_path, "--method", CS) == 0
    assert "2.8 times the most that they did in the 4 periods before" in capsys.readouterr().out


def test_a_label_changes_only_words(tmp_path):
    options = "--covariates", "size", "--specification", CASES / "modifier.yaml"
    assert run("effects", "modifier.csv.gz", tmp_path, *options, "--label", "size=Area") == 0
    assert pd.read_csv(tmp_path / "overall.csv")["estimate"].item() == pytest.approx(1.87, abs=0.01)
    assert "modifiers: [size]" in (tmp_path / "specification.yaml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "rank: 2020-13-45",
        "anticipation: 12345678901234567890",
        "anticipation: 99999",
        "factor_periods: 12345678901234567890",
        "modifiers: [[a]]",
        "estimator: [a]",
        "[" * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_specification_is_one_error(tmp_path, capsys, text):
    (file := tmp_path / "s.yaml").write_text(text)
    assert run("effects", "early_jump.csv.gz", tmp_path / "out", "--specification", file) == 1
    assert capsys.readouterr().err.count("\n") == 1


def slope(tmp_path, file, dose, *options):
    plan = pd.DataFrame({"year": range(2008, 2018), "d": dose})
    plan.to_csv(tmp_path / "plan.csv", index=False)
    assert run("counterfactuals", file, tmp_path, "--plan", tmp_path / "plan.csv", *options) == 0
    return pd.read_csv(tmp_path / "parameters.csv").loc[0, ["estimate", "se"]].tolist()


def test_cells_of_weight_zero_are_not_fitted(tmp_path):
    found = slope(tmp_path, "spend_weight_zero.csv.gz", 55, "--weights", "w")
    assert found == pytest.approx([0.49, 0.01], abs=0.005)
    comparison = pd.read_csv(tmp_path / "comparison.csv", index_col=0)
    assert comparison.loc["two-way fixed effects", "estimate"] == pytest.approx(2.77, abs=0.005)


def test_no_count_from_no_exposure_is_left_out(tmp_path):
    found = slope(tmp_path, "exposure_zero.csv.gz", 0, "--exposure", "n")
    assert found == pytest.approx([-0.40, 0.03], abs=0.005)


def test_a_plan_that_shows_a_change_is_refused(tmp_path, capsys):
    plan = CASES / "plan_percent.xlsx"
    assert run("counterfactuals", "spend.csv.gz", tmp_path, "--plan", plan) == 1
    assert "not changes to them, in lines 2, 3, such as '+10%'" in capsys.readouterr().err


def test_covariates_may_have_more_lags_than_the_check_of_drift_tries():
    rng = np.random.default_rng(0)
    x, a, e = rng.normal(size=(3, 80, 14))
    y = a + np.roll(x, 2, axis=1) + e + rng.normal(size=(80, 1)) * np.arange(14)
    found = dr.fit_dynamic_panel(dr.Panel(y, a, covariates={"x": x}), covariate_lags=2)
    assert found.specification.basis
    assert found.table().loc["treatment", "estimate"] == pytest.approx(1, abs=0.1)
    assert len(found.checks())
