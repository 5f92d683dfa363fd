"""Dynamic panels on real doses, under drift, under adoption and with few units."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import datarich as dr
from datarich.cli import main
from datarich.studies.simulations import assumptions

LATE = np.arange(10) >= 5


def late_effect(fit):
    plans = np.where(LATE, 1, np.nan), np.where(LATE, 0, np.nan)
    return fit.effects(*plans, "overall", measurements=LATE, from_history=True).iloc[0]


def draw(design, seed):
    sample = assumptions.generate(assumptions.Data(design), {}, np.random.default_rng(seed))
    return dr.Panel(sample["outcomes"], sample["treatments"]), sample["effects"].mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_spans_feedback_and_drift_until_one_is_stated(seed):
    panel, truth = draw("persistent-drift", seed)
    fit = dr.fit_dynamic_panel(panel)
    both = late_effect(fit)
    assert both["lower"] < truth < both["upper"]
    assert "spans feedback and drift" in both["note"]
    fields = fit.specification.values()
    feedback, drift = (
        late_effect(dr.fit_dynamic_panel(panel, method=fields, allow=story))
        for story in ("feedback", "drift")
    )
    assert feedback["lower"] > truth
    assert both["lower"] == pytest.approx(drift["lower"])
    assert both["upper"] == pytest.approx(max(feedback["upper"], drift["upper"]))


def test_under_drift_the_slopes_are_two_stage_least_squares_in_differences():
    panel, _ = draw("persistent-drift", 0)
    a, y = (
        np.pad(v - v.mean(axis=0), [(0, 0), (3, 0)]) for v in (panel.treatments, panel.outcomes)
    )

    def back(values, lag):
        return values[:, 5 - lag : 13 - lag].ravel()

    x = np.column_stack([back(a, 0) - back(a, 1), back(y, 1) - back(y, 2)])
    z = np.column_stack([back(a, 1), back(a, 2), back(a, 3), back(y, 2), back(y, 3)])
    slopes = np.linalg.lstsq(z @ np.linalg.lstsq(z, x)[0], back(y, 0) - back(y, 1))[0]
    fit = dr.fit_dynamic_panel(panel, lags=1, treatment_lags=0, allow="drift")
    np.testing.assert_allclose(fit.table()["estimate"], slopes)


def test_units_own_trends_do_not_pass_for_unequal_slopes():
    rng = np.random.default_rng(0)
    time = np.linspace(-1, 1, 8)
    a = rng.uniform(0.5, 2, (100, 1)) * time + 0.3 * rng.normal(size=(100, 8))
    y = a + rng.normal(size=(100, 1)) * time + 0.5 * rng.normal(size=a.shape)
    fit = dr.fit_dynamic_panel(dr.Panel(y, a), lags=0, treatment_lags=0, method={"basis": ()})
    assert not fit.specification.unit_slopes


def test_no_prediction_is_negative_for_an_outcome_that_never_is():
    rng = np.random.default_rng(0)
    a = rng.uniform(size=(50, 8))
    fit = dr.fit_dynamic_panel(
        dr.Panel(rng.uniform(3, 6, (50, 1)) - a + 0.1 * rng.normal(size=a.shape), a)
    )
    cells = fit.what_if(4)
    assert 0 < cells["estimate"].isna().mean() < 1
    assert cells["estimate"].min() >= 0
    assert fit.effects(4, 0, "overall")["estimate"].item() == pytest.approx(-4, abs=0.2)
    row = fit.effects(9, 0, "overall").iloc[0]
    assert np.isnan(row["estimate"])
    assert "beyond what the outcome can be" in row["note"]


@pytest.mark.parametrize("link", ["linear", "logit", "poisson"])
def test_a_plan_under_adoption_finds_an_effect_that_builds(link):
    rng = np.random.default_rng(0)
    since = (np.arange(8) - rng.choice([2, 4, 99], (1500, 1)) + 1).clip(min=0)
    index = 0.5 * rng.normal(size=(1500, 1)) + 0.2 * since
    exposure = rng.uniform(1, 9, since.shape) if link == "poisson" else None
    mean = {"linear": lambda x: x, "logit": expit, "poisson": lambda x: exposure * np.exp(x)}[link]
    sample = {"linear": rng.normal, "logit": lambda p: rng.binomial(1, p), "poisson": rng.poisson}
    panel = dr.Panel(sample[link](mean(index)), since > 0, exposure=exposure)
    fit = dr.fit_dynamic_panel(panel)
    assert fit.specification.link == link
    row = fit.effects(0, None, "affected").iloc[0]
    truth = (mean(index - 0.2 * since) - mean(index))[since > 0].mean()
    assert abs(row["estimate"] - truth) < 3 * row["se"] < 0.5 * abs(truth)


def test_few_units_get_intervals_that_cover_or_an_estimate_and_the_reason():
    def row(seed, units):
        a, noise = np.random.default_rng(seed).normal(size=(2, units, 10))
        fit = dr.fit_dynamic_panel(dr.Panel(a + noise, a), lags=0, treatment_lags=0)
        return fit.table().loc["treatment"]

    rows = pd.DataFrame(row(seed, 6) for seed in range(60))
    assert ((rows["lower"] < 1) & (rows["upper"] > 1)).mean() >= 0.9
    assert row(0, 3)["estimate"] == pytest.approx(1, abs=0.6)
    assert np.isnan(row(0, 3)["se"])
    assert "too few for a standard error" in row(0, 3)["note"]


def test_the_plain_models_stand_beside_the_chosen_one():
    panel, _ = draw("persistent", 0)
    a, y = (
        v - v.mean(0) - v.mean(1)[:, None] + v.mean() for v in (panel.treatments, panel.outcomes)
    )
    fit = dr.fit_dynamic_panel(panel)
    table = fit.compare(1, 0)["estimate"]
    assert table["two-way fixed effects"] == pytest.approx(np.sum(a * y) / np.sum(a * a))
    assert table["datarich"] == fit.effects(1, 0, "affected")["estimate"].item()
    assert table["two-way fixed effects"] < table["distributed lag"] < table["datarich"]


@pytest.mark.parametrize("model", ["dynamic", "simultaneous"])
def test_the_command_writes_what_a_paper_needs(tmp_path, model):
    roles = "--unit patient --measurement visit --treatment insulin --outcome sugar"
    files = f"examples/patients.csv --plan examples/plan.csv --model {model}"
    assert main(["counterfactuals", *files.split(), *roles.split(), "--out", str(tmp_path)]) == 0
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    effect = pd.read_csv(tmp_path / "affected.csv")["estimate"].item()
    assert f"datarich & ${effect:#.3g}$" in (tmp_path / "table.tex").read_text()
    assert "Shah, A. (2025)" in (tmp_path / "report.html").read_text()


def test_outcomes_in_every_other_period_under_drift_get_a_reason_and_no_number():
    rng = np.random.default_rng(0)
    drift = 2 * np.outer(rng.normal(size=100), np.sin(np.arange(30) / 3))
    doses = drift + rng.normal(size=drift.shape)
    outcomes = drift + doses + rng.normal(size=drift.shape)
    outcomes[:, ::2] = np.nan
    fit = dr.fit_dynamic_panel(dr.Panel(outcomes, doses))
    assert "The check of the basis fails" in str(fit.summary())
    assert fit.effects(1, 0, "overall")["estimate"].isna().all()


def test_adoption_is_estimated_from_units_that_are_seen_in_every_other_period():
    rng = np.random.default_rng(0)
    treated = 1.0 * (np.arange(12) >= rng.choice([6, 7, 99], (60, 1)))
    outcomes = treated + 0.3 * rng.normal(size=treated.shape)
    absent = np.indices(treated.shape).sum(axis=0) % 2 == 0
    outcomes[absent] = treated[absent] = np.nan
    fit = dr.fit_dynamic_panel(dr.Panel(outcomes, treated))
    assert "two complete periods in a row" in str(fit.summary())
    assert fit.table().loc["treatment", "estimate"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("clusters", [None, np.arange(60) // 6])
def test_late_effects_do_not_rest_on_the_first_to_adopt(clusters):
    """One unit, or one cluster, adopts long before the rest, and no error can see its noise."""
    starts = np.repeat([3, 8, 9, 9, 9, 9, 99, 99, 99, 99], 6)
    starts[1:6] = 8 if clusters is None else 3
    a = np.arange(14) >= starts[:, None]
    y = np.random.default_rng(0).normal(size=a.shape)
    fit = dr.fit_dynamic_panel(dr.Panel(y, a, clusters=clusters))
    lags = fit.specification.treatment_lags
    assert lags <= 5
    assert f"constant from {lags} period" in " ".join(fit.notes)


@pytest.mark.parametrize("lacking", ["at random", "every other period"])
def test_missing_outcomes_do_not_cut_short_an_effect_that_builds(lacking):
    rng = np.random.default_rng(0)
    since = np.arange(16) - np.repeat([3, 5, 7, 99], 20)[:, None]
    y = rng.normal(size=since.shape) + 0.2 * (since + 1).clip(min=0)
    alternate = np.indices(y.shape).sum(axis=0) % 2 == 0
    y[rng.random(y.shape) < 0.3 if lacking == "at random" else alternate] = np.nan
    fit = dr.fit_dynamic_panel(dr.Panel(y, since >= 0))
    assert fit.specification.treatment_lags == 12
    long_run = fit.long_run().iloc[0]
    assert long_run["lower"] < 0.2 * 13 < long_run["upper"]


@pytest.mark.parametrize(
    ("starts", "unseen", "counts"),
    [([3, 5, 7], [0], False), ([3, 5, 7], [1, 2], True), ([5, 5, 5], [2], False)],
)
def test_a_time_since_adoption_with_no_outcome_leaves_the_long_run_known(starts, unseen, counts):
    rng = np.random.default_rng(0)
    since = np.arange(16) - np.repeat([*starts, 99], 30)[:, None]
    effects = 0.3 * (since + 1).clip(0, 6)
    y = rng.poisson(np.exp(1 + effects)) if counts else effects + rng.normal(size=since.shape) / 2
    fit = dr.fit_dynamic_panel(dr.Panel(np.where(np.isin(since, unseen), np.nan, y), since >= 0))
    long_run = fit.long_run().iloc[0]
    assert abs(long_run["estimate"] - 1.8) < 3 * long_run["se"] < 0.5
    assert np.flatnonzero(fit.table()["estimate"].isna()).tolist() == [*unseen, unseen[-1] + 1]
    assert "No outcome is seen at some periods since adoption" in " ".join(fit.notes)
    by_period = fit.effects(1.0 * (np.arange(16) >= 4), against=0, by="measurement")["estimate"]
    assert np.flatnonzero(by_period[4:].isna()).tolist() == unseen
    if not counts:
        assert by_period[10:].mean() == pytest.approx(1.8, abs=0.2)


@pytest.mark.parametrize("early", [0, 1])
def test_anticipation_is_checked_though_only_the_last_period_has_the_longest_lag(early):
    rng = np.random.default_rng(0)
    since = np.arange(12) - np.repeat([3, 5, 7, 99], 30)[:, None]
    fit = dr.fit_dynamic_panel(
        dr.Panel(rng.normal(size=since.shape) + (since >= -early), since >= 0)
    )
    assert fit.specification.treatment_lags == 8
    assert fit.checks().loc["next treatment", "passed"] == (not early)
