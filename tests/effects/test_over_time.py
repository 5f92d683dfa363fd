"""Staggered and lagged effects, and what all three estimators must leave unchanged."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from tests.effects.panels import draw, repeat


@pytest.mark.parametrize(("trials", "design"), [(25, {}), (25, {"serial": 0.6})], ids=str)
@pytest.mark.long
def test_staggered_intervals_cover_where_parallel_trends_fails(trials, design):
    results = repeat(trials, "staggered", **design)
    for rows in ("period", "event", "period_ate", "unit"):
        assert 0.87 < results[f"{rows}_coverage"] < 0.99
        assert results[f"{rows}_variance"] < 1.4**2 * results[f"{rows}_mse"]
    assert abs(results["overall_bias"]) < 3 * np.sqrt(results["overall_variance"] / trials)


def test_parallel_trends_does_fail_on_that_design():
    assert repeat(5, "staggered", {"estimator": "parallel-trends"})["overall_coverage"] == 0


def test_with_one_earlier_period_it_is_difference_in_differences():
    rng = np.random.default_rng(0)
    a = np.outer(np.arange(100) < 40, [0, 1])
    y = rng.normal(size=(100, 1)) + rng.normal(size=(100, 2)) + a
    row = dr.treatment_effects(dr.Panel(y, a)).table("overall").iloc[0]
    treated, control = np.diff(y)[:40], np.diff(y)[40:]
    assert row["estimate"] == pytest.approx(treated.mean() - control.mean())
    welch = np.sqrt(treated.var(ddof=1) / 40 + control.var(ddof=1) / 60)
    assert row["se"] == pytest.approx(welch, rel=0.01)


def test_staggered_adoption_is_recognised_and_its_event_times_are_right():
    y, a, truth = draw("staggered", units=1500)
    a[0], since = 1, a.cumsum(axis=1) - 1
    fit = dr.treatment_effects(dr.Panel(y + a * (since - truth["treated"] + truth["control"]), a))
    assert fit.design == "staggered"
    assert "Adoption is staggered" in repr(fit)
    assert fit.table("unit").loc[0, "note"] == "never seen untreated"
    table = fit.table("event_time")
    assert list(table.index) == list(range(10))
    assert (np.abs(table["estimate"] - np.arange(10)) < 3.5 * table["se"]).all()
    assert fit.placebo()["p_value"].item() > 0.01
    part = fit.table("overall", measurements=[15])
    assert part["estimate"].item() == pytest.approx(fit.table().loc[15, "estimate"], abs=0.01)


def test_periods_with_no_control_get_no_number():
    y, a, _ = draw("staggered")
    a[:, -1] = 1
    assert (
        "too few units are still untreated"
        in dr.staggered_effects(dr.Panel(y, a)).table()["note"].iloc[-1]
    )
    a[:200, -3:] = 1, 0, 1
    with pytest.raises(dr.InputError, match="192 more left treatment"):
        dr.staggered_effects(dr.Panel(y, a))


@pytest.mark.parametrize("link", ["linear", "logistic"])
def test_cross_fitted_regression_is_exact_when_the_factors_are(link):
    _, a, truth = draw("staggered")
    y = np.where(a, truth["treated"], truth["control"])
    y[:, 10:] += 1e-6 * np.random.default_rng(0).normal(size=(500, 10))
    fit = dr.staggered_effects(dr.Panel(y, a), method=dr.CrossFittedRegression(3, link))
    effects = (truth["treated"] - truth["control"]).mean(axis=0)
    np.testing.assert_allclose(fit.table(estimand="ate")["estimate"][10:], effects[10:], atol=1e-5)


@pytest.mark.long
def test_lagged_effects_and_alpha_are_recovered():
    results = repeat(10, "lagged", periods=100)
    for name in ("always", "mixed", "alpha"):
        assert 0.3 < results[f"{name}_mse"] / results[f"{name}_variance"] < 2.5
    assert results["alpha_mse"] < 0.015**2


def test_a_one_period_sequence_is_that_periods_effect():
    y, a, truth = draw("lagged", periods=60)
    fit = dr.lagged_effects(dr.Panel(y, a))
    row = fit.table({"last": ([1], [0])}).loc["last"]
    effect = (truth["treated"] - truth["control"])[:, -1].mean() + 0.3 * y[:, -2].mean()
    assert abs(row["estimate"] - effect) < 3 * row["se"]
    assert fit.plot().axes[0].get_xlabel() == "Periods treated"
    with pytest.raises(dr.InputError, match="odd: a sequence is at most 60 values from 0 to 1"):
        fit.table({"odd": (2, 0)})


@pytest.mark.parametrize(
    ("estimator", "study", "design"),
    [
        (dr.treatment_effects, "switching", {"units": 120, "measurements": 60, "missing": 0.05}),
        (dr.staggered_effects, "staggered", {"units": 200, "missing": 0.02}),
        (dr.lagged_effects, "lagged", {"units": 200, "periods": 40}),
    ],
)
def test_shifts_scales_seeds_and_the_order_of_units_change_nothing(estimator, study, design):
    y, a, _ = draw(study, **design)
    order = np.random.default_rng(0).permutation(len(y))

    def numbers(y, a, seed=0):
        return estimator(dr.Panel(y, a), seed=seed).table()[["estimate", "se"]].to_numpy()

    base = numbers(y, a)
    assert np.isfinite(base[-1]).all()
    for changed in (
        numbers(y + 1e4, a),
        numbers(y * 1e-9, a) * 1e9,
        numbers(y[order], a[order], 1),
    ):
        np.testing.assert_allclose(changed, base, rtol=1e-6, atol=1e-7)


def trending(rng, units=300, before=12, earliest=None):
    """Adopters grow faster, and the effect is 1."""
    growth, t = rng.normal(size=(units, 1)), np.arange(before + 8)
    a = t >= (earliest or before) - 1 + rng.geometric(1 / (1 + np.exp(2.5 - 0.8 * growth)))
    return 10 * rng.normal(size=(units, 1)) + 0.3 * growth * t + a, a, growth


def missing(rng):
    y, a, _ = trending(rng)
    return dr.Panel(np.where(rng.random(a.shape) < 0.3, np.nan, y + rng.normal(size=a.shape)), a)


def unequal_noise(rng):
    y, a, growth = trending(rng)
    return dr.Panel(y + np.exp(0.7 * growth) * rng.normal(size=a.shape), a)


def trending_covariate(rng):
    y, a, _ = trending(rng, units=1500)
    x = rng.normal(size=a.shape) + 0.1 * np.arange(20) * a[:, -1:]
    return dr.Panel(y + 2 * x + rng.normal(size=a.shape), a, covariates={"x": x})


def a_cohort_is_a_cluster(rng):
    states = np.repeat(np.arange(40), 10)
    a = np.arange(20) >= np.where(states < 8, 8 + states, 20)[:, None]
    return dr.Panel(
        a + rng.normal(size=a.shape) + rng.normal(size=(40, 20))[states], a, clusters=states
    )


@pytest.mark.parametrize(
    "make", [missing, unequal_noise, trending_covariate, a_cohort_is_a_cluster]
)
@pytest.mark.long
def test_staggered_errors_are_the_size_of_their_standard_errors(make):
    fits = [dr.staggered_effects(make(np.random.default_rng(seed))) for seed in range(10)]
    overall, events = (
        pd.concat(fit.table(by) for fit in fits).eval("(estimate - 1) / se")
        for by in ("overall", "measurement")
    )
    # The central 99% of a chi-square with 10 degrees of freedom, over 10.
    assert 0.21 < np.mean(overall**2) < 2.5
    # The periods' errors are more, and hold the standard errors to within about a third.
    assert 0.7 < np.sqrt(np.mean(events**2)) < 1.35


@pytest.mark.parametrize("alpha", [0.8, 1])
def test_alpha_does_not_absorb_units_own_levels(alpha):
    rng = np.random.default_rng(0)
    level = rng.normal(size=(600, 1))
    a = rng.random((600, 70)) < 1 / (1 + np.exp(-0.6 * level))
    y = level + a + rng.normal(size=a.shape)
    for t in range(1, 70):
        y[:, t] += alpha * y[:, t - 1]
    y[rng.random(a.shape) < 0.1] = np.nan
    found = dr.lagged_effects(dr.Panel(y[:, 30:], a[:, 30:])).alpha()["estimate"]
    np.testing.assert_allclose(found, alpha if alpha < 1 else np.nan, atol=0.025)


@pytest.mark.parametrize("units", [16, 150])
def test_a_lagged_fits_specification_gives_the_same_numbers(units):
    rng = np.random.default_rng(0)
    a = rng.random((units, 40)) < 0.5
    panel = dr.Panel(a + rng.normal(size=a.shape), a)
    fit = dr.lagged_effects(panel)
    assert fit.specification.pooled == (units == 16)
    assert "that only the last outcome matters" in repr(fit.specification)
    assert dr.lagged_effects(panel, method=fit.specification).table().equals(fit.table())
