"""Every role has the same guards, and a doubtful value is an error until the user settles it."""

import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

import datarich as dr
from datarich.data.io.plans import place_plan
from datarich.data.io.reading import read_table
from datarich.data.source import PanelSource

ROLES = {"measurement": "t", "outcome": "y", "treatment": "d"}
EVERY = {"covariates": ["x"], "weights": "w", "exposure": "n"}


def table(units=12, periods=8, seed=0):
    rng = np.random.default_rng(seed)
    i, t = np.indices((units, periods)).reshape(2, -1)
    frame = pd.DataFrame({"i": [f"Côte {k}" for k in i], "t": 2001 + t})
    frame["first"] = np.select([i % 3 == 0, i % 3 == 1], [2004, 2006], 0)
    frame["d"] = 1 * ((frame["first"] > 0) & (frame["t"] >= frame["first"]))
    numbers = rng.uniform(10, 30, (4, len(frame))).round(2)
    return frame.assign(**dict(zip("yxwn", numbers, strict=True)))


def read(frame, **options):
    return dr.Panel.from_frame(frame, **{"unit": "i"} | ROLES | options)


def from_file(path, **options):
    return PanelSource(file=str(path), unit=["i"], **ROLES | options).panel()


def with_value(column, value, rows=(5, 40)):
    frame = table().astype({column: type(value)})
    frame.loc[list(rows), column] = value
    return frame


@pytest.mark.parametrize("code", [-999, -9, -1, 99, 9998, 999.9, -666666666])
@pytest.mark.parametrize("column", ["y", "d", "x", "w", "n"])
def test_a_code_is_named_in_every_role(column, code):
    frame = table().astype({column: float})
    frame.loc[[5, 40], column] = code
    with pytest.raises(dr.InputError, match=f"'{column}' is {code} in rows 5, 40.*--missing"):
        read(frame, **EVERY)


@pytest.mark.parametrize("written", [-999.0, "-999", "-999,0"])
def test_a_stated_code_is_an_empty_cell(written):
    found = read(with_value("d", written), missing={"D": -999})
    np.testing.assert_array_equal(found.treatments, read(with_value("d", np.nan)).treatments)


def test_a_code_may_be_a_value_and_an_unused_column_is_an_error():
    assert read(with_value("y", 999.0), as_is="y").outcomes.max() == 999
    with pytest.raises(dr.InputError, match="names 'x', which this analysis does not use"):
        read(table(), missing={"x": 99})


@pytest.mark.parametrize(
    "values",
    [[0, 1, 2, 3, 9], [-1, 0, 1], [0, 99], [0, 4, 9], [95, 96, 99], [-9, -2, 5], [0, 60, 99]],
    ids=str,
)
def test_values_that_only_look_like_codes_are_kept(values):
    doses = np.resize(values, 96)
    assert read(table().assign(d=doses)).treatments.ravel().tolist() == doses.tolist()


@pytest.mark.parametrize(
    ("column", "code", "options"),
    [
        ("t", 9999, {}),
        ("d", 9, {"control": 0}),
        ("first", -1, {"treatment": None, "adopted": "first"}),
    ],
)
def test_periods_arms_and_adoption_have_codes_too(column, code, options):
    with pytest.raises(dr.InputError, match=f"'{column}' is {code} in rows"):
        read(with_value(column, code, range(16, 24) if column == "first" else (5, 40)), **options)


def test_a_row_of_weight_zero_may_hold_anything():
    frame = table()
    frame.loc[:7, ["w", "y", "x", "n"]] = 0, -999, 9999, 0
    assert not read(frame, **EVERY).weights[0].any()


@pytest.mark.parametrize("word", ["NA", "n/a", "Null"])
@pytest.mark.parametrize(("column", "options"), [("d", {"control": "a"}), ("x", EVERY)])
def test_a_name_that_may_mean_missing_is_settled_by_the_user(column, options, word):
    frame = table().assign(**{column: np.resize(["a", "a", "b", word], 96)})
    with pytest.raises(dr.InputError, match=f"is {word} in rows 3, 7.*--as-is"):
        read(frame, **options)
    kept = read(frame, **options, as_is=column)
    assert not kept.missing.any()
    assert len(kept.arm_names or kept.covariate_names) == 2
    assert read(frame, **options, missing={column: word}).missing.sum() == 24


