"""Named arms that switch: each table is over the cells that it names."""

import numpy as np
import pytest

import datarich as dr
from tests.effects.panels import errors, given_in

NAMES = np.array(["none", "a", "b"])


@pytest.mark.parametrize("estimand", ["ate", "att"])
@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("rare", [0.5, 2])
def test_each_arm_has_the_mean_effect_in_the_cells_wanted(estimand, link, rare):
    rng = np.random.default_rng(0)
    times = np.repeat([1, 5], 300)
    first, second = given_in(rng, times)
    mean = rng.lognormal(3, 0.3, (600, 1)) * np.where(times == 1, 2, 1)[:, None] * np.ones(10)
    effects = [mean * np.where(times == 1, rare - 1, 0.1)[:, None], 0.3 * mean]
    y = rng.poisson(mean + first * effects[0] + second * effects[1])
    panel = dr.Panel(y, np.select([first, second], ["a", "b"], "none"), control="none")
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(0, 0, link=link))
    truth = [
        effect[cells | (estimand == "ate")].mean()
        for effect, cells in zip(effects, (first, second), strict=True)
    ]
    assert errors(fit.table("arm", estimand), truth).max() < 3.5


def unequal_mixes(link):
    """The second arm is more common in large units and in late periods."""
    rng = np.random.default_rng(0)
    size = np.linspace(-1, 1, 150)[:, None] * np.ones(40)
    second = rng.random(size.shape) < 0.5 + 0.25 * size + np.linspace(-0.2, 0.2, 40)
    arms = (rng.random(size.shape) < 0.4) * (1 + second)
    effects = np.array([0, -0.3, 0.6])[arms]
    if link == "log":
        mean = 500 * np.exp(size)
        effects = mean * np.expm1(effects)
        y = rng.poisson(mean + effects)
    else:
        y = size + effects + rng.normal(0, 0.05, size.shape)
    return dr.Panel(y, NAMES[arms], control="none"), np.where(arms > 0, effects, np.nan)


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("method", ["pooled", "imputation"])
def test_a_row_has_the_mix_of_arms_in_its_own_cells(link, method):
    panel, effects = unequal_mixes(link)
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(estimator=method, link=link))
    small = fit.table("overall", "att", units=range(50))
    late = fit.table("overall", "att", measurements=range(30, 40))
    assert errors(small, np.nanmean(effects[:50])).item() < 4
    assert errors(late, np.nanmean(effects[:, 30:])).item() < 4
    assert errors(fit.table("measurement", "att"), np.nanmean(effects, axis=0)).median() < 1.5
    by_unit = fit.table("unit", "att")["estimate"]
    truth = np.nanmean(effects, axis=1)
    assert np.nanstd(by_unit - truth) < 0.15 * truth.std()


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("units", [range(150), range(50)])
def test_without_carry_over_the_sustained_effect_is_the_mixs_own(link, units):
    panel, effects = unequal_mixes(link)
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(0, link=link))
    assert errors(fit.table("sustained", "att", units=units), np.nanmean(effects[units])).item() < 4


def test_an_arm_that_few_units_have_is_not_extrapolated_along_a_modifier():
    rng = np.random.default_rng(0)
    size = np.linspace(-1, 1, 200)[:, None] * np.ones(12)
    arms = (rng.random(size.shape) < 0.4) * (1 + (size < -0.5))
    y = np.choose(arms, [0, 2 * size, 1]) + 5 * size + rng.normal(0, 0.1, size.shape)
    table = dr.treatment_effects(dr.Panel(y, NAMES[arms], control="none")).table("arm", "ate")
    assert table.loc["b", "estimate"] == pytest.approx(1, abs=0.1)
    assert "never have this arm" in table.loc["b", "note"]
