"""Backtests and power, on noise whose answers are known in closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datarich as dr
from datarich.cli import main
from datarich.effects.backtest.measures import under_no_effect
from datarich.effects.backtest.placebos import placebo_design
from datarich.effects.backtest.table import _errors_from_other_draws
from datarich.studies.simulations import planted


def panel(adopters, units=30, start=8, effect=100, **options):
    a = np.outer(np.arange(units) < adopters, np.arange(12) >= start)
    return dr.Panel(np.random.default_rng(0).normal(size=a.shape) + effect * a, a, **options)


def placebos(real):
    return placebo_design(dr.treatment_effects(real)._estimator)


def test_the_measures_are_those_of_a_normal_estimate():
    estimates = np.random.default_rng(0).normal(size=4000)
    row = under_no_effect(estimates, np.full(4000, 1.96))
    for name, truth in {"rmse": 1, "bias": 0, "coverage": 0.95, "detectable": 2.8}.items():
        assert abs(row[name] - truth) < 3 * row[f"{name}_mc_se"] < 0.06
    assert row["bias_mc_se"] == pytest.approx(4000**-0.5, rel=0.15)


def test_one_adopter_is_replaced_by_each_control_once():
    real = panel(1, units=15)
    table = dr.treatment_effects(real).backtest()
    y = real.outcomes[1:]
    changes = y[:, 8:].mean(axis=1) - y[:, :8].mean(axis=1)
    errors = (changes - changes.mean()) * 14 / 13
    assert table.loc["imputation", "rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert (table["placebos"] == 14).all()
    assert {"default", "synthetic-control", "synthetic-did"} < set(table.index)
    assert "All 14 distinct placebos" in table.attrs["description"]
    assert "selection" in table.attrs["description"]
    assert table.loc["imputation", "coverage"] > 0.8


@pytest.mark.parametrize(
    ("adopters", "start", "shape", "treated"), [(6, 8, (24, 12), 5 * 4), (7, 8, (30, 12), 7 * 4)]
)
def test_placebos_keep_the_design_and_hold_none_of_the_real_effect(adopters, start, shape, treated):
    draws = list(placebos(panel(adopters, start=start)).draw(20, np.random.default_rng(0)))
    assert len({draw.treatments.tobytes() for draw in draws}) == 20
    for draw in draws:
        assert draw.shape == shape
        assert draw.treatments.sum() == treated
        assert draw.outcomes.max() < 10


@pytest.mark.parametrize("design", ["most adopt", "switching", "doses", "carry-over"])
def test_the_real_effect_does_not_change_the_backtest(design):
    rng = np.random.default_rng(0)
    y, dose = rng.normal(size=(2, 50, 10))
    adopted = np.outer(np.arange(50) < 40, np.arange(10) >= 6)
    a = {"most adopt": adopted, "doses": dose}.get(design, dose > 0)
    effects = 9 * a + 6 * (design == "carry-over") * np.pad(a, ((0, 0), (1, 0)))[:, :-1]
    fit = dr.treatment_effects(dr.Panel(y + effects, a))
    table = fit.backtest(20)
    assert table.loc["default", "rmse"] < 1.5 * fit.table("overall")["se"].item()


def test_clusters_that_are_treated_together_stay_together():
    design = placebos(panel(6, clusters=np.arange(30) // 3))
    assert design.count == 28
    for draw in design.draw(5, np.random.default_rng(0)):
        assert not np.ptp(draw.treatments.reshape(8, 3, 12), axis=1).any()


def test_a_dose_is_shuffled_across_units():
    a, y = np.random.default_rng(0).normal(size=(2, 30, 8))
    table = dr.treatment_effects(dr.Panel(y, a)).backtest(40)
    assert table.loc["two-way-fixed-effects", "rmse"] == pytest.approx((29 * 7) ** -0.5, rel=0.3)
    assert table.loc["default", "coverage"] > 0.85
    assert "fitted effects were taken out" in table.attrs["description"]


@pytest.fixture
def sales(tmp_path):
    unit, week = np.indices((200, 10)).reshape(2, -1)
    y = 100 + 10 * np.random.default_rng(0).normal(size=2000)
    pd.DataFrame({"store": unit, "week": week, "y": y}).to_csv(tmp_path / "sales.csv", index=False)
    return str(tmp_path / "sales.csv")


def power(sales, out, options):
    roles = "--unit store --measurement week --outcome y"
    return main(["power", sales, *roles.split(), *options.split(), "--out", str(out)])


@pytest.mark.long
def test_power_is_that_of_a_difference_in_differences(sales, tmp_path):
    options = "--treated-units 20 --duration 4 --lift 3 6% --method imputation --draws 150"
    assert power(sales, tmp_path / "out", options) == 0
    se = 10 * np.sqrt((1 / 4 + 1 / 6) * (1 / 20 + 1 / 180))
    table = pd.read_csv(tmp_path / "out" / "power.csv").set_index("lift")
    assert table.loc[0, "power"] < 0.11
    assert table.loc[3, "power"] == pytest.approx(stats.norm.cdf(3 / se - 2.1), abs=0.13)
    least = pd.read_csv(tmp_path / "out" / "detectable.csv")["detectable_lift"].item()
    assert least == pytest.approx(2.95 * se, rel=0.15)


def test_power_keeps_the_weights_of_averaged_rows(tmp_path):
    """Cells of one row are ten times as noisy as the rest, and count for little."""
    unit, week = np.indices((40, 8)).reshape(2, -1)
    frame = pd.DataFrame({"store": unit, "week": week})
    frame = frame.loc[frame.index.repeat(np.where(unit % 2, 1, 100))]
    frame["y"] = 100 + 10 * np.random.default_rng(0).normal(size=len(frame))
    frame.to_csv(tmp_path / "a.csv", index=False)
    options = "--average-rows --treated-units 20 --duration 4 --lift 2 --draws 20"
    assert power(str(tmp_path / "a.csv"), tmp_path / "out", options) == 0
    assert pd.read_csv(tmp_path / "out" / "power.csv")["power"].iloc[1] > 0.9


def test_named_units_have_their_own_power(tmp_path):
    unit, week = np.indices((20, 40)).reshape(2, -1)
    y = 100 + np.where(unit < 2, 10, 1) * np.random.default_rng(0).normal(size=800)
    names = np.char.add("Town ", unit.astype(str))
    pd.DataFrame({"store": names, "week": week, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    roles = ["--unit", "store", "--measurement", "week", "--outcome", "y", "--duration", "4"]
    found = []
    for chosen in (["Town 0", "town 1"], ["Town 5", "Town 6"]):
        more = ["--units", *chosen, "--lift", "4", "--out", str(tmp_path / "out")]
        assert main(["power", str(tmp_path / "a.csv"), *roles, *more]) == 0
        found.append(pd.read_csv(tmp_path / "out" / "power.csv")["power"].iloc[1])
    assert found[0] < 0.5 < 0.8 < found[1]
    assert "Town 5, Town 6 were raised" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--treated-units 200 --duration 4 --lift 3", "--treated-units must be from 1 to 198"),
        ("--treated-units 2 --duration 9 --lift 3", "--duration must be from 1 to 8"),
        ("--treated-units 2 --duration 4 --lift 3 -3", "all be rises"),
        ("--treated-units 198 --duration 4 --lift 3 --method imputation --draws 3", "too few"),
        ("--duration 4 --lift 3", "either --treated-units"),
        ("--units 1 --treated-units 2 --duration 2 --lift 3", "either --treated-units"),
        ("--units 1 north --duration 2 --lift 3", "'north', which is no untreated unit"),
        ("--units 1 2 --duration 4 --lift 3", "leaves 4, and 5 are needed"),
    ],
)
def test_a_test_that_cannot_be_planned_gets_the_reason(sales, tmp_path, capsys, options, message):
    assert power(sales, tmp_path / "out", options) == 1
    assert message in capsys.readouterr().err


def test_the_study_plants_the_same_test_in_the_outcomes_own_units(sales):
    data = planted.Data(sales, "store", "week", "y", treated_units=3, duration=2, lift=50)
    sample = planted.generate(data, {}, np.random.default_rng(0))
    treated = sample["treatments"]
    assert list(treated.sum(axis=0)) == [0] * 8 + [3, 3]
    original = pd.read_csv(sales)["y"].to_numpy().reshape(200, 10)
    np.testing.assert_allclose(sample["outcomes"], original * (1 + 0.5 * treated))
    assert planted.target(sample, data, {}) == pytest.approx(0.5 * original[treated].mean())


def test_labels_and_the_window_reach_the_report_and_leave_the_files_headings(tmp_path):
    unit, year = np.indices((30, 12)).reshape(2, -1)
    real = panel(10, effect=1)
    columns = {"s": unit, "t": year, "a": real.treatments.ravel(), "y": 100 + real.outcomes.ravel()}
    pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
    options = (
        "--unit s --measurement t --treatment a --outcome y --method synthetic-did --window -1 1"
    )
    labels = ["--label", "y=Jobs <b> & 5%", "T=Year"]
    out = tmp_path / "out"
    assert (
        main(["effects", str(tmp_path / "data.csv"), *options.split(), *labels, "--out", str(out)])
        == 0
    )
    report = (out / "report.html").read_text()
    assert "raises Jobs &lt;b&gt; &amp; 5% by" in report
    assert "%. The 95% interval for the effect is" in report
    assert report.split("of event_study.csv")[1].split("</table>")[0].count("<tr") == 1 + 3
    assert pd.read_csv(out / "by_measurement.csv").columns[0] == "t"
    assert len(pd.read_csv(out / "event_study.csv")) > 3
    assert pd.read_csv(out / "control_weights.csv")["weight"].sum() == pytest.approx(1)


def test_a_placebos_error_is_the_spread_of_the_other_placebos():
    estimates = np.array([9.0, 1, 2, 3, 4, 5])
    assert _errors_from_other_draws(estimates).se[0] == pytest.approx(np.sqrt(2.5))


def test_a_plan_keeps_the_units_that_stayed_at_their_level():
    real = panel(3)
    untreated = planted.Untreated.of(dr.Panel(real.outcomes, 100 + 50 * real.treatments))
    assert untreated.outcomes.shape == (27, 12)
