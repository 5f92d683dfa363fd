"""Event studies, paths, weights, sensitivity and rivals."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.core.inference import Estimates
from datarich.effects.estimates import Rows
from datarich.effects.sensitivity.smoothness import Smoothness
from datarich.effects.staggered.unit_weights import find_tilt, tilted

TIMES = np.arange(18)


def adoption(n=200, trend=0.0, seed=0, starts=(10, 13, 99, 99)):
    """The effect is 1 plus a tenth of the event time. Adopters have their own `trend`."""
    rng = np.random.default_rng(seed)
    since = TIMES - np.resize(starts, n)[:, None]
    y = rng.normal(size=(n, 1)) + np.sin(TIMES) + rng.normal(size=since.shape)
    y += (since >= 0) * (1 + since / 10) + trend * TIMES * (since[:, -1:] >= 0)
    return y, since >= 0


def spells(n=300, seed=0):
    rng = np.random.default_rng(seed)
    a = np.cumsum(rng.random((n, 24)) < 0.15, axis=1) % 2 == rng.integers(2, size=(n, 1))
    return rng.normal(size=(n, 1)) + rng.normal(size=a.shape), a


def long(y, a, **columns):
    unit, period = np.indices(y.shape).reshape(2, -1)
    others = {name: np.broadcast_to(values, y.shape).ravel() for name, values in columns.items()}
    return pd.DataFrame({"i": unit, "t": period, "y": y.ravel(), "a": 1 * a.ravel()} | others)


def covers(table, truth):
    return (np.abs(table["estimate"] - truth) < 3.3 * table["se"]).all()


@pytest.fixture(scope="module")
def fit():
    return dr.treatment_effects(dr.Panel(*adoption()))


def test_the_event_study_adds_placebos_to_the_event_times(fit):
    study = fit.event_study(leads=4)
    assert list(study.index) == list(range(-4, 8))
    assert covers(study, np.where(study.index < 0, 0, 1 + study.index / 10))
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(study.loc[0:, columns], fit.table("event_time")[columns])
    assert "no adopter is seen" in fit.event_study(leads=14)["note"].iloc[0]


def test_leads_are_held_out():
    """What the last period before adoption holds shows in full, and in no other lead."""
    y, a = adoption(starts=(10, 99))
    bump = np.roll(a, -1, axis=1) & ~a
    before, after = (
        dr.treatment_effects(dr.Panel(y + size * bump, a)).event_study(3).loc[:-1]
        for size in (0, 2)
    )
    np.testing.assert_allclose(after["estimate"] - before["estimate"], [0, 0, 2], atol=1e-9)


def test_a_fit_is_of_the_arrays_as_they_were():
    y, a = adoption()
    expected = dr.treatment_effects(dr.Panel(y, a)).event_study()
    fit = dr.treatment_effects(dr.Panel(y, a))
    y *= 3
    pd.testing.assert_frame_equal(fit.event_study(), expected)


@pytest.mark.long
def test_pre_trends_have_their_false_alarms_and_their_stated_power():
    def checks(trend):
        panels = (dr.Panel(*adoption(80, trend, seed, (10, 99))) for seed in range(60))
        fits = (dr.treatment_effects(p, method=dr.FactorAdjustment(0)) for p in panels)
        return pd.DataFrame([each.checks().loc["pre-trends"] for each in fits])

    clean = checks(0)
    assert clean["passed"].mean() > 0.87
    assert 0.1 < checks(clean["detectable_trend"].mean())["passed"].mean() < 0.35


def test_the_check_does_not_follow_rounding_where_all_adopt():
    y, a = adoption(90, 0, 0, (9, 11, 13))
    fits = (dr.treatment_effects(dr.Panel(y + level, a)) for level in (0, 1e3))
    first, second = (fit.checks().loc["pre-trends"] for fit in fits)
    assert "would not move the estimate" in first["note"]
    assert first["estimate"] == pytest.approx(second["estimate"], rel=1e-6)


def test_switches_are_counted_from_both_ends():
    y, a = spells()
    fit = dr.treatment_effects(dr.Panel(y + a + 0.5 * np.pad(a, ((0, 0), (1, 0)))[:, :-1], a))
    study = fit.event_study(leads=2)
    assert covers(study.loc["on"].loc[:2], [0, 0, 1, 1.5, 1.5])
    assert covers(study.loc["off"].loc[:1], [0, 0, 0.5, 0])
    assert len(fit.plot("event_study").axes) == 2
    anticipated = dr.treatment_effects(dr.Panel(y + a + 0.5 * np.roll(a, -1, axis=1), a))
    assert not anticipated.checks().loc["pre-trends", "passed"]


def test_cohorts_are_subsets_of_units(fit):
    table = fit.table("cohort")
    assert list(table.index) == [10, 13]
    alone = fit.table("overall", units=np.arange(200) % 4 == 1)
    np.testing.assert_allclose(table.loc[13, "estimate"], alone["estimate"])
    assert table.loc[13, "se"] == pytest.approx(alone["se"].item(), rel=0.02)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("design", [adoption, spells])
def test_paths_average_to_the_att_and_cover_the_untreated_outcomes(design, weighted):
    y, a = design()
    untreated = y - a * (1 + (a.cumsum(axis=1) - 1) / 10) if design is adoption else y
    weights = np.arange(1, len(y) + 1) if weighted else None
    fit = dr.treatment_effects(dr.Panel(y + a * (design is spells), a, weights=weights))
    cells = fit.paths()
    treated = cells[cells["treated"]]
    gap = np.average(treated["observed"] - treated["untreated"], weights=treated.get("weight"))
    assert gap == pytest.approx(fit.table("overall", "att")["estimate"].item())
    truth = untreated[tuple(cells.index.get_level_values(i) for i in (0, 1))]
    covered = (cells["lower"] < truth) & (truth < cells["upper"])
    assert 0.92 < covered.groupby(cells["treated"]).mean().min() <= covered.mean() < 0.985
    assert fit.plot("paths").axes[0].lines


def test_a_noisy_unit_gets_a_wide_interval_and_an_honest_placebo():
    p_values = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        sizes = np.sort(np.exp(0.7 * rng.normal(size=(40, 1))), axis=0)[::-1]
        a = np.outer(np.arange(40) == 1, TIMES >= 12)
        fit = dr.treatment_effects(dr.Panel(sizes * rng.normal(size=a.shape), a))
        placebos = fit.placebo_distribution()
        p_values.append([fit.table("overall")["p_value"].item(), placebos["p_value"].iloc[0]])
    assert (np.mean(np.array(p_values) <= 0.05, axis=0) < 0.16).all()
    assert len(placebos) == 40
    assert placebos["estimate"].iloc[0] == pytest.approx(fit.table("overall")["estimate"].item())
    sure = dr.treatment_effects(dr.Panel(sizes * (rng.normal(size=a.shape) + 9 * a), a))
    assert sure.placebo_distribution()["p_value"].iloc[0] == pytest.approx(1 / 40)
    assert len(sure.plot("placebos").axes) == 2


def test_unit_weights_solve_their_stated_problem():
    cvxpy = pytest.importorskip("cvxpy")
    shapes = np.random.default_rng(0).normal(size=(31, 6))
    goal, shapes = shapes[0], shapes[1:]
    found = tilted(shapes @ find_tilt(shapes, np.ones(30), goal, 25), np.ones(30))
    k = 0.2 * 5 * 6 / 30 * np.diff(shapes).var()
    w = cvxpy.Variable(30)
    loss = cvxpy.sum_squares(goal - w @ shapes) / (2 * k) - cvxpy.sum(cvxpy.entr(w))
    cvxpy.Problem(cvxpy.Minimize(loss), [cvxpy.sum(w) == 1]).solve("CLARABEL")
    np.testing.assert_allclose(found, w.value, atol=1e-4)


@pytest.mark.parametrize("kind", ["staggered", "sparse", "pooled", "by period"])
def test_weights_define_the_average(kind):
    rng = np.random.default_rng(0)
    y, a = spells(600) if kind in ("pooled", "by period") else adoption(600)
    if kind == "pooled":
        y, a = y[:, :12], a[:, :12]
    if kind == "by period":
        a = rng.random(a.shape) < 0.5
    weights = rng.choice([1, 9], (600, 1))
    effects = np.where(weights > 1, 3.0, 1.0) + 0 * y
    if kind in ("staggered", "sparse"):
        y -= a * (1 + (a.cumsum(axis=1) - 1) / 10)
    if kind == "sparse":  # Its units' periods are moved apart, so these are no period effects.
        y -= np.sin(TIMES)
    frame = long(y + effects * a, a, w=weights)
    if kind == "sparse":
        frame["t"] += frame["i"] // 20 * 9
    roles = {"unit": "i", "measurement": "t", "treatment": "a", "outcome": "y"}
    fit = dr.treatment_effects(dr.Panel.from_frame(frame, **roles, weights="w"))
    assert {"staggered": "cohort", "sparse": "imputation"}.get(kind, kind) in fit.description
    row = fit.table("overall", "att")
    assert covers(row, np.average(effects, weights=weights * a))
    assert row["se"].item() < 0.12
    assert fit.event_study()["se"].notna().sum() > 4


@pytest.mark.peer
def test_the_rivals_are_those_of_pyfixest_and_diff_diff():
    import pyfixest
    from diff_diff import ImputationDiD

    y, a = adoption()
    rng = np.random.default_rng(1)
    first = np.where(a.any(axis=1), a.argmax(axis=1), 0)[:, None]
    frame = long(y, a, v=rng.normal(size=y.shape), w=rng.random((200, 1)), first=first)
    frame = frame.sample(frac=0.9, random_state=0)
    roles = {"unit": "i", "measurement": "t", "treatment": "a", "outcome": "y", "covariates": "v"}
    for weights in ("w", None):
        ours = dr.treatment_effects(dr.Panel.from_frame(frame, **roles, weights=weights)).compare()
        for name, formula in (
            ("plain difference", "y ~ a"),
            ("two-way fixed effects", "y ~ a + v | i + t"),
        ):
            ssc = pyfixest.ssc(k_adj=False)
            peer = pyfixest.feols(formula, frame, {"CRV1": "i"}, weights=weights, ssc=ssc)
            found = ours.loc[name, ["estimate", "se"]].astype(float)
            np.testing.assert_allclose(found, [peer.coef()["a"], peer.se()["a"]], rtol=1e-5)
    peer = ImputationDiD().fit(frame, "y", "i", "t", "first", covariates=["v"])
    assert ours.loc["imputation", "estimate"] == pytest.approx(peer.overall_att, rel=1e-5)
    assert ours.loc["imputation", "se"] == pytest.approx(peer.overall_se, rel=0.05)


@pytest.mark.peer
@pytest.mark.parametrize("bend", [0, 0.01, 0.1])
def test_the_interval_for_a_bending_trend_is_that_of_diff_diff(bend):
    from diff_diff.honest_did import _compute_optimal_flci

    rng = np.random.default_rng(0)
    beta, shares = rng.normal(size=7) / 5, rng.normal(size=(40, 7)) / 50  # at -4 to -2 and 0 to 3
    weights = np.array([0.4, 0.3, 0.2, 0.1])
    peer = _compute_optimal_flci(beta[:3], beta[3:], shares.T @ shares, weights, 3, 4, bend)
    ours = np.zeros((7, 5))
    ours[:3, :3], ours[3:, 4] = np.eye(3), weights
    estimates = Estimates(beta @ ours, np.linalg.norm(shares @ ours, axis=0))
    rows = Rows(estimates, np.full(5, ""), shares=shares @ ours)
    centre, half = Smoothness(rows, np.arange(-4, 0), np.arange(4), weights).interval(bend, 0.95)
    np.testing.assert_allclose([centre - half, centre + half], peer, atol=0.004)


def test_a_straight_trend_moves_the_estimate_but_not_its_sensitivity():
    fits = [
        dr.treatment_effects(
            dr.Panel(*adoption(2000, trend, 0, (10, 99))), method=dr.FactorAdjustment(0)
        )
        for trend in (0, 0.05)
    ]
    plain, tilted = (fit.table("overall")["estimate"].item() for fit in fits)
    assert tilted > plain + 0.3
    clean, trending = (fit.sensitivity() for fit in fits)
    assert trending["lower"].iloc[0] < plain < trending["upper"].iloc[0]
    assert trending["estimate"].iloc[0] == pytest.approx(clean["estimate"].iloc[0], abs=0.02)
    assert (clean["upper"] - clean["lower"]).is_monotonic_increasing
    assert clean.loc[clean["breakdown"], "lower"].item() == pytest.approx(0, abs=1e-4)
    assert fits[0].plot("sensitivity").axes


@pytest.mark.peer
@pytest.mark.parametrize("periods", [12, 40])
def test_the_confounders_bound_is_that_of_doubleml(periods):
    import doubleml
    from sklearn.dummy import DummyClassifier, DummyRegressor

    rng = np.random.default_rng(0)
    a = rng.random((300, periods)) < 0.3
    y = 0.3 * a + rng.normal(size=a.shape)
    row = dr.treatment_effects(dr.Panel(y, a)).sensitivity([0, 0.1]).loc[[0, 0.1]]
    data = doubleml.DoubleMLData(long(y, a), "y", "a", "t")
    peer = doubleml.DoubleMLIRM(data, DummyRegressor(), DummyClassifier()).fit()
    bounds = peer.sensitivity_analysis(cf_y=0.1, cf_d=0.1).sensitivity_params["theta"]
    bias = (bounds["upper"] - bounds["lower"]).item() / 2
    assert row["upper"].diff().iloc[1] == pytest.approx(bias, rel=0.05)