def stata(tmp_path, frame, **labels):
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels, version=118)
    return tmp_path / "a.dta"


@pytest.mark.parametrize("column", ["d", "y", "x"])
def test_yes_and_no_are_read_from_their_labels(tmp_path, column):
    flags = table()["d"]
    path = stata(
        tmp_path, table().assign(**{column: 2 - flags}), **{column: {1: "1. Yes", 2: "2. No"}}
    )
    panel = from_file(path, covariates=["x"])
    found = {"d": panel.treatments, "y": panel.outcomes, "x": panel.covariates}[column]
    assert found.ravel().tolist() == flags.tolist()


def test_labelled_arms_are_no_doses(tmp_path):
    frame = table().assign(d=np.resize([1, 2, 3], 96))
    path = stata(tmp_path, frame, d={1: "Drug", 2: "Placebo", 3: "Diet"})
    with pytest.raises(dr.InputError, match="the labels 1 = Drug, 2 = Placebo, 3 = Diet"):
        from_file(path)
    for control in ("placebo", "2"):
        assert from_file(path, control=control).arm_names == ["Diet", "Drug"]
    assert from_file(path, as_is=["d"]).treatments.max() == 3


def test_a_code_that_is_labelled_as_no_answer_is_named(tmp_path):
    path = stata(tmp_path, with_value("y", 31.0).round().astype({"y": int}), y={31: "Don't know"})
    with pytest.raises(dr.InputError, match=r"is 31 in .* labelled .Don't know"):
        from_file(path)
    assert from_file(path, missing=["y=don't know"]).missing.sum() == 2


@pytest.mark.parametrize("form", ["%Y", "%b %Y"])
def test_periods_and_adoption_that_stata_encoded_follow_their_labels(tmp_path, form):
    """`encode` numbers each column's own text, in the order of the alphabet."""
    frame = table()
    dates = pd.date_range("2001", periods=8, freq="YS" if form == "%Y" else "MS").strftime(form)
    names = dict(zip(range(2001, 2009), dates, strict=True)) | {0: "never"}
    labels = {}
    for column in ("t", "first"):
        codes, words = pd.factorize(frame[column].map(names), sort=True)
        frame[column], labels[column] = codes + 1, dict(enumerate(words, 1))
    panel = from_file(stata(tmp_path, frame, **labels), treatment=None, adopted="first")
    np.testing.assert_array_equal(panel.outcomes, read(table()).outcomes)
    np.testing.assert_array_equal(panel.treatments, read(table()).treatments)


def workbook(path, frame, column, number_format):
    frame.to_excel(path, index=False)
    book = openpyxl.load_workbook(path)
    for (cell,) in book.active.iter_rows(2, min_col=column, max_col=column):
        cell.number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize(("number_format", "scale"), [("0.0%", 100), ('0.0"%"', 1), ("0.00", 1)])
def test_a_workbooks_percentages_are_those_that_it_shows(tmp_path, number_format, scale):
    frame = table()[["y", "i", "t", "d"]]
    path = workbook(tmp_path / "a.xlsx", frame.assign(y=frame["y"] / scale), 1, number_format)
    np.testing.assert_allclose(from_file(path, decimal=",").outcomes.ravel(), frame["y"])


def planned(frame, doses):
    panel = read(table().assign(d=doses))
    return place_plan(frame, panel, unit=[], measurement="t", treatment="d", decimal=None)[0, -1]


def test_a_plan_has_the_same_guards(tmp_path):
    doses = table()["x"]
    plan = pd.DataFrame({"d": [0.1], "t": [2008]})
    shown = read_table(workbook(tmp_path / "p.xlsx", plan, 1, "0%"), ["d", "t"])
    assert planned(shown, doses.astype(str) + "%") == 10
    with pytest.raises(dr.InputError, match="is in % and the data's is not"):
        planned(shown, doses)
    with pytest.raises(dr.InputError, match="may be a percentage"):
        planned(plan, doses.astype(str) + "%")
    assert planned(plan, doses) == 0.1
    plan.attrs["hides_formats"] = True
    with pytest.raises(dr.InputError, match="may be a percentage"):
        planned(plan, doses)
    with pytest.raises(dr.InputError, match="'d' is -99 in row 0"):
        planned(plan.assign(d=-99), doses)


