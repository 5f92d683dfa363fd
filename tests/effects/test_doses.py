"""Treatments that are numbers or named arms, and effects for a group and period."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag, toeplitz

import datarich as dr
from benchmarks.ablation import designs
from datarich.effects.doses.choose import _p_value_of_change
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.studies.simulations import assumptions
from datarich.studies.simulations.designs import autoregressive

PLAIN = {"rank": 0, "outcome_lags": False}


def overall(panel, **fields):
    return (
        dr.treatment_effects(panel, method=dr.FactorAdjustment(**fields)).table("overall").iloc[0]
    )


def dummies(labels):
    return pd.get_dummies(np.ravel(labels)).to_numpy(float)


@pytest.mark.parametrize("serial", [0, 0.6])
def test_the_distributed_lag_is_generalised_least_squares(serial):
    a, y = np.random.default_rng(0).normal(size=(2, 12, 7))
    unit, time = np.indices((12, 6))
    x = np.column_stack([a[:, 1:].ravel(), a[:, :-1].ravel(), dummies(unit), dummies(time)[:, 1:]])
    precision = block_diag(*[np.linalg.inv(toeplitz(serial ** np.arange(6)))] * 12)
    slopes = np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y[:, 1:].ravel())
    method = dr.FactorAdjustment(lags=1, serial_correlation=serial, **PLAIN)
    fit = dr.treatment_effects(dr.Panel(y, a), method=method)
    np.testing.assert_allclose(fit.table("lag")["estimate"], slopes[:2])
    assert fit.table("sustained")["estimate"].item() == pytest.approx(slopes[:2].sum())
    assert fit.event_study().loc[1, "estimate"] == pytest.approx(slopes[:2].sum())


@pytest.mark.long
def test_real_doses_are_answered_with_calibrated_intervals():
    samples = (designs.real_doses(np.random.default_rng(seed)) for seed in range(100))
    rows = pd.DataFrame(overall(dr.Panel(s["outcomes"], s["treatments"])) for s in samples)
    assert rows["se"].notna().all()
    assert 0.6 < np.mean(((rows["estimate"] - 0.5) / rows["se"]) ** 2) < 1.5


@pytest.mark.long
def test_serial_noise_does_not_pass_for_carry_over():
    samples = (designs.serial_noise(np.random.default_rng(seed)) for seed in range(100))
    fits = [dr.treatment_effects(dr.Panel(s["outcomes"], s["treatments"])) for s in samples]
    assert sum(fit.carries_over for fit in fits) <= 5  # where outcome lags alone give a third


def test_feedback_brings_in_outcome_lags_and_the_answer_is_right():
    sample = assumptions.generate(assumptions.Data("feedback", 2000), {}, np.random.default_rng(0))
    panel = dr.Panel(sample["outcomes"], sample["treatments"])
    slope = assumptions.DESIGNS["feedback"].slope
    assert dr.treatment_effects(panel).specification.outcome_lags
    truth = slope * assumptions.DESIGNS["feedback"].persistence[0] ** np.arange(2)
    chosen, plain = (
        dr.treatment_effects(panel, method=dr.FactorAdjustment(**fields)).table("lag")[:2]
        for fields in ({}, PLAIN)
    )
    assert (np.abs(chosen["estimate"] - truth) < 3 * chosen["se"]).all()
    assert (np.abs(plain["estimate"] - truth) > 3 * plain["se"]).any()


def test_leads_find_a_dose_that_follows_a_trend():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 12))
    y = rng.normal(size=a.shape) + 0.5 * np.roll(a, -1, axis=1)
    study = dr.treatment_effects(dr.Panel(y, a), method=dr.FactorAdjustment(**PLAIN)).event_study(2)
    assert study.loc[-2, "lower"] < 0 < study.loc[-2, "upper"]
    assert study.loc[-1, "lower"] < 0.5 < study.loc[-1, "upper"]


def test_a_dose_adopted_once_in_two_periods_is_the_slope_of_the_change():
    rng = np.random.default_rng(0)
    doses = rng.uniform(1, 3, 60) * (np.arange(60) < 40)
    y = rng.normal(size=(60, 2)) + np.outer(doses, [0, 2])
    changes = np.diff(y)[:, 0]
    row = overall(dr.Panel(y, np.outer(doses, [0, 1])))
    assert row["estimate"] == pytest.approx(np.polyfit(doses, changes, 1)[0])
    assert row["lower"] < 2 < row["upper"]


def test_a_dose_has_a_bound_for_an_omitted_confounder():
    """A confounder of the stated strength moves the slope as far as the bound, and no further."""
    shock, new, noise = np.random.default_rng(0).normal(size=(3, 400, 10))
    share = 0.2
    a, e = (share**0.5 * shock + (1 - share) ** 0.5 * own for own in (new, noise))
    fit = dr.treatment_effects(dr.Panel(a + e, a))
    partial = share * (1 - share) / (1 - share**2)  # of the outcome's noise, given the dose
    bounds = fit.sensitivity([partial / 2, share])
    assert bounds["lower"].iloc[1] < 1 < bounds["lower"].iloc[0]


def long_table(y, **columns):
    unit, time = np.indices(y.shape)
    values = {"unit": unit, "time": time, "y": y} | columns
    return pd.DataFrame({k: np.broadcast_to(v, y.shape).ravel() for k, v in values.items()})


def read(frame, **options):
    roles = {"unit": "unit", "measurement": "time", "treatment": "a", "outcome": "y"}
    return dr.Panel.from_frame(frame, **roles, **options)


@pytest.mark.parametrize("method", [None, dr.CrossFittedSVD((1, 1, 1), 0.05)])
def test_each_arm_is_compared_with_the_control(method):
    rng = np.random.default_rng(0)
    arms = rng.integers(3, size=(300, 60))
    y = 5 + rng.normal(size=arms.shape) + np.array([0, 1, -2])[arms]
    panel = read(long_table(y, a=np.array(["none", "low", "high"])[arms]), control="none")
    table = dr.treatment_effects(panel, method=method).table("arm").loc[["low", "high"]]
    np.testing.assert_allclose(table["estimate"], [1, -2], atol=0.1)
    if method is None:  # A completion has no overall interval.
        assert (np.abs(table["estimate"] - [1, -2]) < 3 * table["se"]).all()
        assert (table["se"] < 0.05).all()
    np.testing.assert_allclose(table["fixed_effects"], [1, -2], atol=0.06)


def test_arms_need_their_control_to_be_named():
    frame = long_table(np.zeros((3, 3)), a=np.array(["none", "low", "high"]))
    with pytest.raises(dr.InputError, match="control"):
        read(frame)
    with pytest.raises(dr.InputError, match="no arm 'placebo'"):
        read(frame, control="placebo")


@pytest.mark.parametrize("kind", ["dose", "switching", "staggered"])
def test_groups_period_effects_remove_the_shocks_that_they_share(kind):
    rng = np.random.default_rng(0)
    group = np.arange(200)[:, None] % 10
    shocks = autoregressive(rng, (10, 10), 0.5)[group[:, 0]]
    push = shocks + rng.normal(size=shocks.shape)
    a = {"dose": push, "switching": push > 0, "staggered": np.cumsum(push > 2, axis=1) > 0}[kind]
    y = a + 3 * shocks + rng.normal(size=a.shape)
    row = overall(read(long_table(y, a=a, g=group), group="g"))
    assert abs(row["estimate"] - 1) < 3 * row["se"] < 0.5
    unit, time = np.indices(a.shape)
    x = np.column_stack([a.ravel(), dummies(unit), dummies(10 * group + time)])
    table = dr.treatment_effects(read(long_table(y, a=a, g=group), group="g")).compare()
    slope = np.linalg.lstsq(x, y.ravel())[0][0]
    assert table.loc["two-way fixed effects", "estimate"] == pytest.approx(slope)


def test_a_subset_has_its_own_slope():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(60, 10))
    first = np.arange(60) < 20
    y = np.where(first, 1, 3)[:, None] * a + rng.normal(0, 0.1, a.shape)
    fit = dr.treatment_effects(dr.Panel(y, a))
    slopes = [fit.table("overall", units=units)["estimate"].item() for units in (first, ~first)]
    assert slopes == pytest.approx([1, 3], abs=0.05)


def test_outcome_lags_are_kept_where_only_the_lasting_effect_needs_them():
    """Both models agree on the effect at once, and six lags miss much of its slow decay."""
    rng = np.random.default_rng(0)
    a, y = rng.normal(size=(2, 150, 40))
    y *= 0.3
    for t in range(1, 40):
        y[:, t] += 0.9 * y[:, t - 1] + a[:, t]
    history = LaggedPanel(dr.Panel(y, a).observations(), np.arange(40), ordered=True)
    rich = history.fit(1, 0)
    plain = history.fit(1, 0, serial=0.9)
    plain.slopes[:, 0] = rich.slopes[:, 0]
    assert _p_value_of_change(plain, rich, 2) > 0.99
    assert _p_value_of_change(plain, rich, 40) < 1e-6
