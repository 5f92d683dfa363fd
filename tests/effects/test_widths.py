"""An interval is as wide as the error, and the headline is what the data show best."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.effects.price import too_dear


def overall(*tables, method=None, **options):
    return (
        dr.treatment_effects(dr.Panel(*tables, **options), method=method).table("overall").iloc[0]
    )


def calibrated(rows, truth):
    table = pd.DataFrame(rows)
    assert (
        0.7 < np.sqrt(np.mean(table["se"] ** 2) / np.mean((table["estimate"] - truth) ** 2)) < 1.4
    )


@pytest.mark.parametrize("method", [None, "imputation"])
def test_a_doubling_of_unequal_units_is_not_noise(method):
    rng = np.random.default_rng(0)
    a = np.outer(np.arange(50) < 8, np.arange(12) >= 9)
    y = np.exp(rng.normal(5, 1, (50, 1)) + rng.normal(0, 0.05, a.shape))
    none, doubled = (overall(y * (1 + lift * a), a, method=method) for lift in (0, 1))
    assert doubled["se"] < 2.2 * none["se"]
    assert doubled["lower"] < y[a].mean() < doubled["upper"]


def test_an_effect_of_one_size_keeps_its_error_whatever_the_levels():
    rng = np.random.default_rng(0)
    a = np.outer(np.arange(50) < 8, np.arange(12) >= 9)
    for _ in range(10):
        y = rng.normal(size=a.shape) + 0.3 * a
        levels = rng.uniform(10, 30, (50, 1))
        assert overall(y + levels, a)["se"] == pytest.approx(overall(y - 9, a)["se"], rel=1e-3)


def test_a_richer_model_stays_if_it_is_cheap_or_moves_the_estimate():
    assert "multiply the variance by 5.0" in too_dear((2.7, 5), (0, 1))
    assert not too_dear((2.9, 5), (0, 1))
    assert not too_dear((0, 1.9), (0, 1))


def test_a_faint_factor_does_not_multiply_the_variance():
    """It barely shows before adoption, and who adopts has nothing to do with it."""
    a = np.outer(np.arange(400) < 100, np.arange(12) >= 5)
    loadings = 0.12 * (np.arange(12) - 4).clip(min=0) ** 2
    for rng in map(np.random.default_rng, range(6)):
        y = rng.normal(size=a.shape) + rng.normal(size=(400, 1)) * loadings
        assert overall(y, a)["se"] < 1.5 * overall(y, a, method=dr.FactorAdjustment(0))["se"]


@pytest.mark.parametrize("dose", [False, True])
def test_a_long_lag_does_not_cost_the_periods_in_which_treatment_varies(dose):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(100, 36))
    for t in range(5, 36):
        y[:, t] += 0.25 * y[:, t - 5]
    lively = (np.arange(36) < 5) | (rng.random(y.shape) < 0.02)
    a = lively * (rng.normal(size=y.shape) if dose else rng.random(y.shape) < 0.5)
    y += a + 0.3 * dose * np.pad(a, ((0, 0), (5, 0)))[:, :-5]
    row = overall(y, a)
    assert row["lower"] < 1 < row["upper"]
    assert row["se"] < 0.6 * overall(y, a, method=dr.FactorAdjustment(lags=5))["se"]


@pytest.mark.parametrize(("clustered", "grouped"), [(1, 0), (0, 1), (1, 1)])
def test_two_adopters_get_an_interval_with_clusters_or_groups(clustered, grouped):
    a = np.outer(np.arange(60) < 2, np.arange(12) >= 8)
    pair = np.arange(60) // 2
    options = {"clusters": pair if clustered else None, "groups": pair % 2 if grouped else None}
    rows = []
    for rng in map(np.random.default_rng, range(40)):
        y = rng.normal(size=a.shape) + 2 * clustered * rng.normal(size=(30, 12))[pair]
        rows.append(overall(y + 3 * grouped * rng.normal(size=(2, 12))[pair % 2], a, **options))
    calibrated(rows, 0)


def test_a_subset_is_as_precise_as_its_own_fit():
    rng = np.random.default_rng(0)
    a = np.outer(np.arange(300) < 100, np.arange(14) >= 10)
    y = rng.normal(size=(300, 1)) * np.arange(14) / 3 + rng.normal(size=a.shape)
    kept = np.arange(300) >= 70
    part = dr.treatment_effects(dr.Panel(y, a)).table("overall", units=kept)
    assert part["se"].item() < 1.2 * overall(y[kept], a[kept])["se"]


@pytest.mark.parametrize(
    ("never", "always", "estimand"), [(5, 0, "ate"), (30, 0, "att"), (20, 20, "switchers")]
)
def test_the_headline_is_not_extrapolated_to_units_that_never_change(never, always, estimand):
    rng = np.random.default_rng(0)
    a = rng.random((100, 16)) < 0.5
    a[:never] = False
    a[100 - always :] = True
    fit = dr.treatment_effects(dr.Panel(rng.normal(size=a.shape) + a, a))
    assert list(fit.table("overall").index) == [estimand]
    assert fit.table("overall")["estimate"].item() == pytest.approx(1, abs=0.2)
    assert ("units whose treatment changes" in fit.methods()) == (estimand == "switchers")


@pytest.mark.parametrize(("persistence", "anticipation"), [(0, 1), (1, 0)])
def test_adoption_after_a_bad_year_is_right_and_reported(persistence, anticipation):
    shocks = np.random.default_rng(0).normal(size=(300, 14))
    y = shocks.cumsum(axis=1) if persistence else shocks
    a = np.outer(shocks[:, 8] < -0.7, np.arange(14) >= 9)
    fit = dr.treatment_effects(dr.Panel(y + a, a))
    assert fit.specification.anticipation == anticipation
    assert fit.table("overall")["estimate"].item() == pytest.approx(1, abs=0.45)
    assert fit.checks().loc["pre-trends", "p_value"] < 0.01


def test_a_modifier_that_explains_most_of_the_effect_is_kept():
    """The effect is a share of each unit's size, and one unit is far the largest."""
    rng = np.random.default_rng(23)
    a = rng.random((40, 14)) < 0.4
    y = 100 + 5 * rng.normal(size=(40, 1)) + rng.normal(size=14) + rng.normal(size=a.shape)
    y *= np.exp(rng.normal(size=(40, 1)))
    fit = dr.treatment_effects(dr.Panel(y * (1 + 0.3 * a), a))
    att = fit.table("overall", "att")["estimate"].item()
    assert att == pytest.approx(0.3 * y[a].mean(), rel=0.1)