DISGUISES = {
    "decomposed": lambda name: unicodedata.normalize("NFD", name),
    "zero width": lambda name: name.replace("C", "C\u200b"),
    "direction mark": lambda name: f"\u200e{name}\ufeff",
    "hard space": lambda name: name.replace(" ", "\u00a0"),
    "full width": lambda name: name.replace("C", "\uff23"),
    "upper case": str.upper,
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_labels_that_look_the_same_are_one_unit(disguise):
    frame = table().assign(c=lambda rows: rows["i"])
    second = frame.assign(i=frame["i"].map(disguise), c=frame["c"].map(disguise))
    joined = pd.concat([frame.query("t < 2005"), second.query("t >= 2005")])
    panel = read(joined, cluster="c")
    assert sorted(panel.outcomes.ravel()) == sorted(frame["y"])
    assert len(set(panel.clusters)) == 12
    with pytest.raises(dr.InputError, match="more than one row for t 2005"):
        read(pd.concat([joined, frame.query("t == 2005")]))


def test_codes_that_differ_in_case_throughout_are_two_units():
    assert (
        read(pd.concat([table(), table(seed=1).assign(i=table()["i"].str.upper())])).shape[0] == 24
    )


@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize("within", [False, True])
def test_a_total_or_a_mean_is_no_unit(how, within):
    frame = table().assign(g=np.repeat(["north", "south"], 48))
    part = frame.query("g == 'south'") if within else frame
    whole = part.groupby("t", as_index=False)["y"].agg(how).round(2).assign(i="Z", d=0, g="south")
    frame = pd.concat([frame, whole])
    where = " in its g" if within else r"\."
    with pytest.raises(dr.InputError, match=f"unit Z .* of the others{where}"):
        read(frame, group="g")
    assert read(frame, group="g", as_is="i").shape[0] == 13


def test_a_national_rate_shows_by_its_population():
    frame = table()
    nation = frame.groupby("t", as_index=False)["w"].sum().assign(i="US", d=0, y=20.0)
    with pytest.raises(dr.InputError, match=r"unit US .* its w is the total"):
        read(pd.concat([frame, nation]), weights="w")


@pytest.mark.parametrize("periods", [2, 6, 60])
@pytest.mark.parametrize("units", [3, 5, 200])
def test_ordinary_units_are_never_taken_for_totals(units, periods):
    rng = np.random.default_rng(units + periods)
    frame = table(units, periods)
    levels = np.repeat(rng.uniform(100, 110, units), periods)
    for y in (
        rng.poisson(0.3, len(frame)),
        rng.random(len(frame)) < 0.05,
        (levels + rng.normal(0, 0.2, len(frame))).round(),
        np.zeros(len(frame)),
        np.arange(len(frame)),
    ):
        assert read(frame.assign(y=y)).shape == (units, periods)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("size", [1, 25])
def test_nor_are_units_that_share_rare_events(column, size):
    """In most periods all have a zero, which is then the total of the others too."""
    rng = np.random.default_rng(0)
    frame = table(240, 100).assign(g=np.repeat(np.arange(4), 6000))
    events = (rng.random((4, 100)) < [[0.3], [0.6], [0.7], [0.8]]).repeat(60, axis=0)
    frame[column] = size * (events & (rng.random(events.shape) < 0.95)).ravel()
    assert read(frame, group="g", covariates=["x"]).shape == (240, 100)


@pytest.mark.parametrize("form", ["{:02d}/{:02d}", "Saison {:02d}-{:02d}"])
def test_seasons_are_in_order_across_a_century(form):
    frame = table()
    seasons = frame.assign(t=[form.format((t - 5) % 100, (t - 4) % 100) for t in frame["t"]])
    np.testing.assert_array_equal(read(seasons[::-1]).outcomes, read(frame).outcomes)


def test_rows_whose_years_only_fall_go_back_in_time():
    terms = [f"{('Frühling', 'Herbst')[t % 2]} {t // 2 - 990}" for t in table()["t"]]
    assert read(table().assign(t=terms), order="rows").ordered
    with pytest.raises(dr.InputError, match="goes back in time"):
        read(table().assign(t=terms)[::-1], order="rows")


MONTHS = pd.date_range("2020-10", periods=8, freq="MS")


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(range(2001, 2009)),
        MONTHS,
        MONTHS.strftime("%Y-%m"),
        MONTHS.strftime("%Y%m").astype(int),
        MONTHS.to_period("M"),
        pd.bdate_range("2024-01-03", periods=8),
        pd.period_range("2020Q2", periods=8, freq="Q").astype(str),
    ],
    ids=lambda labels: str(labels[0]),
)
def test_event_times_count_from_an_adoption_whose_period_is_absent(labels):
    frame = table().query("t != 2004")
    first = frame["first"].map(dict(enumerate(labels, 2001)))
    dated = frame.assign(t=labels[frame["t"] - 2001], first=first)
    panel = read(dated, treatment=None, adopted="first")
    assert panel.measurements.tolist() == labels.tolist()
    assert panel.positions.tolist() == list(range(8))
    assert panel.treatments[0].tolist() == [0, 0, 0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.zip", "format .zip is not read"),
        ("a.csv.xz", "format .xz is not read"),
        ("a.SAV", "an SPSS file"),
        ("a.json.gz", "JSON"),
        ("a.dta.gz", "packed .dta file"),
        *((f"a.{suffix}", "cannot read") for suffix in ("xls", "xlsb", "ods", "xlsx", "dta", "pq")),
    ],
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(tmp_path, name, message):
    (tmp_path / name).write_bytes(bytes(range(255, 0, -1)) * 9)
    with pytest.raises(dr.InputError, match=message):
        read_table(tmp_path / name, ["y"])


