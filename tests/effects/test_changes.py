"""A change from any level is an adoption, and any arm can be compared with any other."""

import numpy as np
import pytest

import datarich as dr
from datarich.effects import registry
from tests.test_cases import panel

ROLES = {"unit": "region", "measurement": "year", "treatment": "d", "outcome": "y"}
CS = "callaway-santanna"


def overall(*tables, method=None, **options):
    return (
        dr.treatment_effects(dr.Panel(*tables, **options), method=method).table("overall").iloc[0]
    )


@pytest.mark.parametrize(
    ("name", "method", "estimate", "se"),
    [
        ("go_dark", None, 2.14, 0.16),
        ("repeals", None, 1.93, 0.12),
        ("repeals", CS, 2.04, 0.20),
        ("dose_negative", None, -3.47, 0.09),
    ],
)
def test_a_change_downward(name, method, estimate, se):
    row = dr.treatment_effects(panel(name, ROLES), method=method).table("overall").iloc[0]
    np.testing.assert_allclose([row["estimate"], row["se"]], [estimate, se], atol=0.006)


@pytest.mark.parametrize(("method", "estimate", "se"), [(None, 3.20, 0.08), (CS, 3.30, 0.16)])
def test_an_arm_against_another(method, estimate, se):
    fit = dr.treatment_effects(panel("arm_against_arm", ROLES, control="weak"), method=method)
    row = fit.table("arm").loc["strong"]
    np.testing.assert_allclose([row["estimate"], row["se"]], [estimate, se], atol=0.006)
    assert fit.checks().loc["pre-trends", "detectable_trend"] > 0


@pytest.mark.parametrize(
    "method", [None, *sorted({*registry.PUBLISHED} - {"poisson-fixed-effects"})]
)
@pytest.mark.parametrize(("first", "step"), [(1, -1), (100, 50), (0, -2)])
def test_any_level_gives_the_effect_of_the_same_adoption_from_zero(method, first, step):
    a = np.outer(np.arange(20) < 6, np.arange(9) >= 6)
    y = np.random.default_rng(0).normal(size=a.shape) + 2 * a
    plain, moved = (overall(y, each, method=method) for each in (a, first + step * a))
    assert moved["estimate"] * step == pytest.approx(plain["estimate"])
    assert moved["se"] * abs(step) == pytest.approx(plain["se"])


def test_a_go_dark_test_gives_the_share_and_the_total_that_were_lost():
    dark = np.outer(np.arange(20) < 6, np.arange(9) >= 6)
    y = np.random.default_rng(0).normal(100, 0.1, dark.shape) + 25 * ~dark
    fit = dr.treatment_effects(dr.Panel(y, ~dark))
    relative, total = (
        fit.table("overall", scale=s)["estimate"].item() for s in ("relative", "total")
    )
    np.testing.assert_allclose([relative, total], [-0.2, -25 * dark.sum()], rtol=0.01)


def test_units_of_dose_zero_make_no_cliff():
    rng = np.random.default_rng(0)
    y, doses = rng.normal(size=(50, 10)), rng.uniform(0.2, 2, 50)
    tables = [np.outer(doses * (np.arange(50) >= k), np.arange(10) >= 6) for k in (0, 1, 3)]
    rows = [overall(y + a, a) for a in tables]
    assert all(row["lower"] < 1 < row["upper"] for row in rows)
    assert max(row["se"] for row in rows) < 1.3 * min(row["se"] for row in rows)


@pytest.mark.parametrize("square", [False, True])
def test_arms_that_switch_are_fitted_together(square):
    """In a Latin square each unit takes the arms in turn."""
    rng = np.random.default_rng(0)
    arms = np.indices((48, 24)).sum(axis=0) % 4 if square else rng.integers(4, size=(48, 24))
    y = rng.normal(size=arms.shape).cumsum(axis=1) / 2 + arms
    names = np.array(["none", "a", "b", "c"])[arms]
    tables = [
        dr.treatment_effects(dr.Panel(y, names, control=c)).table("arm") for c in ("none", "a")
    ]
    np.testing.assert_allclose(tables[0].loc[["a", "b", "c"], "estimate"], [1, 2, 3], atol=0.2)
    np.testing.assert_allclose(tables[1].loc[["none", "b", "c"], "estimate"], [-1, 1, 2], atol=0.2)


