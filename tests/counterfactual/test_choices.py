"""What Chapter 3's models choose, withhold and report when they are given no options."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import datarich as dr
from datarich.cli import main
from datarich.panel_models.autoregression import responses_by_period
from datarich.studies.simulations import assumptions as study

LATE = np.arange(10) >= 5


def draw(design, units=1000, seed=0):
    sample = study.generate(study.Data(design, units), {}, np.random.default_rng(seed))
    return dr.Panel(sample["outcomes"], sample["treatments"]), sample["effects"]


def late_effects(fit, by, **options):
    plans = np.where(LATE, 1, np.nan), np.where(LATE, 0, np.nan)
    return fit.effects(*plans, by, measurements=LATE, **options)


def test_responses_are_those_of_the_recursion():
    direct = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 3, 2, 6))
    direct[:, 0] *= np.array([[0, 0], [1, 0]])[..., None]
    found = responses_by_period(direct)
    for error, start in np.ndindex(2, 6):
        z = np.zeros((2, 6))
        for t, equation in np.ndindex(6, 2):
            past = sum(direct[equation, lag, :, t] @ z[:, t - lag] for lag in range(min(t, 2) + 1))
            z[equation, t] = past + ((equation, t) == (error, start))
        np.testing.assert_allclose(found[error, :, :, start], z, atol=1e-12)


@pytest.mark.parametrize(
    ("design", "chosen"),
    [
        ("static", {"lags": 0, "treatment_lags": 0, "unit_slopes": False, "basis": ()}),
        ("logit", {"link": "logit", "lags": 1}),
        ("feedback", {"lags": 1, "allow": "feedback-or-drift"}),
        ("unit-slopes", {"unit_slopes": True}),
        ("slopes-follow-dose", {"unit_slopes": True, "lags": 1}),
        ("slopes-feedback-gaps", {"unit_slopes": True, "allow": "feedback"}),
        ("persistent-trends", {"lags": 1, "learned": False}),
        ("factor", {"learned": True}),
        ("counts", {"link": "poisson"}),
        ("serial-errors", {"lags": 2, "treatment_lags": 2}),
    ],
)
def test_the_model_is_chosen_and_its_answers_are_right(design, chosen):
    panel, effects = draw(design)
    fit = dr.fit_dynamic_panel(panel)
    assert {name: getattr(fit.specification, name) for name in chosen} == chosen
    assert "Chosen from the data" in repr(fit)
    assert ("share one effect" in repr(fit)) != fit.specification.unit_slopes
    row = late_effects(fit, "overall", from_history=True).iloc[0]
    assert abs(row["estimate"] - effects.mean()) < 3 * row["se"] < 0.4 * abs(effects.mean())
    if effects.std() > 0.01:
        units = late_effects(fit, "unit", from_history=True)
        covered = (units["lower"] < effects) & (effects < units["upper"])
        assert 0.9 < covered[units["se"].notna()].mean() < 0.99


def test_shrinking_helps_each_unit_and_leaves_their_average():
    panel, effects = draw("unit-slopes")
    fit = dr.fit_dynamic_panel(panel)
    shrunk = fit.effects(1, 0, "unit")["estimate"]
    a, y = (x - x.mean(axis=1, keepdims=True) for x in (panel.treatments, panel.outcomes))
    assert np.var(shrunk - effects) < 0.75 * np.var(np.vecdot(a, y) / np.vecdot(a, a) - effects)
    assert shrunk.mean() == pytest.approx(fit.table().loc["treatment", "estimate"], abs=0.005)


@pytest.mark.parametrize(
    ("design", "options", "cause"),
    [
        ("drift", {}, "confounder drifts"),
        ("adoption", {"lags": 1}, "datarich effects"),
        ("logit-feedback", {}, "reacts to past outcomes"),
        ("persistent", {"lags": 0, "treatment_lags": 0}, "too few lags"),
        ("feedback", {"allow": "neither"}, "reacts to past outcomes"),
        ("unit-trends", {"basis": np.ones(10)}, "such as trends"),
        ("slopes-follow-dose", {"slopes": "common"}, "not their average"),
    ],
)
def test_contradicted_answers_are_withheld_but_not_the_coefficients(design, options, cause):
    fit = dr.fit_dynamic_panel(draw(design, 500)[0], **options)
    assert fit.table()["se"].notna().all()
    for table in (fit.effects(1, 0, "overall"), fit.what_if(1, "unit"), fit.long_run()):
        assert table["estimate"].isna().all()
        assert table["note"].str.contains(f"Withheld.*{cause}").all()
    with pytest.raises(dr.EstimationError, match=cause):
        fit.expected_outcomes(1)
    ignored = late_effects(fit, "cell", ignore_checks=True)
    assert ignored["estimate"].notna().all()
    assert ignored["note"].str.contains(f"ignored.*{cause}").all()


def test_one_stated_slope_costs_only_the_units_answers_if_their_average_is_right():
    fit = dr.fit_dynamic_panel(draw("unit-slopes")[0], slopes="common")
    assert fit.effects(1, 0, "unit")["estimate"].isna().all()
    assert fit.effects(1, 0, "overall")["estimate"].item() == pytest.approx(1, abs=0.06)


def test_a_violation_too_small_to_matter_costs_nothing(monkeypatch):
    monkeypatch.setitem(study.DESIGNS, "slight", study.Process(persistence=(0.03, 0)))
    fit = dr.fit_dynamic_panel(draw("slight", 8000)[0], lags=0, treatment_lags=0)
    assert fit.checks().loc["outcome lag 1", "p_value"] < 1e-6
    assert "too little to matter" in repr(fit)
    assert fit.effects(1, 0, "overall")["estimate"].item() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        ("feedback", "dynamic model"),
        ("drift", "confounder drifts"),
        ("unit-slopes", "each unit"),
        ("counts", "dynamic model"),
        ("adoption", "not identified"),
    ],
)
def test_the_simultaneous_model_refuses_what_it_would_get_wrong(design, cause):
    panel, _ = draw(design, 500)
    with pytest.raises(dr.EstimationError, match=cause):
        dr.fit_counterfactuals(panel.outcomes, panel.treatments)


def test_the_simultaneous_model_learns_trends():
    panel, _ = draw("unit-trends", 500)
    fit = dr.fit_counterfactuals(panel.outcomes, panel.treatments)
    row = fit.effects(1, 0, "overall").iloc[0]
    assert abs(row["estimate"] - 0.5) < 3 * row["se"] < 0.15
    assert fit.effects(np.where(LATE, 1, np.nan), by="affected")["cells"].item() == 5 * 500
    np.testing.assert_allclose(np.diag(fit.covariance()), fit.table()["se"] ** 2)


def test_the_poisson_fit_is_the_conditional_likelihood():
    panel, _ = draw("counts", 200)
    y, a = panel.outcomes, panel.treatments

    def loss(beta):
        return y.sum(axis=1) @ np.log(np.exp(beta * a).sum(axis=1)) - beta * (y * a).sum()

    fit = dr.fit_dynamic_panel(panel, fixed_effects="unit", treatment_lags=0)
    assert fit.table()["estimate"].item() == pytest.approx(optimize.minimize_scalar(loss).x, 1e-4)
    np.testing.assert_allclose(fit.expected_outcomes().sum(axis=1), y.sum(axis=1), atol=1e-8)
    means = fit.unit_effects()["estimate"].to_numpy()
    np.testing.assert_allclose(means, fit.expected_outcomes(0)[:, 0])


@pytest.fixture(scope="module")
def persistent():
    return dr.fit_dynamic_panel(draw("persistent")[0])


def test_the_long_run_follows_from_the_covariance(persistent):
    now, later, lag = persistent.table()["estimate"]
    slope = now + later
    gradient = np.array([1, 1, slope / (1 - lag)]) / (1 - lag)
    row = persistent.long_run().iloc[0]
    assert row["estimate"] == pytest.approx(slope / (1 - lag))
    assert row["se"] ** 2 == pytest.approx(gradient @ persistent.covariance() @ gradient)
    assert row["lower"] < 1 < row["upper"]


def test_paths_can_start_from_the_observed_history(persistent):
    plan = np.where(LATE, 1, np.nan)
    plain, given = (persistent.expected_outcomes(plan, from_history=h) for h in (False, True))
    lag = persistent.table().loc["outcome lag 1", "estimate"]
    surprise = persistent.panel.outcomes[:, [4]] - plain[:, [4]]
    np.testing.assert_allclose((given - plain)[:, 5:], surprise * lag ** np.arange(1, 6))


def test_averages_over_some_cells_and_plans_beyond_the_data(persistent):
    plan = pd.Series({7: 0.0})
    affected = persistent.effects(plan, by="affected")
    chosen = persistent.effects(plan, by="overall", measurements=[7, 8, 9])
    np.testing.assert_allclose(
        affected[["estimate", "se", "cells"]], chosen[["estimate", "se", "cells"]]
    )
    notes = persistent.what_if(plan + 50, "measurement", measurements=[6, 7, 8])["note"]
    assert notes.str.contains("outside the treatments observed").tolist() == [False, True, True]


@pytest.mark.long
def test_the_command_chooses_and_withholds_as_python_does(tmp_path, capsys):
    def run(design, *options):
        panel, _ = draw(design, 300)
        unit, time = np.indices(panel.shape).reshape(2, -1)
        columns = {"i": unit, "t": time, "a": panel.treatments.ravel(), "y": panel.outcomes.ravel()}
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
        (tmp_path / "plan.csv").write_text("t,a\n7,1\n")
        roles = ["--unit", "i", "--measurement", "t", "--treatment", "a", "--outcome", "y"]
        files = [tmp_path / "data.csv", "--plan", tmp_path / "plan.csv", "--out", tmp_path / "out"]
        assert main(["counterfactuals", *map(str, files), *roles, *options]) == 0
        names = "what_if", "by_unit", "affected", "parameters"
        return panel, [pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in names]

    panel, (*_, parameters) = run("feedback")
    np.testing.assert_allclose(
        parameters["estimate"], dr.fit_dynamic_panel(panel).table()["estimate"]
    )
    assert "over the 900 cells that it can affect" in capsys.readouterr().out
    _, (*answers, parameters) = run("feedback", "--outcome-lags", "0", "--lags", "0")
    assert parameters["se"].notna().all()
    assert all(
        t["estimate"].isna().all() and t["note"].str.contains("Withheld").all() for t in answers
    )
    _, (*answers, _) = run("feedback", "--lags", "0", "--slopes", "unit", "--ignore-checks")
    assert all(
        t["estimate"].notna().all() and t["note"].str.contains("ignored").all() for t in answers
    )


def test_a_unit_whose_dose_hardly_moves_borrows_its_slope():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(60, 8)) * np.where(np.arange(60) < 6, 0.001, 1)[:, None]
    slopes = 1 + 0.5 * rng.normal(size=(60, 1))
    fit = dr.fit_dynamic_panel(dr.Panel(slopes * a + rng.normal(size=a.shape), a), slopes="unit")
    row = fit.effects(1, 0, "overall", ignore_checks=True).iloc[0]
    assert abs(row["estimate"] - 1) < 2.5 * row["se"] < 1
    assert np.abs(fit.effects(1, 0, "unit", ignore_checks=True)["estimate"] - 1).max() < 3


def test_generalised_least_squares_is_that_of_the_noises_whole_covariance():
    panel, _ = draw("static", 40)
    stated = {"treatment_lags": 0, "lags": 0, "allow": "neither", "unit_slopes": False, "basis": ()}
    row = dr.fit_dynamic_panel(panel, method=stated | {"serial_correlation": 0.7}).table().iloc[0]
    precision = np.linalg.inv(0.7 ** np.abs(np.subtract.outer(range(10), range(10))))
    precision -= np.outer(precision.sum(0), precision.sum(0)) / precision.sum()
    a, y = (x - x.mean(axis=0) for x in (panel.treatments, panel.outcomes))
    information = np.vecdot(a @ precision, a).sum()
    slope = np.vecdot(a @ precision, y).sum() / information
    se = np.linalg.norm(np.vecdot(a @ precision, y - slope * a)) / information
    assert [row["estimate"], row["se"]] == pytest.approx([slope, se])
