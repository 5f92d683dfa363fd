"""The losses against literal transcriptions, and eq. 3.12 against cvxpy."""

import itertools

import cvxpy as cp
import numpy as np
import pytest

import datarich as dr
from datarich.counterfactual.simultaneous.exchange import Drift, Exchange
from datarich.counterfactual.simultaneous.score_matching import Matching
from datarich.counterfactual.simultaneous.terms import term
from datarich.counterfactual.simultaneous.variables import Range, Variables

TERMS = [*map(term, range(4)), term(0, 0), term(0, 1), term(2, 3), term(1, 4), term(0, 1, 4)]
TERMS += [term(2, 2, 2), term(1, 1, 3), term(3, 4, 4)]


def energy(x, theta):
    return np.r_[x, 1][np.array(TERMS)].prod(axis=1) @ theta


def derivatives(function, point, step):
    moves = step * np.eye(len(point))
    return np.array([(function(point + m) - function(point - m)) / (2 * step) for m in moves])


def test_conditional_score_matching():
    rng, basis = np.random.default_rng(0), dr.cosines(4, 2)
    x, theta = rng.uniform(-0.9, 0.9, 5), rng.standard_normal(len(TERMS))

    def loss(theta):
        def parts(y):
            weight = np.diag(1 - y**2)
            g = weight - weight @ basis @ np.linalg.solve(
                basis.T @ weight @ basis, basis.T @ weight
            )
            s = derivatives(lambda y: energy(np.r_[y, x[4]], theta), y, 1e-4)
            return s, g @ s

        s, flow = parts(x[:4])
        return s @ flow / 2 + np.trace(derivatives(lambda y: parts(y)[1], x[:4], 1e-4))

    y = x[:4, None]
    matching = Matching(np.r_[x, 1][:, None], 1 - y**2, -2 * y, basis, TERMS)
    hessian, linear = matching.equations()
    expected = derivatives(loss, theta, 0.1)
    np.testing.assert_allclose(hessian @ theta + linear, expected, atol=1e-5)
    np.testing.assert_allclose(matching.scores(theta)[0][:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("coefficient", [-2.0, 0.5])
def test_exchanges_are_unbiased_whatever_the_units_own_parameter(coefficient):
    levels, theta = (0, 1, 2, 4), 0.1 * np.random.default_rng(0).standard_normal(len(TERMS))
    x = np.array([[*y, 0.6] for y in itertools.product(levels, repeat=4)])
    chances = np.exp([energy(row, theta) + coefficient * row[:4].sum() for row in x])
    variables = Variables.natural(x, [Range(0, 4, levels)] * 4, 1)
    drift = Drift(np.zeros((len(x), 1)), np.zeros((1, 1)))
    exchange = Exchange(variables, slice(None), np.ones((4, 1)), TERMS, drift)
    np.testing.assert_allclose(exchange.scores(theta)[0] @ chances / chances.sum(), 0, atol=1e-10)
    assert np.abs(exchange.scores(theta + 0.1)[0] @ chances / chances.sum()).max() > 1e-3


@pytest.mark.parametrize(("sparsity", "alpha", "beta"), [(None, 0.8, 1.0), (1, 2.0, 0.7)])
def test_the_joint_estimator_is_eq_3_12(sparsity, alpha, beta):
    rng, (n, p) = np.random.default_rng(1), (50, 4)
    a, basis = rng.uniform(-1, 1, (n, p)), dr.cosines(p, 2)
    basis /= np.abs(basis).max(axis=0)
    y = np.tanh(0.5 * a + 0.5 * rng.standard_normal((n, 1)) + 0.4 * rng.standard_normal((n, p)))
    x = np.hstack([y, a])

    def loss(fields, theta, exp, times):
        total = 0
        for t in range(p):
            others = x @ theta[t] - theta[t, t] * y[:, t]
            linear = times(fields[:, t] + 2 * others, y[:, t])
            total += exp(-linear - theta[t, t] * (y[:, t] ** 2 - 1 / 3)).sum() / n
        return total

    c, theta = cp.Variable((n, 2)), cp.Variable((p, 2 * p))
    limits = [cp.abs(theta) <= alpha, cp.norm1(theta, 1) <= beta, theta[:, :p] == theta[:, :p].T]
    limits += [cp.norm1(c, 1) <= alpha if sparsity else cp.abs(c @ basis.T) <= alpha]
    problem = cp.Problem(cp.Minimize(loss(c @ basis.T, theta, cp.exp, cp.multiply)), limits)
    problem.solve(canon_backend="SCIPY")

    fit = dr.fit_counterfactuals(
        y, a, basis=basis, sparsity=sparsity, bounds=(-1, 1), method="joint", alpha=alpha, beta=beta
    )
    found = loss(fit.fields, fit.interactions, np.exp, np.multiply)
    assert found == pytest.approx(problem.value, rel=1e-5)
    assert np.abs(fit.interactions).sum(axis=1).max() <= beta + 1e-6
    assert np.abs(fit.fields).max() <= alpha + 1e-6
    assert fit.what_if(0.5, "overall")["note"].item() == "the joint method has no intervals"
