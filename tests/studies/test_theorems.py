"""The thesis's numbered results, and the studies that put them on trial."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special

from datarich.counterfactual.loss import exponents
from datarich.family.losses.screening import Screening
from datarich.studies.simulations.theorems import (
    adoption,
    joint,
    node_screening,
    normality,
    repair,
    robustness,
)
from datarich.studies.summaries import theorems


def repeat(study, trials, data, **method):
    rng = np.random.default_rng(0)
    settings = {name: getattr(data, name) for name in getattr(study, "TRUTH", ())}
    truth = study.draw_truth(rng, **settings) if hasattr(study, "draw_truth") else {}
    samples = (study.generate(data, truth, rng) for _ in range(trials))
    results = [study.estimate(s, data, study.Method(**method), truth, rng) for s in samples]
    return pd.DataFrame(results).astype(float).mean()


def test_the_population_loss_is_a_divergence_from_the_uniform():
    """Theorem 2.1: KL(uniform, f(truth - theta)) is log L(theta) and a constant."""
    rng = np.random.default_rng(0)
    statistics = rng.normal(size=(3, 20))
    statistics -= statistics.mean(axis=1, keepdims=True)
    truth = rng.normal(size=3)
    loss = Screening(statistics, special.log_softmax(truth @ statistics))
    for theta in rng.normal(size=(5, 3)):
        divergence = -np.log(20) - special.log_softmax((truth - theta) @ statistics).mean()
        assert loss.evaluate(theta)[0] - loss.evaluate(truth)[0] == pytest.approx(divergence)


def test_the_expected_loss_of_eq_3_11_is_least_at_the_truth():
    """Proposition 3.1, by quadrature over two outcomes."""
    nodes, weights = np.polynomial.legendre.leggauss(20)
    y = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    truth = np.array([0.7, -0.4, -1.0, 0.3, 0.5])

    def parts(point):
        return point[:2], point[[2, 3, 3, 4]].reshape(2, 2)

    field, matrix = parts(truth)
    density = np.outer(weights, weights).ravel() * np.exp(y @ field + np.vecdot(y @ matrix, y))
    least = optimize.minimize(
        lambda point: density @ np.exp(exponents(y, *parts(point), 0, 1 / 3)).sum(axis=1),
        np.zeros(5),
    )
    np.testing.assert_allclose(least.x, truth, atol=1e-4)


def test_screening_has_the_theorems_variance_and_is_not_efficient():
    found = repeat(normality, 150, normality.Data(1000))
    assert found["variance_over_theorem"] == pytest.approx(1, abs=0.2)
    assert found["error_beyond_mle"] > 0.1


def test_screening_a_node_needs_samples_in_proportion_to_log_p():
    errors = [
        repeat(node_screening, 5, node_screening.Data(nodes, samples))["worst_node_error"]
        for nodes, samples in ((16, 100), (64, 100), (16, 1600))
    ]
    assert errors[1] / errors[0] == pytest.approx(1, abs=0.25)
    assert errors[2] / errors[0] == pytest.approx(1 / 4, abs=0.08)


def test_eq_3_12_stalls_only_if_the_units_parameters_are_estimated():
    few, many = (repeat(joint, 1, joint.Data(n, 8)) for n in (1000, 16_000))
    assert many["known_error"] < few["known_error"] / 2
    assert many["interaction_error"] > 0.8 * few["interaction_error"] > 5 * many["known_error"]


@pytest.mark.parametrize(("alpha", "limit"), [(1, -0.940), (0.1, -0.094)])
def test_one_uniform_outcome_is_a_counterexample_to_theorem_3_1(monkeypatch, alpha, limit):
    """The truth is 0. Each unit's estimate is alpha sign(y), and Theta minimises what is left."""

    def loss(b):
        return integrate.quad(lambda y: np.exp(-alpha * y - b * (y**2 - 1 / 3)), 0, 1)[0]

    assert optimize.minimize_scalar(loss).x == pytest.approx(limit, abs=5e-4)
    y = (np.arange(-999.5, 1000) / 1000)[:, None]
    monkeypatch.setattr(joint, "ALPHA", alpha)
    fit = joint.fit({"y": y}, np.ones((1, 1), bool), known=False)
    np.testing.assert_allclose(fit.posterior.mean, alpha * np.sign(y), rtol=1e-3)
    # The solver stops at a slope of 3e-4, where the loss's curvature is about 0.055.
    assert fit.model.quadratic.item() == pytest.approx(limit, abs=6e-3)


def test_eq_3_12_settles_where_quadrature_says_and_our_estimator_at_the_truth():
    thesis, ours = (
        repeat(repair, 1, repair.Data(50_000), estimator=name) for name in ("thesis", "conditional")
    )
    assert thesis["interaction_error"] > 2
    assert thesis["distance_from_limit"] < 0.06
    assert ours["interaction_error"] < 0.08


def test_dr_survives_either_wrong_nuisance_but_not_both():
    errors = {
        spoiled: repeat(robustness, 1, robustness.Data(600), spoiled=spoiled)["error"]
        for spoiled in ("neither", "propensity", "outcomes", "both")
    }
    assert errors["both"] > 2 * max(errors["propensity"], errors["outcomes"])
    assert max(errors["propensity"], errors["outcomes"]) < 1.5 * errors["neither"]


@pytest.mark.parametrize("example", ["single-time", "different-times"])
def test_cross_fitted_regression_covers_after_a_long_pre_period(example):
    found = repeat(adoption, 300, adoption.Data(example, before=200))
    assert 0.9 < found["coverage"] < 0.99
    assert abs(found["propensity_noise_correlation"]) < 0.02


def test_a_stated_claim_is_judged_on_the_cells_that_it_names():
    rng = np.random.default_rng(0)
    cells = [(n, p) for n in (1000, 4000, 16_000) for p in (8, 16)]
    trials = pd.DataFrame(
        {"experiment": "e", "study": joint.__name__, "cell": cell, "n": n, "outcomes": p}
        | {"error": n ** (-0.5 if p == 8 else 0) * rng.normal(1, 0.01), "converged": True}
        for cell, (n, p) in enumerate(cells)
        for _ in range(10)
    )
    rate = {"statement": "", "thesis": "", "result": "error", "exponent_of": "n", "high": -0.45}
    statements = {"falls": rate | {"where": {"outcomes": 8}}, "all": rate}
    found = theorems.claims(trials, {"error": {"title": "", "against": "n"}}, statements)
    assert [claim.verdict() for claim in found] == ["reproduced", "differs"]
    assert found[0].measures[0].value == pytest.approx(-0.5, abs=0.01)
