"""The published estimators by name, each held to a published value or to its own library."""

import warnings

import causaldata
import diff_diff
import numpy as np
import pandas as pd
import pyfixest
import pytest

import datarich as dr
from datarich.effects.published import synthetic
from datarich.effects.registry import PUBLISHED
from datarich.effects.sensitivity.magnitudes import Magnitudes


@pytest.fixture(scope="module")
def texas():
    frame = causaldata.texas.load_pandas().data
    frame["treated"] = (frame["statefip"] == 48) & (frame["year"] >= 1993)
    roles = {"unit": "state", "measurement": "year", "treatment": "treated"}
    return dr.Panel.from_frame(frame, **roles, outcome="bmprison")


def castle():
    frame = causaldata.castle.load_pandas().data
    frame["post"] = frame["post"] > 0
    roles = {"unit": "sid", "measurement": "year", "treatment": "post"}
    return dr.Panel.from_frame(frame, **roles, outcome="l_homicide")


def staggered(seed=0, starts=(5, 7, 99), units=45, **options):
    rng = np.random.default_rng(seed)
    a = np.arange(10) >= np.resize(starts, units)[:, None]
    y = 20 + rng.normal(size=(units, 1)) * (1 + np.arange(10) / 10) + rng.normal(size=a.shape)
    return dr.Panel(y + a.cumsum(axis=1), a, **options)


def long(panel):
    unit, period = np.indices(panel.shape).reshape(2, -1)
    a = panel.treatments > 0
    first = np.where(a.any(axis=1), 1 + a.argmax(axis=1), 0)[unit]
    columns = {"y": panel.outcomes.ravel(), "a": 1 * a.ravel(), "ever": 1 * (first > 0)}
    return pd.DataFrame({"unit": unit, "period": 1 + period, "first": first} | columns)


def overall(panel, method):
    return dr.treatment_effects(panel, method=method).table("overall").iloc[0]


@pytest.mark.parametrize(
    ("method", "value"), [("synthetic-did", 19_479), ("synthetic-control", 21_013)]
)
def test_texas_has_the_values_of_the_authors_algorithms(texas, method, value):
    assert overall(texas, method)["estimate"] == pytest.approx(value, rel=5e-4)


def test_organ_donations_have_the_published_fixed_effects():
    """Huntington-Klein (2021), The Effect, section 18.2."""
    frame = causaldata.organ_donations.load_pandas().data
    frame["a"] = (frame["State"] == "California") & (frame["Quarter_Num"] > 3)
    roles = {"unit": "State", "measurement": "Quarter_Num", "treatment": "a", "outcome": "Rate"}
    panel = dr.Panel.from_frame(frame, **roles)
    for method in ("two-way-fixed-effects", "imputation"):
        assert overall(panel, method)["estimate"] == pytest.approx(-0.022, abs=5e-4)


def test_callaway_and_santanna_is_its_formula_and_has_the_librarys_errors():
    panel = castle()
    y, a = panel.outcomes, panel.treatments > 0
    starts = np.where(a.any(axis=1), a.argmax(axis=1), 99)
    effects = [
        y[i, t] - y[i, starts[i] - 1] - (y[starts > t, t] - y[starts > t, starts[i] - 1]).mean()
        for i, t in np.argwhere(a)
    ]
    fit = dr.treatment_effects(panel, method="callaway-santanna")
    row = fit.table("overall").iloc[0]
    assert row["estimate"] == pytest.approx(np.mean(effects))
    with warnings.catch_warnings(action="ignore"):
        peer = diff_diff.CallawaySantAnna("not_yet_treated").fit(
            long(panel), "y", "unit", "period", "first"
        )
        study = peer.aggregate("event_study").to_dataframe().set_index("event_time").loc[0:2]
    assert row["se"] == pytest.approx(peer.overall_se)
    np.testing.assert_allclose(
        fit.table("event_time")[["estimate", "se"]][:3], study[["att", "se"]]
    )