def test_a_panic_of_the_library_is_one_error(tmp_path, monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_):
        raise Panic("index out of bounds")

    monkeypatch.setattr("datarich.data.io.reading.read_workbook", panic)
    (tmp_path / "a.xls").touch()
    with pytest.raises(dr.InputError, match=r"cannot read .* out of bounds"):
        read_table(tmp_path / "a.xls", ["y"])


def test_a_date_of_adoption_that_is_missing_is_not_never():
    frame = with_value("first", -999, range(8))
    panel = read(frame, treatment=None, adopted="first", missing={"first": -999})
    assert np.isnan(panel.treatments[0]).all()
    assert not panel.missing[1:].any()


@pytest.mark.parametrize("kind", ["beside a mean", "withheld", "weighted"])
def test_totals_that_are_not_just_the_sum(kind):
    frame = table(30)
    sums = frame.assign(wy=frame["w"] * frame["y"]).groupby("t", as_index=False).sum()
    nation = sums.assign(i="Z", d=0, w=20.0)
    if kind == "beside a mean":
        nation = pd.concat([nation, nation.assign(i="Y", y=sums["y"] / 30)])
    if kind == "weighted":
        nation["y"] = sums["wy"] / sums["w"]
    frame = pd.concat([frame[8 * (kind == "withheld") :], nation.round(2)])
    with pytest.raises(dr.InputError, match=r"unit [YZ] is no unit"):
        read(frame, weights="w")


def test_a_code_is_found_beside_true_losses_a_percent_format_and_a_foreign_label(tmp_path):
    frame = with_value("y", -999.0)
    with pytest.raises(dr.InputError, match="'y' is -999"):
        read(frame.assign(y=frame["y"].where(frame["y"] < 0, 200 * (frame["y"] - 11))))
    path = workbook(tmp_path / "a.xlsx", frame[["y", "i", "t", "d"]], 1, "0.0%")
    with pytest.raises(dr.InputError, match="-999"):
        from_file(path)
    assert from_file(path, missing=["y=-999"]).missing.sum() == 2
    answers = table().assign(y=np.resize([1, 2, 3, 4, 5, 8, 2], 96))
    with pytest.raises(dr.InputError, match="labelled 'No sabe'"):
        from_file(stata(tmp_path, answers, y={8: "No sabe"}))


@pytest.mark.parametrize("kind", [str, float])
def test_quarters_after_a_point_have_no_gaps(kind):
    quarters = [kind(f"{2020 + t // 4}.{1 + t % 4}") for t in table()["t"] - 2000]
    assert read(table().assign(t=quarters)).positions.tolist() == list(range(8))
