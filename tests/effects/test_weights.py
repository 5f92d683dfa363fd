"""Population weights reach the controls, the leads, the paths and the rivals."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from tests.effects.test_paper import long

INTERVAL = ["estimate", "se"]


def population(design, units=3000, periods=6, seed=0):
    """Heavy units grow faster. Treatment is random, becomes commoner, and has no effect."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=(units, 1))
    times = np.arange(periods)
    y = rng.normal(size=(units, 1)) + 0.12 * size * times + rng.normal(size=(units, periods))
    if design == "staggered":
        a = times >= rng.choice([periods - 3, periods - 2, 99, 99], (units, 1))
    else:
        a = rng.random(y.shape) < np.linspace(0.1, 0.8, periods)
    return y, a, np.exp(size[:, 0])


@pytest.mark.parametrize("design", ["staggered", "switching"])
def test_heavy_units_are_compared_with_heavy_controls(design):
    y, a, weights = population(design)
    fit = dr.treatment_effects(dr.Panel(y, a, weights=weights))
    assert fit.design == design
    for table in (fit.compare().iloc[1:], fit.event_study(1), fit.placebo()):
        assert table["se"].between(0.02, 0.2).all()
        assert (table["estimate"].abs() < 3 * table["se"]).all()


def test_the_paths_before_adoption_follow_the_weighted_controls():
    y, a, weights = population("staggered")
    paths = dr.treatment_effects(dr.Panel(y, a, weights=weights)).paths().query("not treated")
    first = paths.xs(0, level=1)
    assert abs(np.average(first["gap"], weights=first["weight"])) < 0.08


@pytest.mark.parametrize(
    ("design", "units", "periods"),
    [("staggered", 60, 12), ("switching", 60, 12), ("switching", 300, 24)],
)
def test_a_unit_of_weight_zero_is_as_good_as_absent(design, units, periods):
    y, a, weights = population(design, units, periods)
    kept = np.arange(units) % 4 > 0
    y[~kept] -= np.arange(periods)
    zeroed = dr.treatment_effects(dr.Panel(y, a, weights=weights * kept))
    absent = dr.treatment_effects(dr.Panel(y[kept], a[kept], weights=weights[kept]))
    for table in (lambda fit: fit.compare(), lambda fit: fit.event_study(2)):
        np.testing.assert_allclose(table(zeroed)[INTERVAL], table(absent)[INTERVAL], atol=0.005)
    assert f"Cells of weight 0 ({units * periods // 4:,})" in repr(zeroed)


def test_a_cell_of_weight_zero_is_no_lag():
    y, a, _ = population("switching", 60, 12)
    unused = np.random.default_rng(0).random(y.shape) < 0.05
    panels = (dr.Panel(np.where(unused, v, y), a, weights=~unused) for v in (np.nan, 99))
    tables = (dr.treatment_effects(p, method=dr.FactorAdjustment(lags=1)).compare() for p in panels)
    pd.testing.assert_frame_equal(*tables)


def test_intervals_cover_beside_a_few_heavy_units():
    covered = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        a = rng.random((40, 6)) < 0.4
        panel = dr.Panel(rng.normal(size=a.shape), a, weights=rng.lognormal(0, 2, 40))
        row = dr.treatment_effects(panel, method=dr.FactorAdjustment(0, 0)).table("overall").iloc[0]
        covered.append(row["lower"] < 0 < row["upper"])
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize("design", ["staggered", "switching"])
def test_the_scale_of_the_weights_does_not_matter(design):
    y, a, weights = population(design, 80, 10)
    small, large = (
        dr.treatment_effects(dr.Panel(y, a, weights=scale * weights)).compare()[INTERVAL]
        for scale in (1e-6, 1e9)
    )
    pd.testing.assert_frame_equal(small, large, rtol=1e-5)


@pytest.mark.peer
def test_weighted_imputation_is_gardners_two_stage_estimator():
    pyfixest = pytest.importorskip("pyfixest")
    y, a, weights = population("staggered", 400)
    frame = long(y, a, w=weights[:, None])
    peer = pyfixest.did2s(frame, "y", "~ 0 | i + t", "~ a", "a", "i", weights="w")
    ours = dr.treatment_effects(dr.Panel(y, a, weights=weights)).compare().loc["imputation"]
    assert ours["estimate"] == pytest.approx(peer.coef().item(), abs=1e-5)
    assert ours["se"] == pytest.approx(peer.se().item(), rel=0.1)
