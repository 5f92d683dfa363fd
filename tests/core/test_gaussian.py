import numpy as np
import pytest
from scipy import stats

import datarich as dr
from datarich.distributions.gaussian import truncated_normal
from datarich.studies.simulations import imputation

BOX = dr.Box([-1, -0.5], [1, 2])


@pytest.mark.parametrize("mean", [0.3, -4, 9, 60, -500])
def test_univariate_draws_follow_scipy_far_into_the_tails(mean):
    draws = truncated_normal(np.full(20_000, float(mean)), 0.7, -1, 2, np.random.default_rng(0))
    law = stats.truncnorm((-1 - mean) / 0.7, (2 - mean) / 0.7, mean, 0.7)
    assert stats.kstest(draws, law.cdf).pvalue > 1e-3


def products(x):
    return np.column_stack([x, x**2, x[:, 0] * x[:, 1]])


# A wide Gaussian is proposed from the uniform, and a narrow one from itself.
@pytest.mark.parametrize("concentration", [1, 30])
@pytest.mark.parametrize("sampler", ["rejection", "gibbs"])
def test_moments_match_quadrature(sampler, concentration):
    mean, precision = np.array([1.2, 0.1]), concentration * np.array([[2, -0.9], [-0.9, 1]])
    nodes, weights = np.polynomial.legendre.leggauss(80)
    grid = np.stack(np.meshgrid(nodes, 0.75 + 1.25 * nodes), axis=-1).reshape(-1, 2)
    density = stats.multivariate_normal(mean, np.linalg.inv(precision)).pdf(grid)
    expected = np.average(
        products(grid), axis=0, weights=np.outer(weights, weights).ravel() * density
    )

    law = dr.TruncatedGaussian(mean, precision, BOX)
    x = law.rejection(60_000, 0) if sampler == "rejection" else law.gibbs(60_000, 0, sweeps=15)
    assert BOX.contains(x).all()
    assert stats.ttest_1samp(products(x), expected).pvalue.min() > 1e-3


def thesis_law(dim, covariates):
    truth = imputation.draw_truth(np.random.default_rng(0), dim, covariates, 0.15, 4.0)
    precision = 2 * truth["quadratic"]
    mean = np.linalg.solve(precision, np.ones(dim))
    return dr.TruncatedGaussian(mean, precision, dr.Box(-1, 1, dim))


def test_ten_sweeps_match_exact_rejection_on_the_matrices_of_chapter_3():
    law = thesis_law(8, 2)
    samples = law.gibbs(20_000, 0, sweeps=10), law.rejection(20_000, 1)
    moments = [np.hstack([x, (x[:, :, None] * x[:, None]).reshape(len(x), -1)]) for x in samples]
    assert stats.ttest_ind(*moments).pvalue.min() > 1e-4


def test_gibbs_satisfies_steins_identity_at_dimension_128():
    law = thesis_law(128, 4)
    x = law.gibbs(8000, 0, sweeps=10)
    # 1 - x^2 vanishes on the boundary, so the mean of (its product with the density)' is zero.
    identity = -2 * x - (1 - x**2) * ((x - law.mean) @ law.precision)
    assert stats.ttest_1samp(identity, 0).pvalue.min() > 1e-2 / 128


def test_hopeless_rejection_is_refused():
    with pytest.raises(dr.InputError, match="too concentrated"):
        dr.TruncatedGaussian([5] * 8, 9 * np.eye(8), dr.Box(-1, 1, 8)).rejection(10, 0)
