"""Eqs. 3.13 and 3.14 against sums over a grid."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import datarich as dr
from datarich.counterfactual.simultaneous import gibbs
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.terms import term
from datarich.counterfactual.simultaneous.variables import Range, Variables

FLAG, ENDLESS = Range(-1, 1, (-1, 1)), Range(-np.inf, np.inf)


def chain(ranges, coupling, diagonal=-1.0, field=0.3):
    """One intervention, at 0.7, that touches the first outcome."""
    p = len(ranges)
    y = np.array([[where.lower, where.upper] for where in ranges]).T.clip(-3, 3)
    variables = Variables.natural(np.column_stack([y, [0.7, 0.7]]), ranges, 1)
    links = coupling * (np.eye(p, k=1) + np.eye(p, k=-1)) + diagonal * np.eye(p)
    theta = np.column_stack([links, 0.5 * np.eye(p)[0]])
    return Model.from_matrix(variables, theta, field * np.cos(np.arange(p)), np.ones((p, 1)))


def on_grid(model, coefficient):
    """Every point of a fine grid, and its probability."""
    axes = []
    for where in model.variables.ranges:
        edges = np.linspace(max(where.lower, -7), min(where.upper, 7), 301)
        axes.append(where.levels or (edges[1:] + edges[:-1]) / 2)
    y = np.array(list(itertools.product(*axes)))
    x = np.column_stack([y, np.full(len(y), 0.7), np.ones(len(y))])
    log_density = x[:, model.terms].prod(axis=2) @ model.theta + coefficient * y.sum(axis=1)
    weights = np.exp(log_density - log_density.max())
    return y, weights / weights.sum()


def cubic():
    model = chain([Range(-1, 1), Range(0, 2), FLAG], 0.3, diagonal=0.2)
    higher = [term(0, 0, 0), term(0, 1, 2), term(1, 1, 3), term(2, 3, 3), term(0, 1, 1)]
    return replace(
        model, terms=model.terms + higher, theta=np.r_[model.theta, 0.8, -0.5, -0.7, 0.4, 0.3]
    )


MODELS = {
    "strongly coupled flags": lambda: chain([FLAG] * 8, 0.45),
    "levels and an interval": lambda: chain([Range(0, 3, (0, 1, 3)), Range(-1, 1), FLAG], 0.4),
    "narrow in wide bounds": lambda: chain([Range(-7, 7), Range(0, 7)], 2.0, -4.0),
    "half bounded": lambda: chain([Range(0, np.inf), ENDLESS, FLAG], 0.4),
    "third order": cubic,
}


@pytest.mark.parametrize("name", MODELS)
def test_means_and_draws(name):
    model, rng = MODELS[name](), np.random.default_rng(0)
    y, chances = on_grid(model, 0.2)
    mean, values = chances @ y, np.repeat(model.variables.values[:, :1], 3000, axis=1)
    spread = model.variables.values[: len(mean)].std(axis=1)
    found = gibbs.moments(model, values[:, :100], np.full((1, 100, 1), 0.2), 0.02, rng).mean[:, 0]
    errors = (found.T - mean) / spread
    assert np.sqrt(np.mean(errors**2)) < 0.022
    assert np.abs(errors.mean(axis=0)).max() < 0.007

    draws = gibbs.draws(model, values, np.full((3000, 1), 0.2), rng).T
    for first, second in itertools.combinations_with_replacement(range(len(mean)), 2):
        products = draws[:, first] * draws[:, second]
        expected = chances @ (y[:, first] * y[:, second])
        assert abs(products.mean() - expected) <= 4 * products.std() / np.sqrt(3000) + 1e-9


def test_gaussian_means_are_exact_however_slowly_the_chain_mixes():
    model = chain([ENDLESS] * 30, 0.495)
    values, points = model.variables.values, np.full((1, 2, 1), 0.2)
    found = gibbs.moments(model, values, points, 0.01, np.random.default_rng(0)).mean[:, 0]
    exact = np.linalg.solve(-2 * model.quadratic, model.fields(values, points[0]))
    np.testing.assert_allclose(found, exact, atol=0.01)


def test_chains_stuck_in_separate_modes_are_refused(monkeypatch):
    monkeypatch.setattr(gibbs, "MAX_SWEEPS", 64)
    model, rng = chain([FLAG] * 4, 3.0), np.random.default_rng(0)
    with pytest.raises(dr.EstimationError, match="have not mixed"):
        gibbs.moments(model, model.variables.values, np.zeros((1, 2, 1)), 0.01, rng)
    with pytest.raises(dr.EstimationError, match="have not mixed"):
        gibbs.draws(model, model.variables.values, np.zeros((2, 1)), rng)