@pytest.mark.parametrize(("adopters", "variance"), [(1, "placebo"), (15, "jackknife")])
def test_synthetic_differences_have_the_librarys_errors(adopters, variance):
    panel = staggered(starts=[6] * adopters + [99] * (45 - adopters))
    with warnings.catch_warnings(action="ignore"):
        estimator = diff_diff.SyntheticDiD(variance_method=variance, n_bootstrap=300, seed=0)
        peer = estimator.fit(long(panel), "y", "ever", "unit", "period", [7, 8, 9, 10])
    fit = dr.treatment_effects(panel, method="synthetic-did")
    row = fit.table("overall").iloc[0]
    # Its solver stops near the minimum, and ours at it.
    assert row["estimate"] == pytest.approx(peer.att, abs=0.01 * peer.se)
    assert row["se"] == pytest.approx(peer.se, rel=0.08)
    weights = fit.control_weights()["weight"]
    np.testing.assert_allclose(
        weights, [peer.unit_weights[unit] for unit in weights.index], atol=2e-3
    )


def test_many_adopters_get_fewer_placebos_and_an_interval_that_allows_for_it(monkeypatch):
    panel = staggered(starts=[6] * 12 + [99] * 48, units=60)
    usual = dr.treatment_effects(panel, method="synthetic-control").table("overall").iloc[0]
    monkeypatch.setattr(synthetic, "_MATCHES", 12)
    fit = dr.treatment_effects(panel, method="synthetic-control")
    row = fit.table("overall").iloc[0]
    assert len(fit.placebo_distribution()) == 1 + 30
    assert (usual["df"], row["df"]) == (47, 29)
    assert row["se"] == pytest.approx(usual["se"], rel=0.35)


def test_staggered_synthetic_differences_average_the_cohorts_by_their_cells():
    panel = staggered()
    cohorts = []
    for start in (5, 7):
        kept = np.isin(np.resize([5, 7, 99], 45), [start, 99])
        cohorts.append(
            overall(dr.Panel(panel.outcomes[kept], panel.treatments[kept]), "synthetic-did")
        )
    expected = np.average([row["estimate"] for row in cohorts], weights=[5, 3])
    assert overall(panel, "synthetic-did")["estimate"] == pytest.approx(expected)


def test_the_event_study_of_fixed_effects_is_the_regression_on_event_times():
    panel = staggered()
    frame = long(panel)
    frame["since"] = np.where(frame["a"], frame["period"] - frame["first"], -1)
    ssc = pyfixest.ssc(k_adj=False)
    peer = pyfixest.feols("y ~ i(since, ref=-1) | unit + period", frame, {"CRV1": "unit"}, ssc=ssc)
    table = dr.treatment_effects(panel, method="two-way-fixed-effects").table("event_time")
    np.testing.assert_allclose(table[["estimate", "se"]].T, [peer.coef(), peer.se()], rtol=1e-6)


@pytest.mark.parametrize("starts", [(5, 7, 99), (6, 6, *[99] * 18)])
@pytest.mark.parametrize("method", PUBLISHED)
def test_each_has_the_usual_tables_and_its_citation(method, starts):
    panel = staggered(starts=starts, units=20 if len(starts) > 3 else 30)
    fit = dr.treatment_effects(panel, method=method)
    att = fit.table("overall")["estimate"].item()
    cells = fit.paths().query("treated")
    assert cells["gap"].mean() == pytest.approx(att)
    study = fit.event_study(2)
    assert study["estimate"].notna().all()
    assert study.loc[3, "estimate"] - study.loc[-1, "estimate"] == pytest.approx(4, abs=2)
    assert fit.methods().count("\n") >= 2
    table = fit.compare()
    assert att in table["estimate"].to_numpy()
    assert table.loc["datarich", "estimate"] == overall(panel, None)["estimate"]
    assert overall(panel, fit.specification)["estimate"] == att
    assert fit.plot("paths").axes


def test_fixed_effects_take_any_treatment():
    a, y = np.random.default_rng(0).normal(size=(2, 20, 6))
    within = a - a.mean(0) - a.mean(1)[:, None] + a.mean()
    row = overall(dr.Panel(y, a), "two-way-fixed-effects")
    assert row["estimate"] == pytest.approx(np.sum(within * y) / np.sum(within**2))