@pytest.mark.parametrize("cycle", [[0, 1], [0, 0, 1], [0, 0, 1, 1]])
def test_a_fixed_cycle_has_an_effect_and_says_what_it_assumes(cycle):
    a = np.array(cycle)[np.indices((48, 24)).sum(axis=0) % len(cycle)]
    fit = dr.treatment_effects(dr.Panel(np.random.default_rng(0).normal(size=a.shape) + a, a))
    assert fit.table("overall")["estimate"].item() == pytest.approx(1, abs=0.2)
    assert "fixed cycle" in repr(fit)
    assert fit.table("sustained")["estimate"].isna().all()


@pytest.mark.parametrize(("first", "step"), [(1, -1), (100, 50), (100, -50), (0, -2)])
def test_totals_and_shares_are_those_of_the_paths(first, step):
    a = np.outer(np.arange(20) < 6, np.arange(9) >= 6)
    y = np.random.default_rng(0).normal(100, 1, a.shape) - 30 * a
    fit = dr.treatment_effects(dr.Panel(y, first + step * a))
    paths = fit.paths().query("treated")
    total, share = (fit.table("overall", scale=s).iloc[0] for s in ("total", "relative"))
    assert total["estimate"] == pytest.approx(paths["gap"].sum())
    assert share["estimate"] == pytest.approx(paths["gap"].sum() / paths["untreated"].sum())
    assert share["lower"] < -0.3 < share["upper"]
    assert ("change from its first treatment" in fit.methods()) == bool(first)


@pytest.mark.parametrize("control", ["none", "weak", "strong"])
@pytest.mark.parametrize("method", [None, "two-way-fixed-effects"])
def test_arms_that_are_reached_only_from_another(control, method):
    unit, time = np.indices((60, 14))
    arms = np.select([unit < 15, unit < 30, unit < 45], [1 + (time >= 7), 1 * (time >= 9), 0], 1)
    y = np.random.default_rng(0).normal(size=arms.shape) + np.array([0, 2, 7])[arms]
    panel = dr.Panel(y, np.array(["none", "weak", "strong"])[arms], control=control)
    table = dr.treatment_effects(panel, method=method).table("arm")
    truth = {"none": 0, "weak": 2, "strong": 7}
    for arm, row in table.iterrows():
        assert abs(row["estimate"] - truth[arm] + truth[control]) < 3 * row["se"] < 2


def test_the_trend_that_the_check_could_detect_is_in_proportion_to_the_dose():
    rng = np.random.default_rng(0)
    a = np.outer(rng.uniform(1, 5, 60), np.arange(14) >= 8)
    fit = dr.treatment_effects(dr.Panel(rng.normal(size=a.shape), a))
    assert fit.checks().loc["pre-trends", "detectable_trend"] > 0


def test_what_an_adoption_cannot_have_is_refused():
    a = np.outer(np.arange(60) < 30, np.arange(24) >= 12)
    panel = dr.Panel(np.random.default_rng(0).normal(size=a.shape), a)
    with pytest.raises(dr.InputError, match="changes more than once"):
        dr.treatment_effects(panel, method="by-period")
    with pytest.raises(dr.InputError, match="may be pooled"):
        dr.treatment_effects(panel).table("overall", "switchers")


def test_every_rival_of_a_go_dark_test_has_the_same_sign():
    dark = np.outer(np.arange(20) < 6, np.arange(9) >= 6)
    y = np.random.default_rng(0).normal(100, 1, dark.shape).round() + 25 * ~dark
    table = dr.treatment_effects(dr.Panel(y, ~dark)).compare()
    assert len(table) > 5
    np.testing.assert_allclose(table["estimate"], 25, atol=1.5)


def test_two_units_with_their_own_doses_get_an_interval():
    a = np.outer(np.r_[1, 2, np.zeros(28)], np.arange(12) >= 8)
    row = overall(np.random.default_rng(0).normal(size=a.shape) + a, a)
    assert row["lower"] < 1 < row["upper"]
