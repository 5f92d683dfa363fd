"""The log link, against a literal Poisson regression and planted ratios."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import datarich as dr
from datarich.studies.simulations import over_time

N, M = 80, 10
UNIT, TIME = np.indices((N, M)).reshape(2, -1)
EFFECTS = np.column_stack([np.eye(N)[UNIT], np.eye(M)[TIME, 1:]])
ADOPTED = 1.0 * (np.arange(M) >= np.resize([5, 7, M, M], (N, 1)))


def counts(a, ratio=1.5, level=30, seed=0):
    rng = np.random.default_rng(seed)
    exposure = rng.lognormal(0, 0.7, (N, 1)) * rng.uniform(0.8, 1.2, (N, M))
    means = level * exposure * np.exp(rng.normal(0, 0.3, (N, 1)) + 0.1 * np.arange(M))
    return rng.poisson(means * ratio**a), exposure


def poisson(x, y, exposure):
    """By Newton's method, on every indicator."""
    beta = np.linalg.lstsq(x, np.log((y + 0.5) / exposure))[0]
    for _ in range(20):
        means = exposure * np.exp(x @ beta)
        beta += np.linalg.solve(x.T * means @ x, x.T @ (y - means))
    return beta


def overall(panel, scale="absolute", **fields):
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(**fields))
    return fit.table("overall", scale=scale).iloc[0]


@pytest.mark.parametrize("dose", [False, True])
def test_without_lags_or_factors_it_is_poisson_regression(dose):
    a = np.random.default_rng(1).random((N, M))
    a = a if dose else 1.0 * (a < 0.4)
    y, exposure = counts(a)
    slope = poisson(np.column_stack([a.ravel(), EFFECTS]), y.ravel(), exposure.ravel())[0]
    plain = {} if dose else {"varying_effect": False, "average_cells": False, "modifiers": ()}
    panel = dr.Panel(y, a, exposure=exposure)
    row = overall(panel, "relative", rank=0, lags=0, **plain)
    assert row["estimate"] == pytest.approx(np.expm1(slope), rel=1e-4)
    assert (1 + row["lower"]) * (1 + row["upper"]) == pytest.approx((1 + row["estimate"]) ** 2)
    untreated = y * np.exp(-slope * a)
    mean = slope * y.mean() if dose else np.expm1(slope) * untreated.mean()
    assert overall(panel, rank=0, lags=0, **plain)["estimate"] == pytest.approx(mean, rel=1e-4)


def test_imputation_is_poissons_from_the_untreated_cells():
    y, exposure = (each.ravel() for each in counts(ADOPTED * np.arange(M) / 4))
    used = ADOPTED.ravel() == 0
    gaps = y - exposure * np.exp(EFFECTS @ poisson(EFFECTS[used], y[used], exposure[used]))
    panel = dr.Panel(y.reshape(N, M), ADOPTED, exposure=exposure.reshape(N, M))
    fit = dr.treatment_effects(panel, method="imputation")
    by_period = [gaps[~used & (t == TIME)].mean() for t in range(5, M)]
    np.testing.assert_allclose(fit.table()["estimate"][5:], by_period, rtol=1e-4)
    np.testing.assert_allclose(fit.paths().query("treated")["gap"], gaps[~used], atol=1e-2)
    assert fit.table("overall", scale="total")["estimate"].item() == pytest.approx(
        gaps[~used].sum(), rel=1e-5
    )