@pytest.mark.parametrize(
    ("method", "panel", "message"),
    [
        ("synthetic", staggered(), "synthetic-did"),
        ("synthetic-did", staggered(starts=(5, 7)), "2 units that are never treated, and has 0"),
        ("synthetic-control", staggered(weights=np.arange(1, 46)), "no weights"),
        ("callaway-santanna", dr.Panel(np.eye(9), np.eye(9)), "not staggered"),
    ],
)
def test_a_panel_that_does_not_suit_is_refused_with_the_cause(method, panel, message):
    with pytest.raises(dr.InputError, match=message):
        dr.treatment_effects(panel, method=method)


@pytest.mark.parametrize("share", [0, 0.5])
def test_the_defaults_implied_weights_give_its_estimate(texas, share):
    """The estimate is linear in the controls' later outcomes, once the factors are fixed."""
    method = dr.FactorAdjustment(
        1,
        serial_correlation=0.5,
        weighted_share=share,
        factor_periods=0,
        anticipation=0,
        drop_short_cohorts=False,
    )
    fit = dr.treatment_effects(texas, method=method)
    weights = fit.control_weights()["weight"]
    shocks = pd.Series(np.random.default_rng(0).normal(size=50), weights.index)
    later = np.outer(shocks.reindex(texas.units).fillna(0), texas.measurements >= 1993)
    moved = overall(dr.Panel(texas.outcomes + later, texas.treatments), method)["estimate"]
    assert fit.table("overall")["estimate"].item() - moved == pytest.approx(weights @ shocks)
    assert weights.sum() == pytest.approx(1)


def test_the_fitted_path_runs_through_the_history(texas):
    earlier = dr.treatment_effects(texas).paths().query("not treated")["gap"]
    assert earlier.mean() == pytest.approx(0, abs=1e-6)
    assert 2 <= (earlier > 0).sum() <= 6


def test_relative_magnitudes_have_the_librarys_identified_set():
    fit = dr.treatment_effects(staggered(starts=(6, 99), units=60), method="imputation")
    rows = fit._estimator.held_out(3)
    study = fit._estimator.earlier(3).rows(dr.effects.estimates.Request("event_time", "att"))
    effects = study.estimates.estimate - study.estimates.estimate[2]
    bounds = Magnitudes(rows, np.arange(-3, 0), np.arange(4), np.full(4, 0.25))
    centre, half = bounds.interval(1.5, 1e-9)
    peer = diff_diff.honest_did._solve_rm_bounds_union(
        effects[:2], effects[3:], np.full(4, 0.25), 2, 1.5
    )
    np.testing.assert_allclose([centre - half, centre + half], peer, atol=1e-6)


def test_relative_magnitudes_cover_under_a_trend_that_goes_on():
    def covers(seed):
        rng = np.random.default_rng(seed)
        adopts = np.arange(60)[:, None] % 2
        y = rng.normal(size=(60, 9)) + 0.5 * adopts * np.arange(9)
        fit = dr.treatment_effects(dr.Panel(y, adopts * (np.arange(9) >= 6)), method="imputation")
        table = fit.sensitivity([0, 1], leads=2, restriction="relative-magnitudes").loc[[0, 1]]
        return (table["lower"] < 0) & (table["upper"] > 0)

    without, allowed = np.mean(list(map(covers, range(100))), axis=0)
    assert without < 0.2
    assert allowed >= 0.93


@pytest.mark.parametrize("by", ["overall", "unit", "measurement", "cohort", "event_time"])
def test_relative_and_total_effects_are_those_of_the_paths(by):
    fit = dr.treatment_effects(staggered(weights=np.arange(1, 46)))
    cells = fit.paths().query("treated").reset_index()
    cells["cohort"] = cells.groupby("unit")["measurement"].transform("min")
    cells = cells.assign(overall=0, event_time=cells["measurement"] - cells["cohort"])
    sums = cells[["gap", "untreated"]].mul(cells["weight"], axis=0).groupby(cells[by]).sum()
    total, relative = (
        fit.table(by, scale=s).dropna(subset="estimate") for s in ("total", "relative")
    )
    np.testing.assert_allclose(total["estimate"], sums["gap"])
    np.testing.assert_allclose(relative["estimate"], sums["gap"] / sums["untreated"])
    observed = (sums["gap"] + sums["untreated"]).to_numpy()
    np.testing.assert_allclose(relative["upper"], total["upper"] / (observed - total["upper"]))


