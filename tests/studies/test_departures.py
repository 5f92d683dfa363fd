"""Each reason that docs/departures.md gives for leaving the text."""

import numpy as np
import pytest
from sklearn.datasets import make_sparse_spd_matrix

import datarich as dr
from datarich.studies.simulations import effects, family, imputation


def test_radius_one_excludes_the_truth():
    for p in range(2, 8):
        norm = np.linalg.norm(family.true_theta(family.Data("star", p)))
        assert norm == pytest.approx(np.sqrt((3 * p - 2) / p))
    norms = [
        dr.NuclearNormBall.norm(family.true_theta(family.Data("polynomial", k))) for k in (1, 5)
    ]
    np.testing.assert_allclose(norms, [1.28, 1.48], atol=0.005)
    data = family.Data("star", 3, 200_000)
    sample = family.generate(data, {}, np.random.default_rng(0))
    stalled, free = (
        family.estimate(sample, data, family.Method(radius=radius), {}, None)["error"]
        for radius in (1, None)
    )
    assert stalled > 0.5 > 5 * free


def test_a_grid_biases_the_fit_unless_it_is_the_support():
    smooth = dr.Family(dr.L1Ball(dim=2), dr.Quadratic())
    grid = dr.Family(dr.discretize(smooth.support, 20), dr.Quadratic())
    theta = family.true_theta(family.Data("star", 2))
    x = grid.sample(theta, 400_000, 0)
    wrong, right = (dr.fit_family(x, model, method="screening") for model in (smooth, grid))
    assert np.abs((wrong.theta - theta) / wrong.se).max() > 20
    assert np.abs((right.theta - theta) / right.se).max() < 3.5


def test_the_banded_parameter_is_negative_definite():
    assert np.linalg.eigvalsh(family.true_theta(family.Data("banded", 7))).max() < 0


def kappa(quadratic, p_y, p_v):
    d = np.column_stack([np.ones(p_y), -2 * quadratic[:p_y, -p_v:]])
    return np.linalg.eigvalsh(d.T @ d)[0] / p_y


@pytest.mark.parametrize(("dim", "p_v"), [(16, 4), (32, 8), (64, 12), (128, 4), (128, 12)])
def test_the_recipe_has_the_thesis_constants(dim, p_v):
    p_y = (dim - p_v) // 2
    quadratic = imputation.draw_truth(np.random.default_rng(0), dim, p_v, 0.15, 4)["quadratic"]
    assert np.linalg.eigvalsh(quadratic)[0] > 0
    assert kappa(quadratic, p_y, p_v) == pytest.approx(0.15)
    assert np.abs(quadratic[:p_y]).sum(axis=1).max() == pytest.approx(4)


def test_plain_draws_from_scikit_learn_fall_short_of_kappa():
    for seed in range(20):
        plain = make_sparse_spd_matrix(
            64, alpha=0.8 + seed / 120, norm_diag=True, random_state=seed
        )
        assert kappa(4 * plain / np.abs(plain[:30]).sum(axis=1).max(), 30, 4) < 0.05


def test_the_panel_truth_is_appendix_4_h_with_r_theta_in_step_4():
    truth = effects.draw_truth(np.random.default_rng(0), 30, 20, 5, 3, 0.05, 1, 2)
    rng, limits = np.random.default_rng(0), np.sqrt([0.05, 0.95])
    u, (v, *loadings) = rng.uniform(*limits, (30, 5)), rng.uniform(*limits, (3, 20, 5))
    np.testing.assert_allclose(truth["propensity"], u @ v.T / 5)
    for c, arm, loading in zip((1, 2), ("control", "treated"), loadings, strict=True):
        left, sigma, right = np.linalg.svd(u @ loading.T)
        np.testing.assert_allclose(truth[arm], c * sigma.sum() / 3 * left[:, :3] @ right[:3])
