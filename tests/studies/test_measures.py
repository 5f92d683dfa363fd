import numpy as np
import pytest

from datarich.studies.answers import Answers, Block
from datarich.studies.measures import MEASURES, difference


def answers(estimate, se, target=1.0):
    parts = np.broadcast_arrays(target, estimate, se, estimate - 2 * se, estimate + 2 * se)
    results = dict(zip(("target", "estimate", "se", "lower", "upper"), parts, strict=True))
    return Answers.of([Block.of(np.arange(len(estimate)), results)])


def test_a_hand_calculation():
    """Errors of -1, 0, 1 and 4, each with an se of 1, and a fifth trial that failed."""
    found = {name: MEASURES[name](answers(np.array([0, 1, 2, 5, np.nan]), 1)) for name in MEASURES}
    spread = (14 / 3) ** 0.5
    expected = {"bias": 1, "rmse": 4.5**0.5, "coverage": 0.75, "spread": spread, "width": 4}
    expected |= {"se_over_spread": 1 / spread, "power": 0.25, "failed": 0.2}
    assert {name: m.value for name, m in found.items()} == pytest.approx(expected)
    assert found["bias"].mc_se == pytest.approx(spread / 2)
    assert found["coverage"].mc_se == pytest.approx((0.75 * 0.25 / 4) ** 0.5)
    assert found["failed"].mc_se == pytest.approx((0.2 * 0.8 / 5) ** 0.5)
    assert found["rmse"].mc_se == pytest.approx((177 / 12) ** 0.5 / (2 * 4.5**0.5))


def test_the_spreads_errors_are_those_of_morris_for_normal_estimates():
    rng = np.random.default_rng(0)
    n = 40_000
    se = np.sqrt(rng.chisquare(9, n) / 9)
    given = answers(rng.normal(size=n), se)
    spread, ratio = MEASURES["spread"](given), MEASURES["se_over_spread"](given)
    assert spread.mc_se == pytest.approx(spread.value / np.sqrt(2 * (n - 1)), rel=0.03)
    relative = np.var(se**2) / (4 * n * np.mean(se**2) ** 2) + 1 / (2 * (n - 1))
    assert ratio.mc_se == pytest.approx(ratio.value * np.sqrt(relative), rel=0.03)


@pytest.mark.parametrize("name", MEASURES)
def test_errors_match_the_spread_over_studies_of_skewed_dependent_vectors(name):
    rng = np.random.default_rng(1)
    singles, pairs = [], []
    for _ in range(300):
        noise = rng.gamma(4, 0.5, (200, 1)) - 2 + 0.5 * rng.normal(size=(200, 3))
        se = rng.uniform(0.5, 1, noise.shape)
        estimates = [1 + noise, 1.3 + 0.8 * noise + 0.3 * rng.normal(size=noise.shape)]
        for values in estimates:
            values[rng.random(200) < 0.1] = np.nan
        first, second = answers(estimates[0], se), answers(estimates[1], se**2)
        singles.append(MEASURES[name](first))
        both = singles[-1], MEASURES[name](second)
        pairs.append(difference(MEASURES[name], (first, second), both))
    for found in (singles, pairs):
        stated = np.mean([m.mc_se for m in found])
        assert stated == pytest.approx(np.std([m.value for m in found]), rel=0.15)
