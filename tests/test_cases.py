"""Invented files that are easy to misread, each with its right answer. The effect is 2."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.cli import main
from datarich.data.source import PanelSource

CASES = Path(__file__).with_name("cases")
TOWNS = {"unit": "town", "measurement": "year", "treatment": "policy", "outcome": "jobs"}
SHOPS = {"unit": "shop", "measurement": "week", "treatment": "promo", "outcome": "sales"}


def panel(name, roles=TOWNS, **options):
    return dr.Panel.from_frame(pd.read_csv(CASES / f"{name}.csv.gz"), **roles | options)


def fit(name, roles=TOWNS, **options):
    return dr.treatment_effects(panel(name, roles, **options))


@pytest.mark.parametrize("name", ["event_blank_adoption", "event_blank_year"])
def test_adoption_is_read_from_the_treatments(name):
    """The effect is 1 plus the event time."""
    found = fit(name)
    assert list(found.ranks) == ["cohort 2008", "cohort 2010"]
    effects = found.table("event_time")["estimate"].dropna()
    np.testing.assert_allclose(effects, 1 + effects.index, atol=0.2)


def test_event_times_and_lags_count_absent_quarters():
    frame = pd.read_csv(CASES / "quarters_gap_event.csv.gz")
    dated = frame.assign(year=pd.PeriodIndex(frame["year"], freq="Q").to_timestamp())
    tables = [dr.treatment_effects(dr.Panel.from_frame(f, **TOWNS)) for f in (frame, dated)]
    pd.testing.assert_frame_equal(*(table.table("event_time") for table in tables))
    effects = tables[0].table("event_time")["estimate"].dropna()
    np.testing.assert_allclose(effects, 1 + effects.index, atol=0.3)
    with pytest.raises(dr.InputError, match="a lag is ambiguous"):
        dr.fit_dynamic_panel(dr.Panel.from_frame(frame, **TOWNS), lags=1)


@pytest.mark.parametrize(("name", "change"), [("fiscal_months", 0.087), ("week_numbers", 0.043)])
def test_periods_with_no_year_follow_the_rows(name, change):
    data = panel(name)
    model = dr.fit_dynamic_panel(data, fixed_effects="both", lags=1, treatment_lags=1)
    overall = model.effects(pd.Series({data.measurements[-1]: 1}), by="overall")
    assert overall["estimate"].item() == pytest.approx(change, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("two_digit_years", None),
        ("terms", "rows"),
        ("german_months", "rows"),
        ("fiscal_quarters", "rows"),
    ],
)
def test_staggered_adoption_under_other_labels(name, order):
    assert fit(name, order=order).table("overall")["estimate"].item() == pytest.approx(
        2.19, abs=5e-3
    )


def test_a_column_of_row_numbers_is_no_unit():
    overall = fit("row_id", unit="row").table("overall").iloc[0]
    assert np.isnan(overall["estimate"])
    assert "each unit has one cell" in overall["note"]


def test_one_treated_cluster_is_judged_by_its_past():
    overall = fit("one_treated_cluster", cluster="state").table("overall").iloc[0]
    by_unit = fit("one_treated_cluster").table("overall").iloc[0]
    assert overall["estimate"] == pytest.approx(by_unit["estimate"])
    assert by_unit["lower"] < 2 < by_unit["upper"]  # the planted effect
    assert overall["lower"] < 2 < overall["upper"]
    assert "judged from their past" in overall["note"]


def test_slips_in_the_data_are_named():
    assert "'Northfield.' has only 1 row, which 'Northfield' lacks" in repr(fit("unit_typo", SHOPS))
    with pytest.raises(dr.InputError, match="'jobs' is -999 in rows 14, 300, 700"):
        fit("minus_999")
    assert "jobs is -999 in 3 cells" in repr(fit("minus_999", as_is="jobs"))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("row_names.tsv.gz", "row.names = FALSE"),
        ("blank_untreated.csv.gz", "write 0 where there was no treatment"),
        ("terms.csv.gz", "--order rows"),
    ],
)
def test_the_error_names_the_real_cause(tmp_path, capsys, file, message):
    roles = [f"--{role}={column}" for role, column in TOWNS.items()]
    assert main(["effects", str(CASES / file), *roles, "--out", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_october_as_a_spreadsheet_saves_it():
    typed = pd.read_csv(CASES / "year_dot_month.csv.gz", dtype=str)
    assert list(dr.Panel.from_frame(typed, **TOWNS).measurements[8:11]) == [
        "2019.09",
        "2019.1",
        "2019.11",
    ]
    with pytest.raises(dr.InputError, match="A spreadsheet saves October"):
        dr.Panel.from_frame(typed.replace({"year": {"2019.01": "2019.1"}}), **TOWNS)


def test_a_rank_that_the_panel_cannot_support_gets_no_number():
    table = fit("event_blank_year").by_rank([1, 2, 3, 4])
    assert table["estimate"].notna().tolist() == [True, True, False, False]
    assert "at most 2" in table.loc[4, "note"]
    with pytest.raises(dr.InputError, match="rank 50 is above"):
        dr.lagged_effects(panel("row_id"), rank=50)


def test_measurements_with_no_order_have_no_placebo():
    placebo = fit("row_id", order="none").placebo().iloc[0]
    assert np.isnan(placebo["estimate"])
    assert placebo["note"] == "the measurements have no order"


def test_the_staggered_ate_when_every_cell_is_treated():
    y = np.random.default_rng(0).normal(size=(40, 12))
    table = dr.staggered_effects(dr.Panel(y, np.ones_like(y))).table("overall", "ate")
    assert table["estimate"].isna().all()
    assert table["note"].item()


def test_one_reversal_leaves_adoption_staggered():
    assert fit("one_reversal").table("overall").loc["att", "estimate"] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("first_treated_year", ["--adopted", "policy"]),
        ("several_rows", ["--treatment", "policy", "--average-rows"]),
        ("text_covariate", ["--treatment", "policy", "--covariates", "kind"]),
    ],
)
def test_other_shapes_of_file(tmp_path, name, options):
    roles = ["--unit", "town", "--measurement", "year", "--outcome", "jobs", "--out", str(tmp_path)]
    assert main(["effects", str(CASES / f"{name}.csv.gz"), *roles, *options]) == 0
    assert pd.read_csv(tmp_path / "overall.csv")["estimate"].item() == pytest.approx(2, abs=0.2)
    assert pd.read_csv(tmp_path / "event_study.csv")["event_time"].min() < 0
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert "ATT & $2." in (tmp_path / "table.tex").read_text()


def regions(name, **options):
    """As the command reads it."""
    roles = {"unit": ["region"], "measurement": "year", "outcome": "y", "adopted": "first"}
    return PanelSource(file=str(CASES / f"{name}.csv.gz"), **roles, **options).panel()


@pytest.mark.parametrize(
    ("name", "options", "estimate", "se"),
    [
        ("weights_zero_controls", {"weights": "w"}, 1.99, 0.05),
        ("category_age_bands", {"covariates": ["x"]}, 2.04, 0.06),
        ("adopted_timezone_hourly", {}, 2.84, 0.06),
        ("average_rows_letter_case", {"average_rows": True}, 2.18, 0.18),
    ],
)
def test_the_result_is_that_of_the_files_clean_twin(name, options, estimate, se):
    overall = dr.treatment_effects(regions(name, **options)).table("overall").iloc[0]
    assert [overall["estimate"], overall["se"]] == pytest.approx([estimate, se], abs=0.005)


def test_event_times_count_from_the_date_given_though_its_row_is_absent():
    found = dr.treatment_effects(regions("adopted_row_absent"))
    assert list(found.table("cohort").index) == [2007, 2009, 2011]
    assert list(found.table("event_time")["estimate"][:3]) == pytest.approx(
        [1.03, 1.95, 2.95], abs=0.005
    )
    assert "unknown just before" not in repr(found)


def test_a_level_that_reads_as_missing_is_named():
    with pytest.raises(dr.InputError, match=r"'x' is NA in lines 2, .* and 211 more"):
        regions("category_NA_level", covariates=["x"])
    stated = regions("category_NA_level", covariates=["x"], missing=["x=NA"])
    text = repr(dr.treatment_effects(stated))
    assert "for want of x in 219" in text


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("adopted_spreadsheet_error", {}, "spreadsheet's error .* in lines 410, .*#VALUE!"),
        ("order_rows_newest_first", {"order": ["rows"]}, "the rows run 2012, 2011"),
    ],
)
def test_what_cannot_be_read_takes_no_meaning(name, options, message):
    with pytest.raises(dr.InputError, match=message):
        regions(name, **options)


def test_counts_whose_treated_units_all_have_one_pattern():
    """Their summaries do not vary. Poisson fixed effects give a ratio of ratios here."""
    rng = np.random.default_rng(0)
    a = np.outer(np.arange(60) % 2, np.arange(5) > 0)
    y = rng.poisson(np.exp(rng.normal(2, 1, (60, 1)) + rng.normal(0, 0.5, a.shape)))
    ratios = [y[arm::2, 1:].sum() / y[arm::2, 0].sum() for arm in (0, 1)]
    model = dr.fit_dynamic_panel(dr.Panel(y, a), treatment_lags=0, lags=0, ignore_checks=True)
    slope = model.table().loc["treatment", "estimate"]
    assert slope == pytest.approx(np.log(ratios[1] / ratios[0]), abs=1e-4)


def test_a_large_unit_in_a_small_group_is_no_total():
    sizes = np.tile(np.r_[12.0, np.ones(11)], 3)[:, None] * np.repeat([1, 2, 3], 12)[:, None]
    unit, year = np.indices((36, 8)).reshape(2, -1)
    jobs = (sizes * np.random.default_rng(0).normal(100, 1, (36, 8))).ravel()
    frame = pd.DataFrame({"town": unit, "year": year, "policy": 0, "jobs": jobs, "g": unit // 12})
    assert dr.Panel.from_frame(frame, **TOWNS, group="g").shape == (36, 8)