def test_a_switching_treatment_has_them_too_and_a_negative_outcome_has_no_share():
    rng = np.random.default_rng(0)
    a = rng.random((100, 12)) < 0.4
    y = 10 + rng.normal(size=a.shape) + 2 * a
    fit = dr.treatment_effects(dr.Panel(y, a))
    for scale, truth in (("relative", 0.2), ("total", 2 * a[:, fit.lags :].sum())):
        row = fit.table("overall", scale=scale).iloc[0]
        assert abs(row["estimate"] - truth) < 3 * row["se"] < 0.2 * truth
    row = dr.treatment_effects(dr.Panel(y - 20, a)).table("overall", scale="relative").iloc[0]
    assert np.isnan(row["estimate"])
    assert "not above zero" in row["note"]


@pytest.mark.parametrize("empty", [[], [3, 4]])
@pytest.mark.parametrize("anticipation", [0, 1, 2])
@pytest.mark.parametrize("method", ["callaway-santanna", "synthetic-did", "imputation"])
def test_a_fits_tables_agree_with_each_other(method, anticipation, empty):
    panel = staggered()
    panel.outcomes[:, empty if method != "synthetic-did" else []] = np.nan
    fit = dr.treatment_effects(panel, method=method, anticipation=anticipation)
    att = fit.table("overall")["estimate"].item()
    assert att == pytest.approx(fit.paths().query("treated")["gap"].mean())
    for by in ("event_time", "cohort"):
        table = fit.table(by)
        assert np.average(table["estimate"], weights=table["treated_cells"]) == pytest.approx(att)


def test_units_in_another_arm_are_no_donors():
    plain = staggered()
    arms = np.where(plain.treatments, np.resize(["early", "late", ""], 45)[:, None], "none")
    table = dr.treatment_effects(
        dr.Panel(plain.outcomes, arms, control="none"), method="synthetic-did"
    ).table("arm")
    kept = np.arange(45) % 3 != 1
    alone = overall(dr.Panel(plain.outcomes[kept], plain.treatments[kept]), "synthetic-did")
    assert table.loc["early", "estimate"] == pytest.approx(alone["estimate"])


def test_a_larger_dose_divides_each_units_effect_and_its_error():
    panel = staggered()
    one, ten = (
        dr.treatment_effects(
            dr.Panel(panel.outcomes, dose * panel.treatments), method="imputation"
        ).table("unit")
        for dose in (1, 10)
    )
    assert one["se"].notna().sum() == 30
    np.testing.assert_allclose(one[["estimate", "se"]], 10 * ten[["estimate", "se"]])


def test_fixed_effects_by_name_are_those_of_the_comparison_under_switching():
    rng = np.random.default_rng(0)
    a = rng.random((30, 8)) < 0.4
    panel = dr.Panel(10 + a + rng.normal(size=a.shape), a)
    fit = dr.treatment_effects(panel, method="two-way-fixed-effects")
    row = fit.table("overall").iloc[0]
    assert (
        row["lower"] == dr.treatment_effects(panel).compare().loc["two-way fixed effects", "lower"]
    )
    assert fit.table("overall", scale="total")["estimate"].item() == pytest.approx(
        a.sum() * row["estimate"]
    )
    assert overall(panel, fit.specification)["lower"] == row["lower"]
    total = dr.treatment_effects(panel, method=dr.FactorAdjustment(lags=1)).table(
        "overall", scale="total"
    )
    att = dr.treatment_effects(panel, method=dr.FactorAdjustment(lags=1)).table("overall", "att")
    assert total["estimate"].item() == pytest.approx(a.sum() * att["estimate"].item())


def test_adopters_that_get_no_estimate_are_named():
    fit = dr.treatment_effects(staggered(starts=(1, 7, 99)), method="synthetic-did")
    assert "Adopters with no estimate (15): 0, 3, 6" in repr(fit)
    assert "2 periods before adoption" in fit.table("cohort")["note"].iloc[0]


def test_a_shares_error_is_the_slope_of_its_interval():
    fit = dr.treatment_effects(staggered(), method="imputation")
    row = fit.table("overall", scale="relative", level=1e-4).iloc[0]
    effect = fit.table("overall", level=1e-4).iloc[0]
    stretch = (row["upper"] - row["lower"]) / (effect["upper"] - effect["lower"])
    assert row["se"] == pytest.approx(stretch * effect["se"], rel=1e-6)
