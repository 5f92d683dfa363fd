import numpy as np
import pandas as pd
import pytest

import datarich as dr

ROLES = {"unit": "id", "measurement": "t", "treatment": "a", "outcome": "y"}


def panel(options=None, **columns):
    table = {"id": "u", "t": [1, 2, 3], "a": 0, "y": [1, 2, 3]} | columns
    return dr.Panel.from_frame(pd.DataFrame(table)[::-1], **ROLES | (options or {}))


@pytest.mark.parametrize(
    "periods",
    [
        [9, 10, 11.5],
        ["9", "10", "11"],
        ["2020-12", "2021-03", "2021-10"],
        ["2021.1", "2021.2", "2021.10"],
        ["FY999", "FY2003", "fy2004"],
        ["Q4 2020", "Q1 2021", "Q2 2021"],
        ["week 9", "Week 10", "week 11"],
        ["Dec 2020", "February 2021", "Apr 2021"],
        ["Jan", "Feb", "Mar"],
        ["Week of 30/01/2020", "Week of 06/02/2020", "Week of 13/02/2020"],
        [
            "Mon 30/12/2019 00:00:00.000",
            "Tue 31/12/2019 00:00:00.000",
            "Wed 01/01/2020 00:00:00.000",
        ],
        ["11.2020", "12.2020", "01.2021"],
        ["2020.9", "2020.11", "2021.1"],
        ["2020.25", "2020.5", "2020.75"],
        ["FY98", "FY99", "FY00"],
        ["Dec-67", "Dec-68", "Jan-69"],
        ["11/20", "12/20", "01/21"],
        ["Q4-99", "Q1-00", "Q2-00"],
        ["T-3", "T-2", "T-1"],
        ["day -1", "day 0", "day 10"],
        ["wave-1", "wave-2", "wave-10"],
        ["11:00 AM", "12:30 PM", "1:00 PM"],
        ["12/2020", "1/2021", "11/2021"],
        ["31/12/2020", "02/01/2021", "01/02/2021"],
        ["12/31/2020", "1/2/2021", "2/1/2021"],
        ["2021-03-01T09:00:00Z", "2021-03-01T10:00:00Z", "2021-03-02T00:00:00Z"],
        pd.to_datetime(["2020-12-31", "2021-01-02", "2021-02-01"]),
        pd.Categorical(["pre", "during", "after"], ["pre", "during", "after"], ordered=True),
    ],
    ids=lambda periods: str(periods[0]),
)
def test_periods_take_their_natural_order(periods):
    found = panel(t=periods)
    assert found.outcomes.tolist() == [[1, 2, 3]]
    assert found.ordered


def test_even_steps_settle_which_number_is_the_year():
    months = pd.date_range("2020-01", periods=15, freq="MS").strftime("%b-%y")
    assert list(panel(t=months, y=1).measurements) == list(months)


def test_names_have_no_order_in_time():
    named = panel(t=["Marketing", "Decor", "Novels"])
    with pytest.raises(dr.InputError, match="no order in time"):
        dr.staggered_effects(named)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        (["1,5", " 2 ", "NA"], [1.5, 2, np.nan]),
        (["1,234.5", "\u22122e3", ""], [1234.5, -2000, np.nan]),
        (["1.234,5", "0,125", "."], [1234.5, 0.125, np.nan]),
        ([1.234, "2,5", "1.234.567"], [1.234, 2.5, 1234567]),
        (["1.234", 2, None], [1.234, 2, np.nan]),
        (["$1,148.30", "($5)", ".."], [1148.3, -5, np.nan]),
        (["7.8%", "-2 %", "#DIV/0!"], [7.8, -2, np.nan]),
    ],
)
def test_numbers_as_people_type_them(typed, values):
    np.testing.assert_array_equal(panel(y=typed).outcomes[0], values)


@pytest.mark.parametrize("typed", [["Yes", " no", ""], [True, False, None], ["1.0", "0", "NA"]])
def test_a_missing_treatment_is_not_a_control(typed):
    np.testing.assert_array_equal(panel(a=typed).treatments[0], [1, 0, np.nan])


