"""Data that the family does not describe: skewed, rounded, or short of their bounds."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datarich as dr
from datarich.cli import main


def quadratic(lower, upper, dim=1):
    return dr.Family(dr.Box(lower, upper, dim), dr.Polynomial(2))


@pytest.mark.parametrize("upper", [15, 200])
@pytest.mark.parametrize("method", [None, "stein"])
def test_draws_follow_the_fitted_density_and_the_default_has_the_datas_moments(method, upper):
    x = np.random.default_rng(0).gamma(0.7, size=2000)
    fit = dr.fit_family(x, quadratic(0, upper), method=method)
    grid = np.linspace(0, upper, 400_001)
    logs = fit.theta @ [grid, grid**2]
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    draws = fit.sample(3000, 0)[:, 0]
    assert stats.kstest(draws, lambda t: np.interp(t, grid, weights.cumsum())).pvalue > 0.001
    assert not fit.checks().loc["fit", "passed"]
    if method is None:
        np.testing.assert_allclose([grid, grid**2] @ weights, [x.mean(), np.mean(x**2)], rtol=0.03)


def test_many_skewed_columns_keep_their_means():
    x = np.random.default_rng(0).gamma(0.7, size=(2000, 5))
    draws = dr.fit_family(x, quadratic(0, 20, 5)).sample(3000, 0, sweeps=8)
    assert draws.mean() == pytest.approx(x.mean(), rel=0.05)


def test_rounding_is_undone():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 5000)
    fit = dr.fit_family((2 * x).round() / 2, quadratic(-6, 6, 2))
    assert abs(fit.theta[3] - 0.95 / (1 - 0.95**2)) < 3 * fit.se[3] < 1.5
    assert "rounding" in fit.notes[0]
    coarser = dr.fit_family(x.round(), quadratic(-6, 6, 2)).table()
    assert coarser["se"].isna().all()
    assert coarser["note"].str.contains("rounding").all()


@pytest.mark.parametrize(("edge", "narrowed"), [(1, True), (8, False)])
def test_bounds_are_drawn_in_only_where_the_data_stop_dead(edge, narrowed):
    x = stats.truncnorm(-edge, edge).rvs((2000, 2), random_state=0)
    fit = dr.fit_family(x, quadratic(-2 * edge, 2 * edge, 2))
    assert abs(fit.theta[2] + 0.5) < 3 * fit.se[2]
    assert ("stops abruptly" in repr(fit)) == narrowed
    assert fit.checks()["passed"].all()
    np.testing.assert_allclose(np.diag(fit.covariance()), fit.table()["se"] ** 2)


def test_the_check_of_fit_rarely_fails_a_right_model():
    family = dr.Family(dr.Product(dr.L2Ball(2, dim=2), dr.FiniteSet([0, 1, 3])), dr.Polynomial(2))
    theta = 0.2 * np.cos(np.arange(9))
    fits = [dr.fit_family(family.sample(theta, 500, seed), family) for seed in range(20)]
    assert sum(not fit.checks().loc["fit", "passed"] for fit in fits) <= 1


def test_log_scores_are_log_densities():
    x = np.random.default_rng(0).normal(size=2500)
    fit = dr.fit_family(x[:2000], quadratic(-9, 9))
    sd = (-2 * fit.theta[1]) ** -0.5
    literal = stats.norm(fit.theta[0] * sd**2, sd).logpdf(x[2000:])
    np.testing.assert_allclose(fit.log_scores(x[2000:]), literal, atol=0.005)


def test_two_modes_get_a_quartic(tmp_path, capsys):
    x = np.random.default_rng(0).normal(np.repeat([-1.5, 1.5], 400), 0.8)
    assert dr.compare_degrees(x, dr.Box(-6, 6), 5)["chosen"].idxmax() == 4
    pd.DataFrame({"x": x}).to_csv(tmp_path / "x.csv", index=False)
    options = ["--bounds", "x=-6:6", "--degree", "auto", "--out", str(tmp_path / "out")]
    assert main(["family", str(tmp_path / "x.csv"), *options]) == 0
    assert "Degree 4 is chosen" in capsys.readouterr().out
