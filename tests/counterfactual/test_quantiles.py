"""The population's quantiles, and the thesis's estimators beyond its simulations."""

import numpy as np
import pytest
from scipy import optimize, stats

import datarich as dr
from datarich.studies.simulations import imputation

CHANCES = np.array([0.1, 0.5, 0.9])


@pytest.fixture(scope="module")
def gaussian():
    """Under a dose of 1, each outcome is normal with mean 0.5 and variance 2."""
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(1500, 1))
    a = levels + rng.normal(size=(1500, 8))
    return levels + a / 2 + rng.normal(size=a.shape), a


@pytest.mark.parametrize("dynamic", [False, True])
def test_quantiles_are_those_of_the_population(gaussian, dynamic):
    patterns = {"intervention_pattern": 0, "outcome_pattern": 0, "ordered": False}
    if dynamic:
        fit = dr.fit_dynamic_panel(dr.Panel(*gaussian))
    else:
        fit = dr.fit_counterfactuals(*gaussian, **patterns)
    table = fit.quantiles(1, CHANCES, measurements=[7])
    truth = stats.norm(0.5, np.sqrt(2))
    assert (np.abs(table["estimate"] - truth.ppf(CHANCES)) < 3 * table["se"]).all()
    of_sample = np.sqrt(CHANCES * (1 - CHANCES) / 1500) / truth.pdf(truth.ppf(CHANCES))
    np.testing.assert_allclose(table["se"], of_sample, rtol=0.35)
    assert "too few units" in fit.quantiles(1, 0.999, measurements=[7])["note"].item()


def test_a_model_of_means_alone_has_no_quantiles():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 6))
    fit = dr.fit_dynamic_panel(dr.Panel(rng.poisson(np.exp(a / 3)), a), link="poisson")
    with pytest.raises(dr.EstimationError, match="linear model"):
        fit.quantiles(1)


def test_the_joint_loss_with_third_order_terms_is_section_3_5_1s():
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, (300, 2))
    y = np.tanh(0.4 * a + 0.3 * a**2 + 0.5 * rng.normal(size=a.shape))
    patterns = {"intervention_pattern": 0, "outcome_pattern": 0}
    fit = dr.fit_counterfactuals(
        y, a, bounds=(-1, 1), order=3, method="pooled", beta=50, **patterns
    )
    for t, (own, dose) in enumerate(zip(y.T, a.T, strict=True)):
        square = own**2 - 1 / 3
        terms = np.array(
            [own, square, 2 * own * dose, own**3, 3 * square * dose, 3 * own * dose**2]
        )
        best = optimize.minimize(
            lambda phi, f=terms: np.exp(-phi @ f).mean(), np.zeros(6), tol=1e-9
        )
        y_t, a_t = f"y[{t}]", f"a[{t}]"
        names = [(y_t, y_t), (y_t, a_t), (y_t, y_t, y_t), (y_t, y_t, a_t), (y_t, a_t, a_t)]
        found = np.r_[fit.fields[0, t], fit.table().loc[list(map(" ".join, names)), "estimate"]]
        assert np.exp(-found @ terms).mean() == pytest.approx(best.fun, rel=1e-5)


def test_the_two_stage_method_fills_in_covariates():
    data = imputation.Data(dim=65, covariates=1, n=1500, kappa=0.6, error_low=0, error_high=0)
    rng = np.random.default_rng(0)
    truth = imputation.draw_truth(rng, 65, 1, 0.6, 4)
    y, a, v = np.split(imputation.generate(data, truth, rng)["x"], [32, 64], axis=1)
    clean = np.arange(1500) >= 200
    options = {"clean": clean, "bounds": (-1, 1), "method": "two-stage", "error_bound": 1}
    fit = dr.impute_covariates(y, a, np.where(clean[:, None], v, np.nan), **options)
    assert np.corrcoef(fit.covariates[:200, 0], v[:200, 0])[0, 1] > 3 / np.sqrt(200)
    assert np.isnan(fit.errors[:200]).all()


def test_the_two_stage_methods_expected_outcomes_match_quadrature():
    rng = np.random.default_rng(0)
    a, v = rng.uniform(-1, 1, (2, 400, 1))
    y = np.tanh((a + v * [1, -1]) / 2 + rng.normal(0, 0.6, (400, 2)))
    options = {"clean": np.arange(400) >= 50, "method": "two-stage", "error_bound": 1}
    fit = dr.impute_covariates(y + 5, a, v, bounds=(4, 6), **options)
    grid = np.reshape(np.meshgrid(*[np.linspace(-0.995, 0.995, 200)] * 2), (2, -1)).T
    among, others = np.split(fit.interactions, [2], axis=1)
    fields = fit.fields + 2 * np.column_stack([np.full(400, 0.7), v]) @ others.T
    densities = np.exp(fields @ grid.T + np.vecdot(grid @ among, grid))
    means = 5 + densities @ grid / densities.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fit.expected_outcomes(0.7), means, atol=0.02)


def test_unbounded_outcomes_keep_the_shape_of_their_noise():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(1000, 6))
    chances = np.array([0.02, 0.5, 0.98])
    table = dr.fit_counterfactuals(a + rng.exponential(size=a.shape), a).quantiles(0, chances)
    assert (abs(table["estimate"] + np.tile(np.log(1 - chances), 6)) < 3 * table["se"]).all()


def test_two_stage_predicts_nothing_if_its_bound_binds():
    rng = np.random.default_rng(0)
    a, v = rng.uniform(-1, 1, (300, 4)), rng.uniform(-1, 1, (300, 1))
    y = np.tanh(a + v + 0.5 * rng.normal(size=a.shape))
    options = {"clean": np.arange(300) < 150, "bounds": (-1, 1), "method": "two-stage"}
    assert dr.impute_covariates(y, a, v, **options).checks()["passed"].all()
    with pytest.raises(dr.EstimationError, match="held at its bound"):
        dr.impute_covariates(y, a + 30, v, **options).expected_outcomes(30)