def test_units():
    assert list(panel(id=["s10", "s9", "NA"]).units) == ["NA", "s9", "s10"]
    assert panel(id=["Ohio", "OHIO ", "ohio"]).outcomes.shape == (1, 3)
    assert panel(id=["aB", "Ab", "aB"], t=[1, 1, 2]).outcomes.shape == (2, 2)
    pairs = panel({"unit": ["id", "Brand"]}, brand=[2, 1, 2])
    assert list(pairs.units) == [("u", 1), ("u", 2)]
    np.testing.assert_array_equal(pairs.outcomes, [[np.nan, 2, np.nan], [1, np.nan, 3]])


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"outcome": "salse"}, {"sales": 1}, "no column 'salse'; did you mean 'sales'"),
        ({"outcome": "a"}, {}, "two roles"),
        ({}, {"t": [1, 2, 1]}, "unit u has more than one row for t 1, in rows 2, 0"),
        (
            {},
            {"y": ["1", "12 kg", "3"]},
            "'y' has text that is not a number in row 1, such as '12 kg'",
        ),
        ({}, {"y": ["1,234", "2", "3"]}, "decimal point or a decimal comma .* in row 0"),
        ({}, {"y": ["$1", "€2", "$3"]}, r"is in \$, but not in row 1"),
        ({}, {"y": [1, np.inf, 3]}, "infinite .* in row 1"),
        ({}, {"a": [0, "maybe", 1]}, "'a' has text that is not a number in row 1"),
        ({}, {"a": [0, "-", 1]}, "'a' could mean no treatment or no record of it in row 1"),
        ({}, {"id": ["u", None, "u"]}, "'id' is empty .* in row 1"),
        ({}, {"t": ["2020", "2021", "total"]}, "'t' has a label unlike the others in row 2"),
        ({}, {"t": ["01/02/2021", "02/01/2021", "03/03/2021"]}, "day or the month"),
        ({}, {"t": ["Jan 15", "Jan 22", "Feb 05"]}, "day or the month or the year"),
        ({}, {"t": ["15/01/2020", "30/02/2020", "01/03/2020"]}, "no one format fits"),
        ({}, {"t": ["15/01/2020", "TBD", "01/03/2020"]}, "unlike the others in row 1"),
        ({}, {"t": ["Dec", "Nov", "Jan"]}, "no year"),
        ({}, {"t": [112020, 122020, 12021]}, "seems to end in a year"),
        ({"cluster": "g"}, {"g": [1, 1, 2]}, "'g' must be constant for a unit"),
    ],
)
def test_errors_name_the_cause_and_the_rows(options, columns, message):
    with pytest.raises(dr.InputError, match=message):
        panel(options, **columns)


def test_a_panel_too_large_is_refused_before_it_is_built():
    with pytest.raises(dr.InputError, match="above the limit"):
        panel(id=range(20_000), t=range(20_000), y=1)


def test_frames_are_aligned_by_their_labels():
    y = pd.DataFrame([[1, 2], [3, 4]], ["a", "b"], [2020, 2021])
    assert dr.Panel(y, (y == 2).iloc[::-1, ::-1]).treatments.tolist() == [[0, 1], [0, 0]]
    with pytest.raises(dr.InputError, match="takes no doses"):
        dr.lagged_effects(dr.Panel(y, y))


@pytest.mark.parametrize(
    ("measurements", "gaps"),
    [
        ([2001, 2002, 2004, 2005], [2004]),
        ([202311, 202312, 202401, 202403], [202403]),
        (["2024-01-31", "2024-02-29", "2024-03-31", "2024-05-31"], ["2024-05-31"]),
        (["2024-01-04", "2024-01-05", "2024-01-08", "2024-01-10"], ["2024-01-10"]),
        (pd.date_range("2024-01-01", periods=4, freq="7D"), []),
    ],
)
def test_lags_need_even_steps(measurements, gaps):
    panel = dr.Panel(np.eye(4), np.eye(4), measurements=measurements)
    assert list(panel.gaps()) == gaps
    for fit in (dr.lagged_effects, lambda panel: dr.fit_dynamic_panel(panel, lags=1)) * len(gaps):
        with pytest.raises(dr.InputError, match="a lag is ambiguous"):
            fit(panel)


def test_masked_and_nullable_cells_are_missing():
    masked = np.ma.masked_equal([[1, -999], [3, 4]], -999)
    nullable = pd.DataFrame([[1, None], [3, 4]], dtype="Int64")
    for outcomes in (masked, nullable):
        assert dr.Panel(outcomes, np.eye(2)).missing.tolist() == [[False, True], [False, False]]


def test_the_index_may_hold_the_unit_and_the_period():
    frame = pd.DataFrame({"id": "u", "t": [2, 1], "a": 0, "y": [5, 4]}).set_index(["id", "t"])
    assert dr.Panel.from_frame(frame, **ROLES).outcomes.tolist() == [[4, 5]]
