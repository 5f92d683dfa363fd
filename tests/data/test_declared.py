"""What a file or a frame declares survives reading, and what it cannot say is refused."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import datarich as dr
from datarich.data.io import limits
from datarich.data.io.plans import place_plan
from datarich.data.source import PanelSource

ROLES = {"measurement": "t", "outcome": "y", "adopted": "first"}
CODES = [1, 1, 1, 2, 2, 3] * 2
FRAME = pd.DataFrame(
    {"i": np.repeat(list("uvw"), 4), "t": [1, 2, 3, 4] * 3, "first": np.repeat([3, 0, 0], 4)}
).assign(y=np.arange(12.0), x=CODES)
TREATED = [[0, 0, 1, 1], [0] * 4, [0] * 4]


def from_frame(frame, **options):
    return dr.Panel.from_frame(frame, unit="i", **ROLES, **options)


def from_file(path, **options):
    return PanelSource(file=str(path), unit=["i"], **ROLES, **options).panel()


def assert_three_levels(panel):
    expected = [np.equal(CODES, code).reshape(3, 4) for code in (2, 3)]
    np.testing.assert_array_equal(panel.covariates, expected)


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(CODES),
        pd.Categorical(CODES).rename_categories(["NA", "EU", "AS"]),
        pd.cut(CODES, [0, 1, 2, 3]),
        np.take(["", "18-34", "35-54", "55+"], CODES),
        np.take(["", "1 класс", "2 класс", "3 класс"], CODES),
    ],
    ids=lambda values: str(values[0]),
)
def test_a_category_is_one_whatever_its_levels_look_like(values):
    assert_three_levels(from_frame(FRAME.assign(x=values), covariates="x"))


def test_a_category_survives_polars_parquet_and_stata(tmp_path):
    enum = pl.col("x").cast(pl.String).cast(pl.Enum(["1", "2", "3"]))
    assert_three_levels(from_frame(pl.from_pandas(FRAME).with_columns(enum), covariates="x"))
    FRAME.astype({"x": str}).astype({"x": "category"}).to_parquet(tmp_path / "a.parquet")
    assert_three_levels(from_file(tmp_path / "a.parquet", covariates=["x"]))
    labels = {1: "north", 2: "south", 3: "west"}
    FRAME.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"x": labels})
    panel = from_file(tmp_path / "a.dta", covariates=["x"])
    assert_three_levels(panel)
    assert panel.covariate_names == ["x: 2 south", "x: 3 west"]
    quantity = {1: "1", 2: "2", 3: "3 or more"}
    FRAME.to_stata(tmp_path / "b.dta", write_index=False, value_labels={"x": quantity})
    assert from_file(tmp_path / "b.dta", covariates=["x"]).covariates.ravel().tolist() == CODES


def test_words_among_numbers_are_no_category():
    with pytest.raises(dr.InputError, match=r"not a number .*'3\+'; if it is a category"):
        from_frame(FRAME.assign(x=np.take(["", "1", "2", "3+"], CODES)), covariates="x")


def test_a_stata_date_of_zero_is_never(tmp_path):
    quarters = pd.to_datetime(["1960-01", "2020-01", "2020-04", "2020-07", "2020-10"])
    dated = FRAME.assign(t=quarters[FRAME["t"]], first=quarters[FRAME["first"]])
    dated.to_stata(tmp_path / "a.dta", write_index=False, convert_dates={"t": "tq", "first": "tq"})
    assert from_file(tmp_path / "a.dta").treatments.tolist() == TREATED


HOURS = pd.date_range("2021-03-22 06:00", periods=4, freq="h", tz="America/New_York")


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "time", ["2021-03-22 08:00", "2021-03-22T12:00Z", "2021-03-22T13:00+01:00"]
)
def test_a_time_is_on_the_periods_clock_unless_it_has_a_zone(time, as_text):
    periods = HOURS.map(pd.Timestamp.isoformat) if as_text else HOURS
    first = np.where(FRAME["first"], time, "")
    panel = from_frame(FRAME.assign(t=periods[FRAME["t"] - 1], first=first))
    assert panel.treatments.tolist() == TREATED
    plan = pd.DataFrame({"t": [time], "a": 1})
    placed = place_plan(plan, panel, unit=["i"], measurement="t", treatment="a", decimal=None)
    assert np.flatnonzero(placed[0] == 1).tolist() == [2]


def test_a_local_time_after_the_clocks_go_back():
    hours = pd.date_range("2021-11-07 00:00", periods=4, freq="h", tz="America/New_York")
    first = np.where(FRAME["first"], "2021-11-07 02:00", "")
    panel = from_frame(FRAME.assign(t=hours[FRAME["t"] - 1], first=first))
    assert panel.treatments[0].tolist() == [0, 0, 0, 1]


def test_a_zone_that_the_periods_lack_is_not_guessed():
    first = np.where(FRAME["first"], "2021-03-22T08:00+01:00", "")
    with pytest.raises(dr.InputError, match="can be read in several ways"):
        from_frame(FRAME.assign(t=HOURS.tz_localize(None)[FRAME["t"] - 1], first=first))


def test_a_workbooks_errors_show_and_its_stray_cells_cost_nothing(tmp_path):
    FRAME.to_excel(path := tmp_path / "a.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"] = book.create_sheet("notes")["XFD1048576"] = "x"
    book.save(path)
    assert from_file(path).treatments.tolist() == TREATED
    book.active["C7"] = "#VALUE!"
    book.save(path)
    with pytest.raises(dr.InputError, match=r"spreadsheet's error .* in line 7"):
        from_file(path)


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    FRAME.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"i,t,first,y\n" + b"not a row\n" * 20_000))
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(dr.InputError, match=r"more than the limit of 0\.0001 GB"):
        from_file(tmp_path / "a.csv.gz")
    monkeypatch.setattr(limits, "MAX_ROWS", 11)
    with pytest.raises(dr.InputError, match="more than the limit of 11 rows"):
        from_file(tmp_path / "a.parquet")


def test_a_wide_table_is_told_how_to_become_long():
    wide = pd.DataFrame([["u", 2002, 1, 2, 3]], columns=["i", "first", "y2001", "y2002", "y2003"])
    with pytest.raises(dr.InputError, match=r"y2001, y2002, y2003 are periods.* wide.* melt"):
        from_frame(wide)


def test_a_plan_may_be_in_per_cent_if_the_data_are():
    roles = {"measurement": "t", "treatment": "x"}
    panel = dr.Panel.from_frame(
        FRAME.assign(x=FRAME["x"].astype(str) + "%"), unit="i", outcome="y", **roles
    )
    plan = place_plan(pd.DataFrame({"t": [4], "x": "2.5%"}), panel, unit=[], decimal=None, **roles)
    assert plan[:, 3].tolist() == [2.5] * 3
