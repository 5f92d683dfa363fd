"""The small regressions and the shrinkage of noise, against their formulas written out."""

import numpy as np
import pytest
from scipy import optimize, special

from datarich.panel_models.corrected import CorrectedRegression
from datarich.panel_models.lags import lagged, longest_significant
from datarich.panel_models.rank import largest_rank, noise_edge
from datarich.panel_models.regression import logistic
from datarich.panel_models.svd import leading_singular
from datarich.panel_models.unit_noise import moderated

close = np.testing.assert_allclose
N = 40


@pytest.fixture
def sample():
    """Two noisy features and an exact one, with weights and each unit's error covariance."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(N, 3)) * [2, 3, 1] + 1
    roots = rng.normal(size=(N, 2, 2)) / 2
    return x, x @ [1, -2, 3] + rng.normal(size=N), rng.uniform(1, 3, N), roots @ roots.mT


def corrected(x, y, weights, errors, **more):
    return CorrectedRegression(x.T[None], y[None], weights[None], errors.reshape(N, -1), **more)


def fullers(x, y, weights, errors, goal, extra=0.0, shared=0.0):
    w = weights / weights.sum()
    centred = x - w @ x
    noise = np.pad(np.tensordot(w, errors, 1) + extra, (0, 1))
    slopes = np.linalg.solve(centred.T * w @ centred - noise, centred.T * w @ y - shared)
    return w @ y + (goal - w @ x) @ slopes


def test_the_corrected_regression_is_fullers(sample):
    goal = np.array([3.0, -1, 2])
    extra = np.array([[0.2, 0.1], [0.1, 0.3]])
    fit = corrected(*sample, more_errors=extra, shared=np.array([[0.4, -0.2]]))
    close(fit.predict(goal[None]), fullers(*sample, goal, extra, [0.4, -0.2, 0]))


def test_a_feature_that_is_all_noise_is_corrected_only_to_the_floor():
    x = np.random.default_rng(0).normal(size=(N, 1))
    fit = corrected(x, 2 * x[:, 0], np.ones(N), np.full((N, 1, 1), 50.0))
    close(fit.slopes, 2 / np.sqrt(2 / N))


def test_held_out_residuals_and_leverage_are_those_of_least_squares(sample):
    x, y, weights, errors = sample
    fit = corrected(x, y, weights, 0 * errors)
    others = (1 - np.eye(N)) * weights
    predictions = [fullers(x, y, others[i], 0 * errors, x[i]) for i in range(N)]
    close(fit.held_out_residuals[0], y - predictions)
    design = np.column_stack([np.ones(N), x])
    hat = np.vecdot(design @ np.linalg.inv(design.T @ design), design)
    close(corrected(x, y, np.ones(N), 0 * errors).leverage(x.T[None])[0], hat)


def test_a_score_is_the_derivative_by_the_units_weight_with_its_residual_held_out(sample):
    x, y, weights, errors = sample
    goal = np.array([3.0, -1, 2])
    shared = np.array([0.4, -0.2, 0])
    fit = corrected(*sample, shared=shared[None, :2])
    fit.held_out_residuals = fit.residuals
    moved = [
        [fullers(x, y, weights * (1 + s), errors, goal, 0, shared) for s in sign * 1e-6 * np.eye(N)]
        for sign in (1, -1)
    ]
    close(fit.scores(goal[None])[0], np.subtract(*moved) / 2e-6, atol=1e-7)


def test_the_logistic_fit_is_the_posterior_mode(sample):
    x, y, weights, _ = sample
    events = 1.0 * (y > y.mean())
    standard = x - np.average(x, 0, weights)
    standard /= np.sqrt(np.average(standard**2, 0, weights))

    def loss(b):
        index = standard @ b[:3] + b[3]
        prior = b[:3] @ b[:3] / 2.5**2 + 1e-3 * b[3] ** 2
        return weights @ (np.logaddexp(0, index) - events * index) + prior / 2

    b = optimize.minimize(loss, np.zeros(4)).x
    found = logistic(x.T[None], events[None], weights[None], prior_sd=2.5)[0]
    close(found, special.expit(standard @ b[:3] + b[3]), atol=1e-3)


def test_moderated_variances_are_smyths():
    rng = np.random.default_rng(0)
    df = rng.integers(3, 12, 500)
    variances = 6 / rng.chisquare(6, 500) * rng.chisquare(df) / df
    found, total_df = moderated(variances, df)
    relative = variances / variances.mean() + 0.05
    logs = np.log(relative) - special.digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=1) - special.polygamma(1, df / 2).mean()
    d = optimize.brentq(lambda d: special.polygamma(1, d / 2) - excess, 1, 200)
    close(total_df - df, d, rtol=0.05)  # which is the spacing of its grid
    d = total_df[0] - df[0]
    prior = np.exp(logs.mean() + special.digamma(d / 2) - np.log(d / 2))
    close(found, (d * prior + df * relative) / (d + df))


@pytest.mark.parametrize(("units", "variables"), [(200, 20), (30, 50)])
def test_noise_seldom_passes_the_edge_and_comes_near_it(units, variables):
    noise = np.random.default_rng(0).normal(size=(300, units, variables))
    tops = np.linalg.norm(noise, 2, axis=(1, 2)) ** 2 / units
    a, b = np.sqrt([units, variables])
    johnstone = ((a + b) ** 2 + 2 * (a + b) * (1 / a + 1 / b) ** (1 / 3)) / units
    close(noise_edge(units, variables), johnstone)
    assert np.quantile(tops, 0.97) < johnstone < 1.1 * np.quantile(tops, 0.99)


def test_the_largest_rank():
    assert [largest_rank(side) for side in (1, 6, 9, 100, 10_000)] == [0, 2, 3, 20, 40]


@pytest.mark.parametrize("shape", [(9, 30), (400, 330)])
def test_leading_singular_vectors_are_numpys(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    values, vectors = leading_singular(matrix, 3)
    _, expected, right = np.linalg.svd(matrix)
    close(values, expected[:3])
    close(np.abs(right[:3] @ vectors), np.eye(3), atol=1e-5)


@pytest.mark.parametrize(
    ("p_values", "lags"),
    [([], 0), ([0.11], 0), ([0.09, 0.02], 1), ([0.5, 0.009, 0.02], 2), ([0.001, 0.5, 0.001], 3)],
)
def test_the_longest_significant_lag_is_kept(p_values, lags):
    assert longest_significant(p_values)[0] == lags


def test_lagged_values():
    close(lagged(np.array([[1.0, 2, 3]]), 1), [[np.nan, 1, 2]])
