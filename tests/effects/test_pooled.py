"""Spells, carry-over and feedback, against dense algebra, a peer and planted effects."""

import numpy as np
import pandas as pd
import pyfixest
import pytest

import datarich as dr
from datarich.cli import main
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.effects.switching.treated_shares import with_inverses
from datarich.panel_models.absorption import GroupBasis, absorb
from datarich.studies.simulations import over_time
from tests.effects.panels import errors, given_in, repeat


def sample(design, units=300, periods=40, seed=0):
    found = over_time.generate(
        over_time.Data(design, units, periods), {}, np.random.default_rng(seed)
    )
    return found["outcomes"], found["treatments"]


def long(y, a, **others):
    unit, period = np.indices(y.shape)
    columns = {"unit": unit, "period": period, "y": y, "a": a} | others
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def test_absorbing_is_least_squares_on_both_sets_of_terms():
    rng = np.random.default_rng(0)
    unit, time = np.nonzero(rng.random((15, 9)) < 0.8)
    loadings, scores, x = (
        rng.normal(size=(9, 1)),
        rng.normal(size=(15, 1)),
        rng.normal(size=(len(unit), 2)),
    )
    units, periods = np.eye(15)[unit], np.eye(9)[time]
    design = np.hstack([units, units * loadings[time], periods, periods * scores[unit]])
    found = absorb(x, GroupBasis(unit, 15, loadings[time]), GroupBasis(time, 9, scores[unit]))
    np.testing.assert_allclose(found, x - design @ np.linalg.lstsq(design, x)[0], atol=1e-5)


def test_with_no_factor_and_no_lag_the_slope_is_that_of_fixed_effects():
    y, a = sample("spells", 50, 12)
    x = np.random.default_rng(0).normal(size=y.shape)
    y[x > 1.5] = np.nan
    fit = dr.treatment_effects(
        dr.Panel(y, a, covariates={"x": x}), method=dr.FactorAdjustment(0, 0)
    )
    peer = pyfixest.feols("y ~ a + x | unit + period", long(y, a, x=x).dropna())
    assert fit.table("overall")["oi"].item() == pytest.approx(peer.coef()["a"])
    assert "No hidden factor is fitted" in repr(fit)


def test_the_bias_of_lags_and_feedback_is_removed_with_five_periods():
    rng = np.random.default_rng(0)
    level = rng.normal(size=20_000)
    y, a = np.zeros((2, 25, 20_000))
    for t in range(1, 25):
        a[t] = 0.5 * level + 0.3 * y[t - 1] + rng.normal(size=20_000)
        y[t] = level + 0.5 * y[t - 1] - 0.5 * a[t] + rng.normal(size=20_000)
    panel = dr.Panel(y[-5:].T, a[-5:].T)
    fit = LaggedPanel(panel.observations(), panel.positions, ordered=True).fit(1, rank=0)
    np.testing.assert_allclose(fit.slopes, [[0, 0, 0.3], [-0.5, 0, 0.5]], atol=0.015)


@pytest.mark.parametrize(
    ("design", "units", "periods"),
    [
        ("carry-over", 100, 24),
        ("feedback", 100, 24),
        ("random-walk", 60, 30),
        ("one-factor", 500, 8),
        ("persistent", 300, 10),
        ("rare", 150, 30),
    ],
)
@pytest.mark.long
def test_errors_are_the_size_of_their_standard_errors(design, units, periods):
    results = repeat(20, "over_time", design=design, units=units, periods=periods)
    assert results["overall_att_refused"] == 0
    for name in ("overall_att", "by_lag"):
        # The central 99.8% of a chi-square with 20 degrees of freedom, over 20.
        assert 0.3 < results[f"{name}_mse"] / results[f"{name}_variance"] < 2.27
    # The periods' effects are hundreds, and hold the standard errors to within a quarter.
    if design != "rare":  # whose periods have too few treated cells
        assert 0.75**2 < results["ate_mse"] / results["ate_variance"] < 1.25**2


