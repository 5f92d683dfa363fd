"""The default estimators' formulas, against closed forms and dense algebra."""

import numpy as np
import pytest

import datarich as dr
from datarich.effects.staggered.history import generalised_least_squares
from datarich.panel_models.autoregression import OUTCOME, TREATMENT, Terms
from datarich.panel_models.distributed_lag import DistributedLag


@pytest.mark.parametrize("serial", [0, 0.6])
def test_a_history_gives_generalised_least_squares_and_the_best_forecast(serial):
    """The unknowns are a unit effect and a factor. The changes of the noise have variance 2."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=(5, 7))
    loadings = rng.normal(size=(7, 1))
    history = generalised_least_squares(y, y, loadings, serial, np.arange(7), np.array([7, 8]))

    covariance = serial ** np.abs(np.subtract.outer(range(9), range(9))) / (1 - serial)
    precision = np.linalg.inv(covariance[:7, :7])
    design = np.column_stack([np.ones(7), loadings])
    bread = np.linalg.inv(design.T @ precision @ design)
    coefficients = bread @ design.T @ precision @ y.T
    residuals = y.T - design @ coefficients
    noise = np.vecdot(residuals.T, residuals.T @ precision) / (7 - 2)
    np.testing.assert_allclose(history.proxies[0], coefficients[1])
    np.testing.assert_allclose(history.noise, noise)
    np.testing.assert_allclose(history.errors[:, 0], noise * bread[1, 1])

    level = precision.sum(axis=0) @ y.T / precision.sum()
    np.testing.assert_allclose(
        history.baseline, level + covariance[7:, :7] @ precision @ (y.T - level)
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_two_periods_give_the_textbook_difference_and_its_error(weighted):
    """Each unit is deleted in turn. The adopters' sum has the jackknife's (n - 1) / n."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=(100, 2))
    adopts = np.arange(100) < 40
    weights = rng.uniform(1, 3, 100) if weighted else np.ones(100)
    panel = dr.Panel(y, np.outer(adopts, [0, 1]), weights=weights if weighted else None)
    row = dr.treatment_effects(panel).table("overall").iloc[0]

    means = []
    variance = 0
    for group, factor in ((adopts, 39 / 40), (~adopts, 1)):
        change = y[group, 1] - y[group, 0]
        means.append(np.average(change, weights=weights[group]))
        for others in 1 - np.eye(group.sum()):
            without = np.average(change, weights=others * weights[group])
            variance += factor * (without - means[-1]) ** 2
    assert row["estimate"] == pytest.approx(means[0] - means[1])
    assert row["se"] == pytest.approx(np.sqrt(variance))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_pooled_effect_is_least_squares_with_centred_modifiers(weighted):
    rng = np.random.default_rng(0)
    a = 1.0 * (rng.random((30, 8)) < 0.4)
    y = a + rng.normal(size=a.shape)
    weights = rng.uniform(1, 3, 30) if weighted else np.ones(30)
    panel = dr.Panel(y, a, weights=weights if weighted else None)
    fit = dr.treatment_effects(panel, method=dr.FactorAdjustment(0, 0, varying_effect=False))

    unit, period = np.indices(a.shape).reshape(2, -1)
    w = weights[unit]
    treated = a.ravel()
    for estimand, target in (("ate", w), ("att", w * treated)):
        shares = a.mean(axis=1)[unit], np.average(a, axis=0, weights=weights)[period]
        modified = [treated * (share - np.average(share, weights=target)) for share in shares]
        design = np.column_stack([treated, *modified, np.eye(30)[unit], np.eye(8)[period, 1:]])
        slopes = np.linalg.solve(design.T * w @ design, design.T * w @ y.ravel())
        assert fit.table("overall", estimand)["estimate"].item() == pytest.approx(slopes[0])


def test_effects_by_lag_are_the_models_response_and_their_gradients_its_derivatives():
    terms = Terms(
        np.array([TREATMENT, TREATMENT, OUTCOME, OUTCOME]), np.array([0, 1, 1, 2]), np.zeros(4, int)
    )
    slopes = np.array([1, 0.5, 0.4, 0.2])

    def response(b, treatments):
        y = [0, 0]
        for now, before in zip(treatments, [0, *treatments], strict=False):
            y.append(b[0] * now + b[1] * before + b[2] * y[-1] + b[3] * y[-2])
        return np.array(y[2:])

    def derivatives(treatments):
        steps = 1e-6 * np.eye(4)
        changes = [
            response(slopes + s, treatments) - response(slopes - s, treatments) for s in steps
        ]
        return np.transpose(changes) / 2e-6

    model = DistributedLag(terms, slopes, np.zeros((1, 4)), 100)
    pulse = [1, 0, 0, 0, 0, 0]
    effects, gradients = model.by_lag(5)
    np.testing.assert_allclose(effects, response(slopes, pulse))
    np.testing.assert_allclose(gradients, derivatives(pulse), atol=1e-7)
    effect, gradient, _ = model.sustained()
    assert effect == pytest.approx(response(slopes, [1] * 200)[-1])
    np.testing.assert_allclose(gradient, derivatives([1] * 200)[-1], rtol=1e-6)
