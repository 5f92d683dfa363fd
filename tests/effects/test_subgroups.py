"""Subgroups, triple differences, running totals and the earlier leads."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datarich as dr

N, M = 120, 10
ADOPTED = 1.0 * np.outer(np.arange(N) % 2, np.arange(M) >= 6)
THIRDS = np.arange(N) * 3 // N


def outcomes(seed=0):
    return np.random.default_rng(seed).normal(size=(N, M))


@pytest.mark.parametrize("method", [None, "two-way-fixed-effects", "callaway-santanna"])
def test_a_subgroup_is_compared_with_its_own_controls(method):
    y = outcomes() + THIRDS[:, None] * (np.arange(M) + ADOPTED)
    table = dr.treatment_effects(dr.Panel(y, ADOPTED), method=method).subgroups(THIRDS)
    for label, row in table.iterrows():
        own = dr.Panel(y[label == THIRDS], ADOPTED[label == THIRDS])
        alone = dr.treatment_effects(own, method=method).table("overall").iloc[0]
        assert row[["estimate", "se"]].tolist() == pytest.approx(alone[["estimate", "se"]].tolist())
    assert table["difference"][1:].tolist() == pytest.approx([1, 2], abs=0.5)
    assert table["difference_se"][2] == pytest.approx(np.hypot(*table["se"][[0, 2]]))
    assert table["p_equal"][0] < 0.01


def test_the_test_is_welchs():
    table = dr.treatment_effects(dr.Panel(outcomes(), ADOPTED)).subgroups(THIRDS)
    estimate, se, df = table[["estimate", "se", "df"]].to_numpy().T
    weights = se**-2
    spread = np.sum((1 - weights / weights.sum()) ** 2 / df)
    between = weights @ (estimate - np.average(estimate, weights=weights)) ** 2 / 2
    expected = stats.f.sf(between / (1 + spread / 4), 2, 8 / (3 * spread))
    assert table["p_equal"][0] == pytest.approx(expected)


def test_subgroups_without_controls_share_them_and_their_error():
    """The few controls are most of each one's error, and none of the difference's."""
    a = 1.0 * np.outer(np.arange(N) >= 8, np.arange(M) >= 6)
    labels = np.where(a[:, -1], np.resize(["a", "b"], N), "control")
    fit = dr.treatment_effects(dr.Panel(outcomes(), a), method="imputation")
    table = fit.subgroups(labels)
    assert table["controls"].tolist() == ["all"] * 3
    assert np.isnan(table.loc["control", "estimate"]) and table.loc["control", "note"]
    changes = outcomes()[:, 6:].mean(axis=1) - outcomes()[:, :6].mean(axis=1)
    plain = stats.ttest_ind(changes[labels == "b"], changes[labels == "a"], equal_var=False)
    row = table.loc["b"]
    assert row["difference"] / row["difference_se"] == pytest.approx(plain.statistic, rel=0.03)


def test_shocks_to_a_cluster_cancel_between_its_subgroups():
    clusters = np.arange(N) // 4
    a = 1.0 * np.outer(clusters % 2, np.arange(M) >= 6)
    panel = dr.Panel(outcomes() + 10 * outcomes(1)[clusters], a, clusters=clusters)
    row = dr.treatment_effects(panel, method="imputation").subgroups(np.arange(N) % 2).loc[1]
    assert row["difference_se"] < 0.2 * row["se"]


def test_labels_are_matched_by_unit():
    fit = dr.treatment_effects(dr.Panel(outcomes(), ADOPTED, units=[f"u{i}" for i in range(N)]))
    labels = pd.Series(THIRDS, fit.panel.units)
    for other in (labels[::-1], labels.to_dict()):
        assert fit.subgroups(other).equals(fit.subgroups(THIRDS))
    assert fit.subgroups(THIRDS, versus=2)["difference"].isna().tolist() == [False, False, True]
    for bad, message in ((labels.where(labels > 0), "no label: u0"), (range(N), "from 2 to 60")):
        with pytest.raises(dr.InputError, match=message):
            fit.subgroups(bad)


@pytest.mark.parametrize("pattern", ["adopted", "switching", "dose"])
def test_triple_differences_are_least_squares_with_both_sets_of_effects(pattern):
    rng = np.random.default_rng(0)
    state, age = np.divmod(np.arange(N), 3)
    a = np.outer((state < 15) & (age == 0), np.arange(M) >= 6)
    a = {"adopted": 1.0 * a, "switching": 1.0 * (outcomes(1) > 0), "dose": outcomes(1)}[pattern]
    y = a + outcomes() + 5 * (rng.normal(size=(N, M))[state] + rng.normal(size=(3, M))[age])
    unit, time = np.indices((N, M)).reshape(2, -1)
    effects = (pd.get_dummies(g) for g in (unit, state[unit] * M + time, age[unit] * M + time))
    slope = np.linalg.lstsq(np.column_stack([a.ravel(), *effects]), y.ravel())[0][0]
    panel = dr.Panel(y, a, groups=np.column_stack([age, state]), clusters=state)
    table = dr.treatment_effects(panel).compare()
    assert table.loc["two-way fixed effects", "estimate"] == pytest.approx(slope)
    assert table.loc["datarich", "lower"] < 1 < table.loc["datarich", "upper"]
    assert table.loc["datarich", "se"] < 0.3


def test_the_triple_difference_of_eight_means_has_the_error_of_its_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(4000, 3)), columns=["state", "age", "year"])
    frame = frame.assign(a=frame.prod(axis=1), y=rng.normal(size=4000))
    cells = frame.groupby(["state", "age", "year"])["y"].agg(["mean", "sem"])
    roles = {"unit": ["state", "age"], "group": ["state", "age"], "average_rows": True}
    panel = dr.Panel.from_frame(frame, measurement="year", treatment="a", outcome="y", **roles)
    row = dr.treatment_effects(panel).table("overall").iloc[0]
    assert row["estimate"] == pytest.approx(cells["mean"] @ [-1, 1, 1, -1, 1, -1, -1, 1], abs=1e-6)
    assert row["se"] == pytest.approx(np.linalg.norm(cells["sem"]), rel=0.02)


@pytest.mark.parametrize("method", [None, "imputation", "two-way-fixed-effects"])
def test_a_running_total_is_the_total_of_the_periods_so_far(method):
    y = outcomes().cumsum(axis=1) + ADOPTED
    fit = dr.treatment_effects(dr.Panel(y, ADOPTED), method=method)
    for period, row in fit.running_total().iterrows():
        total = fit.table("overall", measurements=range(period + 1), scale="total").iloc[0]
        assert row["estimate"] == pytest.approx(total["estimate"])
        assert row["se"] == pytest.approx(total["se"], rel=0.05)


def test_the_event_study_has_all_leads_and_says_which_lack_adopters():
    a = np.arange(30) >= np.resize([8, 26, 30], (N, 1))
    y = np.random.default_rng(0).normal(size=a.shape)
    y[1::3, 26 - 12] += 3
    fit = dr.treatment_effects(dr.Panel(y, a))
    study = fit.event_study()
    assert study.index[0] == -20
    assert study["estimate"].idxmax() == -12
    assert study.loc[-12, "estimate"] == pytest.approx(3, abs=0.6)
    assert study.loc[-1, "note"] == ""
    assert fit.event_study(10).loc[-1, "note"].startswith("only 40 of the 80 adopters")


def test_a_subgroup_whose_controls_all_adopt_keeps_its_later_effects():
    starts = np.where(np.arange(N) < 30, np.resize([3, 5, 7], N), np.resize([3, 5, 7, M], N))
    effects = (np.arange(M) - starts[:, None] + 1).clip(min=0)
    fit = dr.treatment_effects(dr.Panel(outcomes() / 4 + effects, effects > 0))
    table = fit.subgroups(np.arange(N) < 30)
    assert table["controls"].tolist() == ["own", "all"]
    assert table["p_equal"].iloc[0] > 0.05