def test_effects_that_carry_over_are_shown_in_three_ways(tmp_path, capsys):
    long(*sample("lagged-outcome")).to_csv(tmp_path / "in.csv")
    roles = ["--unit=unit", "--measurement=period", "--treatment=a", "--outcome=y"]
    assert main(["effects", str(tmp_path / "in.csv"), *roles, "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "by_lag.csv", index_col="lag").loc[["0", "1", "2", "sustained"]]
    assert (np.abs(table["estimate"] - [1, 0.5, 0.25, 2]) < 3 * table["se"]).all()
    assert table["estimate"].iloc[0] == pd.read_csv(tmp_path / "overall.csv")["estimate"].item()
    assert "\nsustained " in capsys.readouterr().out
    assert "a lasting change comes to" in (tmp_path / "report.html").read_text("utf-8")


def test_lasting_noise_is_no_carry_over_and_has_no_sustained_effect():
    fit = dr.treatment_effects(dr.Panel(*sample("random-walk")))
    assert fit.lags > 0
    assert not fit.carries_over
    assert "cannot show that the effect settles" in fit.table("sustained")["note"].item()


def test_lagged_effects_tell_correlated_noise_from_carry_over():
    rng = np.random.default_rng(0)
    a = rng.random((400, 40)) < 0.5
    noise = rng.normal(size=a.shape)
    for t in range(1, 40):
        noise[:, t] += 0.6 * noise[:, t - 1]
    fit = dr.lagged_effects(dr.Panel(a + noise, a))
    np.testing.assert_allclose(fit.alpha()["estimate"], 0, atol=0.08)
    assert fit.table()["lower"].item() < 1 < fit.table()["upper"].item()
    once = dr.lagged_effects(dr.Panel(a + noise + 0.6 * np.roll(a, 1, axis=1), a))
    assert "does not fade geometrically" in once.table()["note"].item()


def test_averages_are_not_weighted_by_variance():
    rng = np.random.default_rng(0)
    chance = rng.choice([0.5, 0.85], (3000, 1))
    a = rng.random((3000, 13)) < chance
    effects = np.where(chance > 0.5, 3.0, 1.0) + 0 * a
    y = rng.normal(size=(3000, 1)) + effects * a + rng.normal(size=a.shape)
    fit = dr.treatment_effects(dr.Panel(y, a))
    for estimand, truth in (("ate", effects.mean()), ("att", effects[a].mean())):
        row = fit.table("overall", estimand).iloc[0]
        weighted = np.average(effects[:, 0], weights=a.var(axis=1))
        assert abs(row["estimate"] - truth) < 0.1 < abs(weighted - truth) / 2


def test_a_subset_and_a_period_get_their_own_effects():
    y, a = sample("one-factor", 2000, 8)
    y[:500] += 2 * a[:500]
    y[:, 5] += a[:, 5]
    fit = dr.treatment_effects(dr.Panel(y, a), method=dr.FactorAdjustment(lags=0))
    subset = fit.table("overall", units=range(500)).iloc[0]
    assert subset["estimate"] == pytest.approx(3 + 1 / 8, abs=0.3)
    assert fit.table().loc[5, "estimate"] - fit.table().loc[1, "estimate"] == pytest.approx(
        1, abs=0.35
    )


def test_only_the_att_is_given_if_most_units_are_never_treated():
    y, a = sample("spells")
    y[60:] -= a[60:]
    a[60:] = 0
    fit = dr.treatment_effects(dr.Panel(y, a))
    assert fit.estimand == "att"
    assert fit.table("overall")["estimate"].item() == pytest.approx(1, abs=0.15)
    assert "So the effect is that on the treated" in repr(fit)
    assert fit.table("overall", "ate")["estimate"].isna().all()


def test_groups_that_share_shocks_and_treatment_have_no_overlap():
    rng = np.random.default_rng(0)
    group = np.arange(200) % 4
    a = (rng.random((4, 40)) < 0.5)[group] ^ (rng.random((200, 40)) < 0.02)
    y = 2 * rng.normal(size=(4, 40))[group] + a + rng.normal(size=a.shape)
    assert "no overlap" in dr.treatment_effects(dr.Panel(y, a)).table("overall")["note"].item()


def levels(rng, units, periods):
    return (
        rng.normal(size=(units, 1)) + rng.normal(size=periods) + rng.normal(size=(units, periods))
    )


def test_an_effect_that_grows_is_not_taken_for_lags():
    a = np.zeros((150, 12))
    a[:50, 4:8] = 1
    y = levels(np.random.default_rng(0), 150, 12) + a * (np.arange(12) - 3)
    fit = dr.treatment_effects(dr.Panel(y, a))
    assert not fit.carries_over
    assert fit.table("overall").loc["att", "estimate"] == pytest.approx(2.5, abs=0.3)
    np.testing.assert_allclose(fit.table()["estimate"][4:8], [1, 2, 3, 4], atol=0.5)


def test_effects_are_averaged_over_the_covariates_and_need_overlap_in_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10))
    a = rng.random(x.shape) < 0.1 + 0.4 * (x > 0)
    y = levels(rng, 300, 10) + 2 * a * (x > 0)
    fit = dr.treatment_effects(dr.Panel(y, a, covariates={"x": x > 0}))
    assert fit.table("overall", "ate")["estimate"].item() == pytest.approx(1, abs=0.2)
    assert fit.table("overall", "att")["estimate"].item() == pytest.approx(5 / 3, abs=0.2)
    decided = dr.treatment_effects(dr.Panel(y, x > 0.5, covariates={"x": x})).table("overall")
    assert "the covariates nearly decide" in decided["note"].item()


def test_a_subset_of_two_units_has_no_standard_error():
    table = dr.treatment_effects(dr.Panel(*sample("spells", 200, 10))).table(
        "overall", units=[0, 1]
    )
    assert table["se"].isna().all()
    assert table["note"].item()


