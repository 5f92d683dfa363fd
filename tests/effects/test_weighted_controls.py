"""The second comparison of the staggered estimator, against its formulas written out."""

import numpy as np
import pytest

import datarich as dr
from datarich.data.adoption import Adoption
from datarich.effects.cells import Cells
from datarich.effects.staggered.comparison import Comparison

START = 12
ADOPTERS = 8


def comparison(rank, weights=None):
    """The first units adopt, and they have the steepest trends."""
    rng = np.random.default_rng(0)
    trends = np.sort(rng.normal(size=(60, 1)), axis=0)[::-1]
    y = trends * np.arange(16) / 3 + rng.normal(size=(60, 16))
    starts = np.where(np.arange(60) < ADOPTERS, START, 16)
    panel = dr.Panel(y, np.arange(16) >= starts[:, None], weights=weights)
    rows = panel.observations()
    spec = dr.FactorAdjustment(rank, serial_correlation=0.2, correct_noise=True)
    return y, Comparison(Cells.of_rows(rows), Adoption(rows, panel.positions), START, spec)


@pytest.mark.parametrize("rank", [0, 1, 2])
@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_the_cohorts_effect_mixes_the_regression_and_the_weighted_controls(rank, share):
    y, found = comparison(rank)
    history = found.history
    proxies = history.proxies.T
    noise = history.errors[ADOPTERS:].mean(axis=0).reshape(rank, rank)
    imbalance = proxies[:ADOPTERS].mean(axis=0) - proxies[ADOPTERS:].mean(axis=0)
    centred = proxies[ADOPTERS:] - proxies[ADOPTERS:].mean(axis=0)
    for period, baseline in enumerate(history.baseline):
        change = y[:, START + period] - baseline
        cohort = change[:ADOPTERS].mean()
        controls = change[ADOPTERS:]
        slopes = np.linalg.solve(
            centred.T @ centred / len(controls) - noise, centred.T @ controls / len(controls)
        )
        regression = cohort - controls.mean() - imbalance @ slopes
        weighted = cohort - found.unit_weights[period] @ change
        expected = (1 - share) * regression + share * weighted
        assert found.effects(share)[period].mean() == pytest.approx(expected)


def test_the_weighted_controls_look_like_the_cohort():
    y, found = comparison(1)
    growth = y[:, START - 1] - y[:, 0]
    weights = found.unit_weights[0]
    assert weights.sum() == pytest.approx(1)
    assert not weights[:ADOPTERS].any()
    unweighted = growth[:ADOPTERS].mean() - growth[ADOPTERS:].mean()
    assert 0 < growth[:ADOPTERS].mean() - weights @ growth < unweighted / 2


def test_biases_that_cancel_over_the_periods_still_lower_the_share():
    """A factor on which adopters load alternates in sign after adoption."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=2000)
    loadings = np.r_[(-1) ** np.arange(6), np.resize([3, 3, -3, -3], 8)]
    adopters = rng.random(2000) < 1 / (1 + np.exp(1 - scores))
    treated = np.outer(adopters, np.arange(14) >= 6)
    outcomes = np.outer(scores, loadings) + rng.normal(size=treated.shape)
    table = dr.treatment_effects(dr.Panel(outcomes, treated)).table("measurement", "att")
    errors = (table["estimate"] / table["se"]).dropna()
    assert len(errors) == 8
    assert errors.abs().max() < 3
