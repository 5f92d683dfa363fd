"""Data as people have them: adoption dates, several rows a cell, categories, and other frames."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest

import datarich as dr

YEARS = list(range(2001, 2006))
FRAME = pd.DataFrame(
    {"town": np.repeat(list("abc"), 5), "year": YEARS * 3, "jobs": np.arange(15.0) ** 2}
).assign(policy=[0, 0, 1, 1, 1] + [0, 0, 0, 0, 1] + [0] * 5)
ROLES = {"unit": "town", "measurement": "year", "outcome": "jobs"}
CLEAN = dr.Panel.from_frame(FRAME, **ROLES, treatment="policy")


@pytest.mark.parametrize(
    ("periods", "dates"),
    [
        (YEARS, [2003, 2005, np.nan]),
        (YEARS, [2003, 2005, 0]),
        (YEARS, ["2003", "2004.5", "never"]),
        (YEARS, [2003, 2005, 9999]),
        (YEARS, ["2002-10-01", "2005-01-01", ""]),
        ([f"2020Q{q}" for q in (1, 2, 3, 4)] + ["2021Q1"], ["2020q3", "2021Q1", "2024Q2"]),
        (pd.date_range("2020-01-01", periods=5, freq="MS"), ["15 Feb 2020", "1 May 2020", "NA"]),
        (
            pd.date_range("2020-01-01", periods=5, freq="MS"),
            pd.to_datetime(["2020-03-01", "2020-04-20", None]),
        ),
    ],
)
def test_adoption_dates(periods, dates):
    frame = FRAME.assign(year=np.tile(periods, 3), since=np.repeat(pd.Series(dates), 5).to_numpy())
    panel = dr.Panel.from_frame(frame, **ROLES, adopted="since")
    np.testing.assert_array_equal(panel.treatments, CLEAN.treatments)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"since": YEARS * 3}, {"adopted": "since"}, "changes for a in rows 0"),
        ({"since": "soon"}, {"adopted": "since"}, "not on the periods' scale"),
        (
            {"since": np.repeat([2, 4, 0], 5), "year": list(range(5)) * 3},
            {"adopted": "since"},
            "may mean never",
        ),
        ({}, {"adopted": "policy", "treatment": "policy"}, "not both"),
        ({"year": 2001}, {"treatment": "policy"}, "average_rows"),
        ({"year": 2001}, {"treatment": "policy", "average_rows": True}, "differs within one cell"),
        ({"w": -1}, {"treatment": "policy", "weights": "w"}, "is negative in rows"),
        ({"w": np.nan}, {"treatment": "policy", "weights": "w"}, "has no weight"),
        (
            {"v": ["1.5"] * 14 + ["oops"]},
            {"treatment": "policy", "covariates": "v"},
            "not a number in row 14",
        ),
    ],
)
def test_what_is_unclear_is_named(change, options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.Panel.from_frame(FRAME.assign(**change), **ROLES, **options)


def test_a_cells_rows_are_averaged_with_their_weights():
    more = pd.concat([FRAME.assign(w=1), FRAME[:5].assign(w=3, jobs=FRAME["jobs"][:5] + 4)])
    options = {"treatment": "policy", "average_rows": True}
    for weights, shift, total in ((None, 2, 2), ("w", 3, 4)):
        panel = dr.Panel.from_frame(more, **ROLES, **options, weights=weights)
        np.testing.assert_allclose(panel.outcomes - CLEAN.outcomes, [[shift] * 5, [0] * 5, [0] * 5])
        assert panel.weights[:, 0].tolist() == [total, 1, 1]


def test_a_covariate_of_words_is_a_category():
    frame = FRAME.assign(kind=["Urban", "urban ", "rural", "mixed", ""] * 3)
    panel = dr.Panel.from_frame(frame, **ROLES, treatment="policy", covariates="kind")
    assert panel.covariate_names == ["kind: mixed", "kind: rural"]
    np.testing.assert_array_equal(
        panel.covariates[:, 0], [[0, 0, 0, 1, np.nan], [0, 0, 1, 0, np.nan]]
    )


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.Table.from_pandas])
def test_polars_and_arrow_frames(convert):
    panel = dr.Panel.from_frame(convert(FRAME), **ROLES, treatment="policy")
    np.testing.assert_array_equal(panel.outcomes, CLEAN.outcomes)
    assert list(panel.units) == list("abc")
    assert dr.fit_graph(convert(pd.concat([FRAME[["year", "jobs"]]] * 3))).variables == [
        "year",
        "jobs",
    ]