def test_uneven_waves_are_conditioned_on_the_last_one():
    waves = np.r_[1995, 1996, 1997:2013:2]
    y, a = sample("feedback", 500, len(waves))
    even, uneven = (dr.treatment_effects(dr.Panel(y, a, measurements=m)) for m in (None, waves))
    pd.testing.assert_frame_equal(uneven.table("overall"), even.table("overall"))
    assert "unevenly spaced" in repr(uneven)


@pytest.mark.parametrize("periods", [3, 5, 7, 10])
def test_nothing_is_left_of_a_variable_that_is_constant_in_each_unit(periods):
    unit, time = np.indices((60, periods)).reshape(2, -1)
    none = np.zeros((len(unit), 0))
    constant = np.random.default_rng(0).random((60, 1))[unit]
    left = absorb(constant, GroupBasis(unit, 60, none), GroupBasis(time, periods, none))
    assert np.abs(left).max() < 1e-12


@pytest.mark.parametrize(("periods", "noise"), [(3, 4), (5, 0.2)])
def test_a_noisier_arm_does_not_pass_for_an_effect_that_varies(periods, noise):
    rng = np.random.default_rng(0)
    a = rng.random((1500, periods)) < 0.25
    y = rng.normal(size=(1500, 1)) + 2 * a + rng.normal(size=a.shape) * np.where(a, noise, 1)
    fit = dr.treatment_effects(dr.Panel(y, a))
    assert fit.specification.varying_effect is False
    plain = dr.treatment_effects(dr.Panel(y, a), method="imputation").table("overall", "att")
    assert fit.table("overall", "att")["se"].item() == pytest.approx(plain["se"].item(), rel=0.1)


@pytest.mark.parametrize("shape", [(1500, 1), (1, 100)], ids=["units", "periods"])
@pytest.mark.parametrize("estimand", ["att", "switchers"])
def test_an_effect_that_is_no_line_in_the_treated_share_is_averaged_rightly(shape, estimand):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.05, 0.95, shape)
    a = rng.random((max(shape[0], 60), max(shape[1], 18))) < chance
    effects = np.broadcast_to(np.where(chance < 0.25, 9.0, 1.0), a.shape)
    panel = dr.Panel(rng.normal(size=a.shape) + effects * a, a)
    cells = a if estimand == "att" else a.any(axis=1) & ~a.all(axis=1)

    def error(**stated):
        fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(0, 0, **stated))
        row = fit.table("overall", estimand).iloc[0]
        return abs(row["estimate"] - effects[cells].mean()), row["se"]

    found, se = error()
    assert found < 2 * se
    assert found < error(modifiers=())[0] / 2


def test_a_unit_that_never_changes_is_taken_as_the_nearest_that_does():
    terms = with_inverses("treated share", np.array([0, 0.25, 0.5, 1]))
    assert terms["one over treated share"].tolist() == [4, 4, 2, 2]
    assert terms["one over untreated share"] == pytest.approx([4 / 3, 4 / 3, 2, 2])
    assert not with_inverses("treated share", np.array([0, 0.5, 0.5, 1]))


def test_an_effect_that_is_least_at_the_middle_share_is_averaged_rightly():
    rng = np.random.default_rng(0)
    times = np.repeat([1, 5, 9], 400)
    a, _ = given_in(rng, times)
    effects = np.where(times == 5, 1.0, 3.0)[:, None]
    panel = dr.Panel(rng.normal(size=a.shape) + effects * a, a)
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(varying_effect=False))
    assert errors(fit.table("overall"), effects.mean()).item() < 3


def test_a_periods_treated_share_has_the_panels_weights():
    rng = np.random.default_rng(0)
    large = np.arange(2000) < 400
    chance = np.tile([0.05, 0.5], 6)
    a = rng.random((2000, 12)) < np.where(large[:, None], chance, 0.5 - chance / 4)
    effects = np.tile([4.0, 1.0], 6)
    panel = dr.Panel(rng.normal(size=a.shape) + effects * a, a, weights=np.where(large, 50, 1))
    method = dr.FactorAdjustment(0, 0, varying_effect=False)
    assert errors(dr.treatment_effects(panel, method=method).table("overall"), 2.5).item() < 3


@pytest.mark.parametrize("ratios", [(2, 1.1), (1.1, 2), (0.5, 0.9)])
def test_under_a_log_link_the_ate_counts_untreated_cells_by_their_effects(ratios):
    rng = np.random.default_rng(0)
    a, _ = given_in(rng, np.repeat([1, 5], 300))
    mean = rng.lognormal(3, 0.5, (600, 1)) * rng.lognormal(0, 0.2, 10)
    effects = mean * (np.repeat(ratios, 300)[:, None] - 1)
    fit = dr.treatment_effects(dr.Panel(rng.poisson(mean + a * effects), a))
    assert fit.link == "log"
    assert errors(fit.table("overall"), effects.mean()).item() < 3
