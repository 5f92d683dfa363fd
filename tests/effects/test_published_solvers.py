"""The published estimators against independent solvers, refits, and planted effects."""

import warnings

import cvxpy
import diff_diff
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import datarich as dr
from datarich.core.simplex import simplex_least_squares
from datarich.effects.registry import PUBLISHED
from tests.effects.test_published import long, overall, staggered


@pytest.mark.parametrize("ridge", [1e-11, 300])
@pytest.mark.parametrize("donors", [15, 1200])
@pytest.mark.parametrize("spread", [0, 1.5])
def test_the_weights_are_the_minimum(donors, ridge, spread):
    rng = np.random.default_rng(0)
    paths = (5 + rng.normal(size=(25, donors + 1))) * np.exp(spread * rng.normal(size=donors + 1))
    columns, goal = paths[:, 1:], paths[:, 0]
    w = cvxpy.Variable(donors, nonneg=True)
    loss = cvxpy.sum_squares(columns @ w - goal) + ridge * cvxpy.sum_squares(w)
    least = cvxpy.Problem(cvxpy.Minimize(loss), [cvxpy.sum(w) == 1]).solve(cvxpy.CLARABEL)
    w.value = simplex_least_squares(columns, goal, ridge)
    assert w.value.sum() == pytest.approx(1)
    assert loss.value <= least + 1e-6 * max(least, 1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_the_doubly_robust_comparison_is_the_librarys(weighted, clustered):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(90, 10)) + np.resize([0.5, 0.3, 0], 90)[:, None]
    w = rng.uniform(1, 3, 90) if weighted else None
    clusters = np.arange(90) // 2 if clustered else None
    panel = staggered(units=90, covariates={"x": x}, weights=w, clusters=clusters)
    frame = long(panel).assign(x=x.ravel(), w=np.repeat(w, 10) if weighted else 1)
    frame["c"] = frame["unit"] // 2
    with warnings.catch_warnings(action="ignore"):
        estimator = diff_diff.CallawaySantAnna(
            "not_yet_treated", pscore_trim=1e-12, cluster="c" if clustered else None
        )
        design = diff_diff.SurveyDesign(weights="w") if weighted else None
        peer = estimator.fit(frame, "y", "unit", "period", "first", ["x"], survey_design=design)
    row = overall(panel, "callaway-santanna")
    # It divides the controls' odds by the number of adopters, and the paper by their own sum.
    assert row["estimate"] == pytest.approx(peer.overall_att, abs=0.01 * peer.overall_se)
    assert row["se"] == pytest.approx(peer.overall_se, rel=0.01)


def test_the_doubly_robust_comparison_is_its_formula_and_its_error_its_derivative():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    d = rng.random(60) < 1 / (1 + np.exp(-x[:, 0]))
    change = x[:, 0] ** 2 + d + rng.normal(size=60)

    def literal(w):
        logit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, d, w)
        residual = change - LinearRegression().fit(x[~d], change[~d], w[~d]).predict(x)
        odds = np.exp(logit.decision_function(x))
        return np.average(residual, weights=w * d) - np.average(residual, weights=w * ~d * odds)

    panel = dr.Panel(np.outer(change, [0, 1]), np.outer(d, [0, 1]), covariates=dict(enumerate(x.T)))
    row = overall(panel, "callaway-santanna")
    influence = [(literal(1 + step) - literal(1 - step)) / 2e-4 for step in 1e-4 * np.eye(60)]
    assert row["estimate"] == pytest.approx(literal(np.ones(60)))
    assert row["se"] == pytest.approx(np.linalg.norm(influence), rel=1e-5)


def test_its_error_is_the_spread_of_refits_where_a_cohort_drops_out():
    """The effect grows, so it matters that the cohorts' shares follow the cells that are seen."""
    rng = np.random.default_rng(0)

    def row():
        starts = rng.choice([2, 5, 99], 90)
        panel = staggered(rng, starts, 90)
        panel.outcomes[starts == 2, 4:] = np.nan
        panel.outcomes += 5 * panel.treatments * (starts == 5)[:, None]
        return overall(panel, "callaway-santanna")[["estimate", "se"]].astype(float)

    estimates, errors = np.transpose([row() for _ in range(200)])
    assert errors.mean() / estimates.std() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("method", PUBLISHED)
@pytest.mark.parametrize("controls", [2, 3])
def test_a_few_controls_give_an_estimate_and_no_interval(method, controls):
    row = overall(staggered(starts=[6] * 12 + [99] * controls, units=12 + controls), method)
    assert row["estimate"] == pytest.approx(2.5, abs=2)
    assert np.isnan(row["se"])
    assert "too few" in row["note"]


@pytest.mark.parametrize("method", ["two-way-fixed-effects", "imputation", "callaway-santanna"])
def test_so_do_controls_in_a_few_clusters(method):
    clusters = np.r_[np.arange(12), 12 + np.arange(18) % 2]
    panel = staggered(starts=[6] * 12 + [99] * 18, units=30, clusters=clusters)
    assert np.isnan(overall(panel, method)["se"])


@pytest.mark.parametrize("method", ["two-way-fixed-effects", "imputation", "callaway-santanna"])
def test_so_does_one_control_with_most_of_the_weight(method):
    panel = staggered(starts=[6] * 20 + [99] * 10, units=30, weights=np.r_[np.ones(29), 50])
    assert np.isnan(overall(panel, method)["se"])


def test_synthetic_differences_beside_few_controls_have_few_degrees_of_freedom():
    """The weights on periods can fit most of a few controls' noise."""
    panels = (staggered(seed, [6] * 20 + [99] * 6, 26) for seed in range(200))
    rows = [overall(panel, "synthetic-did") for panel in panels]
    assert np.mean([not row["lower"] < 2.5 < row["upper"] for row in rows]) < 0.14


def test_the_paragraph_says_what_each_did():
    panel = staggered(covariates={"x": np.random.default_rng(0).normal(size=(45, 10))})
    words = dr.treatment_effects(panel, method="callaway-santanna").methods()
    assert "given x in the last period before adoption" in words
    assert "our variant" in dr.treatment_effects(panel, method="imputation").methods()
    assert "jackknife" in dr.treatment_effects(staggered(), method="synthetic-did").methods()
