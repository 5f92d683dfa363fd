"""Staggered adoption after too few periods for a history alone to show its factors."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.effects.staggered.window import find_window


def adoption(seed, before, factors=2, units=1000, together=False, confounded=True):
    """Adopters load on the first factor, which trends. The effect is 1."""
    rng = np.random.default_rng(seed)
    times = np.arange(before + 8)
    u = rng.normal(size=(units, factors))
    v = rng.normal(size=(len(times), factors))
    v[:, 0] += np.linspace(0, 2, len(times))
    waits = rng.geometric(1 / (1 + np.exp(2.5 - 0.8 * confounded * u[:, 0]))) - 1
    a = times >= before + (np.where(waits < 4, 0, 99) if together else waits)[:, None]
    return u @ v.T + rng.normal(size=a.shape) + a, a


def fitted(*args, **settings):
    return dr.staggered_effects(dr.Panel(*adoption(*args, **settings)))


def mean_square(rows, truth):
    rows = pd.concat(rows)
    assert rows["se"].notna().all()
    return (((rows["estimate"] - truth) / rows["se"]) ** 2).mean()


# The central 99% of a chi-square with 12 degrees of freedom, over 12.
LOW, HIGH = 0.26, 2.36


@pytest.mark.parametrize(("before", "factors"), [(5, 2), (6, 3)])
def test_later_periods_show_the_factors_of_a_short_history(before, factors):
    fits = [fitted(seed, before, factors, together=True) for seed in range(12)]
    assert LOW < mean_square([fit.table("overall") for fit in fits], 1) < HIGH
    assert np.median([fit.ranks[f"cohort {before}"] for fit in fits]) == factors


@pytest.mark.parametrize("before", [4, 10])
def test_leads_are_zero_under_factor_confounding(before):
    leads = [fitted(seed, before).event_study().loc[:-1] for seed in range(12)]
    assert LOW < mean_square(leads, 0) < HIGH


def test_leads_leave_room_for_the_factors():
    fit = fitted(0, 5, together=True)
    assert list(fit.event_study().index[:2]) == [-1, 0]
    refused = fit.event_study(leads=3).loc[:-1]
    assert refused["estimate"].isna().all()
    assert refused["note"].str.contains("long enough to show its factors").all()


def test_cohorts_too_early_to_adjust_get_no_number_if_factors_confound():
    fit = fitted(0, 2, factors=1)
    assert "The cohorts of 2 get no estimate" in repr(fit)
    assert list(fit.table("cohort")["estimate"].isna()[:2]) == [True, False]


def test_two_earlier_periods_are_enough_only_if_the_groups_are_alike():
    y, a = adoption(0, 2, factors=1, together=True, confounded=False)
    y += np.random.default_rng(1).normal(size=(len(y), 1)) * np.arange(10)
    alike = dr.staggered_effects(dr.Panel(y, a)).table("overall").iloc[0]
    assert abs(alike["estimate"] - 1) < 3 * alike["se"]
    apart = dr.Panel(y + a[:, -1:] * np.arange(10), a)
    assert dr.staggered_effects(apart).table("overall")["estimate"].isna().all()
    stated = dr.staggered_effects(apart, method=dr.FactorAdjustment(rank=0))
    assert stated.table("overall")["estimate"].notna().all()


def test_shocks_to_clusters_do_not_pass_for_factors():
    clusters = np.arange(1000) % 40
    a = np.outer(clusters < 12, np.arange(13) >= 3)
    ranks = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=a.shape) + rng.normal(size=(40, 13))[clusters]
        ranks += dr.staggered_effects(dr.Panel(y, a, clusters=clusters)).ranks.values()
    assert len(ranks) == 12
    assert sum(ranks) <= 2


def test_later_periods_are_not_used_if_their_units_lack_the_history():
    y, a = adoption(0, 8, together=True)
    y[~a[:, -1], :2] = np.nan
    row = dr.staggered_effects(dr.Panel(y, a)).table("overall").iloc[0]
    assert abs(row["estimate"] - 1) < 3 * row["se"]
    known = ~np.isnan(y) & ~a.astype(bool)
    start = int(a.any(axis=0).argmax())
    assert find_window(known, start, 20).periods.max() == start - 1
    known[:, :2] = True
    assert find_window(known, start, 20).periods.max() >= start


def test_a_unit_whose_periods_hide_the_factor_does_not_swamp_the_rest():
    rng = np.random.default_rng(0)
    loadings = np.r_[0, 0, 0, 3 * rng.normal(size=13)]
    a = np.outer(np.arange(400) < 100, np.arange(16) >= 8)
    y = rng.normal(size=(400, 1)) * loadings + rng.normal(size=a.shape) + a
    whole = dr.staggered_effects(dr.Panel(y, a)).table("overall").iloc[0]
    y[[0, 399], 3:8] = np.nan
    fit = dr.staggered_effects(dr.Panel(y, a))
    assert fit.table("overall")["se"].item() < 1.1 * whole["se"]
    assert "too short a history" in fit.table("unit").loc[0, "note"]


def test_units_levels_move_nothing_where_cells_are_missing():
    rng = np.random.default_rng(0)
    a = np.arange(16) >= rng.choice([10, 12, 99], (90, 1))
    y = rng.normal(size=(90, 1)) * rng.normal(0, 2, 16) + a + rng.normal(size=a.shape)
    y[rng.random(y.shape) < 0.2] = np.nan
    fits = [dr.treatment_effects(dr.Panel(y + c, a)) for c in (0, rng.normal(0, 1e3, (90, 1)))]
    assert fits[0].specification.rank
    first, second = (fit.table("overall")[["estimate", "se"]] for fit in fits)
    np.testing.assert_allclose(first, second, rtol=1e-6)