@pytest.mark.parametrize("ratio", [0.2, 5])
def test_the_shares_error_does_not_follow_the_size_of_the_effect(ratio):
    y, exposure = counts(0 * ADOPTED)
    plain, moved = (
        overall(dr.Panel(y * each**ADOPTED, ADOPTED, exposure=exposure)) for each in (1, ratio)
    )
    assert moved["log_ratio"] - plain["log_ratio"] == pytest.approx(np.log(ratio), abs=1e-5)
    assert moved["log_ratio_se"] == pytest.approx(plain["log_ratio_se"], rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_rare_counts_with_adopters_and_periods_that_have_none(seed):
    a = ADOPTED.copy()
    y, exposure = counts(a, level=0.15, seed=seed)
    y[a[:, -1] == 0, -1] = 0
    assert ((y * (1 - a)).sum(axis=1) < 0.5 * (y.sum(axis=1) > 0)).any()
    fit = dr.treatment_effects(dr.Panel(y, a, exposure=exposure))
    table = fit.table("event_time")
    assert (table["se"][:-1] < y.std()).all()
    assert fit.table("measurement")["estimate"].iloc[-1] == pytest.approx(
        y[a[:, -1] == 1, -1].mean(), rel=0.05
    )


def test_factors_in_rare_counts_have_a_finite_fit():
    a = 1.0 * (np.random.default_rng(1).random((N, M)) < 0.4)
    y, exposure = counts(a, level=0.3)
    row = overall(dr.Panel(y, a, exposure=exposure), "relative", rank=2)
    assert row["se"] < 0.3
    assert row["estimate"] == pytest.approx(0.5, abs=3 * row["se"])


@pytest.mark.parametrize("seed", range(2))
def test_counts_in_spells_get_the_link_and_its_factors(seed):
    data = over_time.Data("counts-in-spells", 200, 30)
    sample = over_time.generate(data, {}, np.random.default_rng(seed))
    fit = dr.treatment_effects(dr.Panel(sample["outcomes"], sample["treatments"]))
    assert (fit.link, fit.specification.rank) == ("log", 2)
    assert fit.table("overall", scale="relative")["estimate"].item() == pytest.approx(0.2, abs=0.05)
    again = dr.treatment_effects(fit.panel, method=fit.specification)
    for other in (again, pickle.loads(pickle.dumps(fit))):
        assert other.table("overall").equals(fit.table("overall"))


def test_later_effects_are_ratios_too():
    a = 1.0 * (np.random.default_rng(1).random((N, M)) < 0.4)
    y, exposure = counts(a + np.pad(a, ((0, 0), (1, 0)))[:, :-1], ratio=2, level=300)
    fit = dr.treatment_effects(dr.Panel(y, a, exposure=exposure))
    assert fit.table("lag", scale="relative")["estimate"][:2].tolist() == pytest.approx(
        [1, 1], abs=0.04
    )
    untreated = counts(0 * a, level=300)[0].mean()
    assert fit.table("sustained")["estimate"].item() == pytest.approx(3 * untreated, rel=0.04)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("adopted", [False, True])
def test_the_link_is_that_which_made_the_outcomes(adopted, seed):
    rng = np.random.default_rng(seed)
    a = ADOPTED if adopted else rng.random((N, M)) < 0.3
    units, periods = rng.normal(size=(N, 1)), rng.normal(size=M)
    index = (units + periods / 2 + rng.normal(0, 0.1, (N, M))) / 2
    for link, y in (("identity", 4 + index), ("log", np.exp(index))):
        assert dr.treatment_effects(dr.Panel(y, a)).link == link


def test_a_slight_gain_keeps_the_additive_link():
    """With so many cells it is significant."""
    rng = np.random.default_rng(0)
    y = np.exp(rng.normal(0, 0.1, (200, 1)) + rng.normal(0, 0.1, 100))
    y += rng.normal(0, 0.06, y.shape)
    fit = dr.treatment_effects(dr.Panel(y, np.outer(np.arange(200) < 20, np.arange(100) > 95)))
    assert fit.link == "identity"


def test_a_binary_outcome_keeps_the_additive_link():
    rng = np.random.default_rng(0)
    chances = np.outer(rng.random(200) < 0.4, rng.uniform(0.05, 0.95, 12))
    panel = dr.Panel(rng.random(chances.shape) < chances, rng.random(chances.shape) < 0.3)
    assert dr.treatment_effects(panel).link == "identity"


def test_a_named_method_and_a_specification_without_a_link_stay_additive():
    panel = dr.Panel(counts(ADOPTED, level=3000)[0], ADOPTED)
    specification = dr.treatment_effects(
        panel, method=dr.FactorAdjustment(link="log")
    ).specification
    for method in ("imputation", replace(specification, link=None)):
        assert dr.treatment_effects(panel, method=method).link == "identity"


@pytest.mark.parametrize(
    ("shift", "fields", "message"),
    [
        (-50, {}, "never negative"),
        (0, {"link": "identity"}, "an exposure needs the log link"),
        (0, {"estimator": "callaway-santanna"}, "takes no exposure. The method may be .*cohorts"),
    ],
)
def test_what_a_log_link_cannot_do_is_refused(shift, fields, message):
    y, exposure = counts(ADOPTED)
    with pytest.raises(dr.InputError, match=message):
        overall(dr.Panel(y + shift, ADOPTED, exposure=exposure), **fields)


@pytest.mark.parametrize("adopted", [False, True])
def test_a_treatment_that_leaves_no_count_takes_all(adopted):
    a = ADOPTED if adopted else 1.0 * (np.random.default_rng(1).random((N, M)) < 0.4)
    y, exposure = counts(0 * a)
    fit = dr.treatment_effects(dr.Panel(y * (1 - a), a, exposure=exposure))
    row = fit.table("overall", "att").iloc[0]
    assert row["estimate"] == pytest.approx(-y[a == 1].mean(), rel=0.03)
    assert 0 < row["se"] < 0.03 * -row["estimate"]
    assert fit.table("overall", scale="relative")["estimate"].item() == -1


@pytest.mark.parametrize("adopted", [False, True])
def test_each_arm_has_its_own_ratio(adopted):
    arms = np.random.default_rng(1).integers(3, size=(N, M))
    arms = (ADOPTED * np.resize([1, 1, 1, 2, 2], (N, 1))).astype(int) if adopted else arms
    y, exposure = counts(arms == 2, ratio=0.3, level=100)
    fit = dr.treatment_effects(dr.Panel(y, arms, exposure=exposure, control=0))
    shares = fit.table("arm", scale="relative")["estimate"]
    assert shares.tolist() == pytest.approx([0, -0.7], abs=0.02)
    effects = y - counts(0 * arms, level=100)[0]
    row = fit.table("overall", "att").iloc[0]
    assert row["estimate"] == pytest.approx(effects[arms > 0].mean(), rel=0.04)


def test_an_adopter_with_no_count_before_has_no_interval_and_no_share():
    a = ADOPTED * (np.arange(N) == 0)[:, None]
    y, exposure = counts(a)
    y[0, :5] = 0
    fit = dr.treatment_effects(dr.Panel(y, a, exposure=exposure))
    row = fit.table("overall").iloc[0]
    assert row["estimate"] == pytest.approx(y[0, 5:].mean(), rel=1e-3)
    assert np.isnan(row["se"]) and "no count" in row["note"]
    assert fit.table("overall", scale="relative")["estimate"].isna().all()


def test_a_dominant_adopter_is_not_given_the_noise_of_small_units():
    rng = np.random.default_rng(0)
    people = rng.lognormal(3, 2, N)
    people[0] = 3 * people.sum()
    panel = dr.Panel(rng.poisson(people[:, None] * 0.8**ADOPTED), ADOPTED, exposure=people)
    assert overall(panel)["se"] < 3 * overall(panel, estimator="imputation")["se"]
