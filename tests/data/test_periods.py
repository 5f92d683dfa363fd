"""The one reading of periods, which gives their order and their gaps."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr

TERMS = ["Spring 2008", "Fall 2008", "Spring 2009", "Fall 2009"]


def read(periods, **options):
    """A panel of two units, whose rows run in the order given."""
    frame = pd.concat(
        pd.DataFrame({"id": unit, "t": periods, "a": 0, "y": range(len(periods))}) for unit in "uv"
    )
    return dr.Panel.from_frame(
        frame, unit="id", measurement="t", treatment="a", outcome="y", **options
    )


@pytest.mark.parametrize(
    ("periods", "positions"),
    [
        (["2018Q3", "2018Q4", "2020Q1", "2020Q2"], [0, 1, 6, 7]),
        (pd.PeriodIndex(["2018Q3", "2018Q4", "2020Q1"], freq="Q"), [0, 1, 6]),
        (["FY2002", "FY2003", "FY2008"], [0, 1, 6]),
        (["week 2", "week 3", "week 8"], [0, 1, 6]),
        (["Nov", "Dec", "Jan", "Feb"], [0, 1, 2, 3]),
        (["W51", "W52", "W01", "W02"], [0, 1, 2, 3]),
        ([98, 99, 0, 1], [0, 1, 2, 3]),
        (np.array([-100, -99, 100, 101], np.int8), [0, 1, 200, 201]),
        (pd.date_range("2024-03-31", periods=5, freq="h", tz="Europe/Berlin"), [0, 1, 2, 3, 4]),
        (pd.date_range("2024-03-29", periods=5, freq="D", tz="Europe/Berlin"), [0, 1, 2, 3, 4]),
        (pd.date_range("2019-07", periods=12, freq="MS").strftime("%b-%y"), list(range(12))),
    ],
    ids=lambda values: str(values[0]),
)
def test_each_period_gets_its_position(periods, positions):
    panel = read(periods)
    assert panel.outcomes[0].tolist() == list(range(len(periods)))
    assert panel.positions.tolist() == positions


def test_the_user_states_an_order_that_labels_do_not_show():
    with pytest.raises(dr.InputError, match="--order rows"):
        read(TERMS)
    assert list(read(TERMS, order="rows").measurements) == TERMS
    assert list(read(TERMS[::-1], order=[term.upper() for term in TERMS]).measurements) == TERMS
    assert list(read(TERMS[:1] + TERMS[2:], order=TERMS).gaps()) == ["Spring 2009"]
    assert not read(TERMS, order="none").ordered
    with pytest.raises(dr.InputError, match="not among the periods listed"):
        read(TERMS, order=TERMS[1:])


def test_rows_that_contradict_each_other_give_no_order():
    frame = pd.DataFrame({"id": list("uuvv"), "t": ["pre", "post", "post", "pre"], "a": 0, "y": 1})
    with pytest.raises(dr.InputError, match="no one order"):
        dr.Panel.from_frame(
            frame, unit="id", measurement="t", treatment="a", outcome="y", order="rows"
        )


@pytest.mark.parametrize(
    "columns", [pd.date_range("2020-01-01", periods=4)[::-1], ["v1", "v10", "v11", "v2"]], ids=str
)
def test_a_wide_table_must_run_in_order_of_time(columns):
    wide = pd.DataFrame(np.eye(4), columns=columns)
    with pytest.raises(dr.InputError, match="not in order of time; put them as"):
        dr.Panel(wide, wide)
    assert not dr.Panel(wide, wide, ordered=False).ordered


FISCAL = ["Q3 2020", "Q4 2020", "Q1 2020", "Q2 2020", "Q3 2021"]


def category(periods):
    return pd.Categorical(periods, periods, ordered=True)


@pytest.mark.parametrize(
    ("periods", "order", "message"),
    [
        ([2003, 2002, 2001], "rows", "against the order of the numbers or dates"),
        ([2, 1], "rows", "against the order"),
        (["2021-03-01", "2021-02-01", "2021-01-01"], "rows", "against the order"),
        ([2001, 2002, 2003], [2002, 2001, 2003], "`order` runs 2002, 2001, 2003, against"),
        (TERMS[::-1], "rows", "goes back in time"),
        (sorted(TERMS), "rows", "goes back in time"),
        (["wave 3", "wave 2", "wave 1"], "rows", "goes back in time"),
        (["Nov", "Feb"], None, "the rows put Nov before Feb"),
        ([20198, 20199, 201910, 20201], None, "the rows put 201910 before 20201"),
        (FISCAL, None, "the rows put Q3 2020 before Q1 2020 .* the labels put it after"),
        (["Q12011", "Q22011", "Q42010"], None, "seems to end in a year"),
        (category(["Q1 2020", "Q1 2021", "Q2 2020"]), None, "against the order of its labels"),
        (category(sorted(TERMS)), None, "against the order of its labels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_witnesses_that_disagree_give_no_order(periods, order, message):
    with pytest.raises(dr.InputError, match=message):
        read(periods, order=order)


@pytest.mark.parametrize(
    ("periods", "order", "expected"),
    [
        ([2003, 2001, 2002], None, [2001, 2002, 2003]),
        (category(["10", "11", "9"]), None, [9, 10, 11]),
        (category([2003, 2002, 2001]), None, [2001, 2002, 2003]),
        (category(TERMS), None, TERMS),
        (FISCAL, "rows", FISCAL),
        ([20199, 201910, 20201], "rows", [20199, 201910, 20201]),
        ([1119, 1219, 120], "rows", [1119, 1219, 120]),
        ([11, 12, 1, 2], "rows", [11, 12, 1, 2]),
        (["Q42010", "Q12011", "Q22011"], "rows", ["Q42010", "Q12011", "Q22011"]),
        (["Q1 2020", "Q1 2021", "Q2 2020"], None, ["Q1 2020", "Q2 2020", "Q1 2021"]),
        (["FY2003", "FY2002", "FY2001"], None, ["FY2001", "FY2002", "FY2003"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_plain_labels_or_the_user_settle_the_order(periods, order, expected):
    assert list(read(periods, order=order).measurements) == expected
