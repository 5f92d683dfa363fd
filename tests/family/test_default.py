import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

import datarich as dr
from datarich.distributions.basis import Basis
from tests.effects.panels import repeat

MIXED = dr.Product(dr.Box(-1, 2), dr.FiniteSet([0, 1]), dr.FiniteSet([0, 1, 3]))
STEP = dr.Function(lambda x: np.column_stack([x[:, 0] > 0.3, np.abs(x[:, 1])]), ["step", "size"])
SMOOTH = dr.Function(lambda x: np.exp(x[:, 0] + x[:, 1] ** 2), "growth")


def draw(family, theta, n, seed):
    """Exact draws by resampling many uniform points, independently of the family's own samplers."""
    rng = np.random.default_rng(seed)
    points = family.support.uniform(40 * n, rng)
    logs = family.basis.from_theta(np.asarray(theta)) @ family.basis.values(points)
    return points[rng.random(len(points)) < np.exp(logs - logs.max())][:n]


FAMILIES = {
    "likelihood": (
        dr.Family(dr.Product(*[dr.FiniteSet([-1, 1])] * 3), dr.Quadratic(linear=True)),
        6,
    ),
    "stein": (dr.Family(dr.Product(dr.L2Ball(1.5, dim=2), dr.Box(0, 1)), dr.Polynomial(2)), 9),
    "mixed": (dr.Family(MIXED, dr.Polynomial(2)), 8),
    "waves": (
        dr.Family(dr.L1Ball(2, dim=2), dr.Trigonometric([[1, 2]]) + STEP + dr.Polynomial(1)),
        6,
    ),
}


@pytest.mark.parametrize("method", [None, "pseudo-likelihood", "screening"])
@pytest.mark.parametrize("name", FAMILIES)
def test_errors_are_the_size_of_their_standard_errors(name, method):
    family, k = FAMILIES[name]
    theta = 0.15 * np.cos(np.arange(k))
    fits = [
        dr.fit_family(draw(family, theta, 2000, seed), family, method=method) for seed in range(8)
    ]
    z = np.array([(fit.theta - theta) / fit.se for fit in fits])
    assert 0.5 < (z**2).mean() < 1.7


@pytest.mark.parametrize(
    "model", [{"strength": 8, "dim": 4}, {"model": "polynomial", "dim": 2}], ids=str
)
def test_the_default_is_nearly_the_mle(model):
    results = repeat(12, "efficiency", **model)
    assert results["theta_mse"] < 1.2 * results["oracle_variance"]


def test_on_a_finite_support_it_is_the_mle():
    family = dr.Family(dr.FiniteSet([0, 1, 2, 5]), dr.Polynomial(2))
    x = family.sample([0.5, -0.15], 500, 0)[:, 0]
    points = np.array([0, 1, 2, 5])

    def deviance(t):
        return (
            np.log(np.exp(t[0] * points + t[1] * points**2).sum()) - (t[0] * x + t[1] * x**2).mean()
        )

    expected = optimize.minimize(deviance, [0, 0], tol=1e-10).x
    np.testing.assert_allclose(dr.fit_family(x, family).theta, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("support", "edge"),
    [
        (dr.Box(-1, 1, 2), lambda x: 1),
        (dr.L1Ball(dim=2), lambda x: 1 - abs(x)),
        (dr.L2Ball(dim=2), lambda x: np.sqrt(1 - x * x)),
    ],
)
def test_waves_and_own_functions_are_centred(support, edge):
    basis = Basis(dr.Trigonometric([[1, 2]]) + SMOOTH, support)
    functions = [
        lambda y, x: 1,
        lambda y, x: np.sin(x + 2 * y),
        lambda y, x: np.cos(x + 2 * y),
        lambda y, x: np.exp(x + y * y),
    ]
    area, *totals = (
        integrate.dblquad(f, -1, 1, lambda x: -edge(x), edge, epsabs=1e-6)[0] for f in functions
    )
    np.testing.assert_allclose(basis.uniform_means, np.array(totals) / area, atol=2e-4)
    assert basis.names() == ["sin(x0 + 2 x1)", "cos(x0 + 2 x1)", "growth"]


@pytest.mark.parametrize("method", [None, "pseudo-likelihood", "screening"])
def test_natural_units_change_only_the_units(method):
    unit = dr.Family(dr.Box(0, 1, 2), dr.Polynomial(2))
    x = unit.sample([1, 2, -2, 1, -3], 3000, 0)
    natural = dr.Family(dr.Box([18, 0], [90, 1e6]), dr.Polynomial(2))
    people = pd.DataFrame(x * [72, 1e6] + [18, 0], columns=["age", "income"])
    small, large = (
        dr.fit_family(x, unit, method=method),
        dr.fit_family(people, natural, method=method),
    )
    assert list(large.table().index) == ["age", "income", "age^2", "age income", "income^2"]
    for name in ("theta", "se"):
        np.testing.assert_allclose(
            getattr(large, name)[2:] * [72**2, 72e6, 1e12], getattr(small, name)[2:], rtol=1e-4
        )


def test_gibbs_draws_match_exact_ones():
    family, k = FAMILIES["mixed"]
    theta = 0.3 * np.cos(np.arange(k))
    exact = draw(family, theta, 6000, 0)
    fit = dr.fit_family(exact, family)
    for draws in (family.sample(theta, 3000, 1, sweeps=15), fit.sample(3000, 2)):
        assert MIXED.contains(draws).all()
        assert (
            stats.ttest_ind(*(family.basis.values(x).T for x in (draws, exact))).pvalue.min() > 1e-3
        )
    assert len(fit.plot().axes) == 4


def test_a_penalty_meets_its_optimality_condition_and_a_chosen_one_helps():
    family = dr.Family(dr.Box(-1, 1, 8), dr.Quadratic())
    theta = np.diag([-1.5, -1.5, 0, 0, 0, 0, 0, 0])
    x = family.sample(theta, 800, 0)
    given = dr.fit_family(x, family, method="screening", constraint=dr.Penalty(dr.L1NormBall, 0.01))
    centred = x[:, :, None] * x[:, None] - np.eye(8) / 3
    gradient = -np.average(centred, axis=0, weights=np.exp(-np.tensordot(centred, given.theta)))
    active = np.abs(given.theta) > 1e-9
    np.testing.assert_allclose(gradient[active], -0.01 * np.sign(given.theta[active]), atol=1e-4)
    assert np.abs(gradient).max() < 0.0101

    chosen, free = (
        dr.fit_family(x, family, constraint=c) for c in (dr.Penalty(dr.L1NormBall), None)
    )
    assert np.linalg.norm(chosen.theta - theta) < 0.8 * np.linalg.norm(free.theta - theta)
    assert chosen.penalty > 0
    assert np.isnan(chosen.se).all()


def test_a_combination_that_never_occurs_has_no_estimate():
    family = dr.Family(dr.Product(*[dr.FiniteSet([0, 1])] * 3), dr.Polynomial(2))
    x = family.sample(np.zeros(6), 300, 0)
    x = x[(x[:, 0] == 0) | (x[:, 1] == 1) | (x[:, 2] == 1)]
    x = x[(x[:, 0] == 1) | (x[:, 1] == 0) | (x[:, 2] == 0)]
    with pytest.raises(dr.EstimationError, match=r"never occurs: .*x0 x1, x0 x2, x1 x2"):
        dr.fit_family(x, family)


def test_redundant_statistics_are_named():
    family = dr.Family(dr.Product(dr.FiniteSet([-1, 1]), dr.Box(0, 1)), dr.Quadratic())
    with pytest.raises(dr.EstimationError, match=r"constant or redundant in the data.*: x0\^2$"):
        dr.fit_family(family.sample(np.zeros((2, 2)), 100, 0), family)


def test_a_quartic_in_years_is_fitted():
    years = np.random.default_rng(0).uniform(1990, 2020, 2000)
    fit = dr.fit_family(years, dr.Family(dr.Box(1990, 2020), dr.Polynomial(4)))
    assert np.abs(fit.theta / fit.se).max() < 3
    assert stats.kstest(fit.sample(2000, 0)[:, 0], stats.uniform(1990, 30).cdf).statistic < 0.06


def test_censored_data_are_refused():
    x = np.random.default_rng(0).normal(size=2000).clip(-1.5, 1.5)
    with pytest.raises(dr.InputError, match=r"exactly -1\.5 in \d+ of 2,000 rows"):
        dr.fit_family(x, dr.Family(dr.Box(-1.5, 1.5), dr.Polynomial(2)))


def test_draws_follow_the_model_and_not_the_skewed_data():
    x = np.exp(np.random.default_rng(0).normal(0, 2, 2000))
    fit = dr.fit_family(x, dr.Family(dr.Box(0, 1e5), dr.Polynomial(1)))
    assert (
        stats.kstest(fit.sample(2000, 0)[:, 0], stats.expon(scale=-1 / fit.theta[0]).cdf).statistic
        < 0.05
    )


def test_narrow_clusters_get_a_finer_lattice():
    x = np.random.default_rng(0).vonmises(3.1, 150, 500)
    fit = dr.fit_family(x, dr.Family(dr.Box(-np.pi, np.pi), dr.Trigonometric([[1]])))
    assert np.abs((fit.theta - 150 * np.array([np.sin(3.1), np.cos(3.1)])) / fit.se).max() < 3
    assert fit.se.max() < 15


def test_a_penalty_fits_sparse_discrete_data_but_not_wild_scales():
    x = 1.0 * (np.random.default_rng(0).random((100, 6)) < 0.08)
    family = dr.Family(dr.Product(*[dr.FiniteSet([0, 1])] * 6), dr.Polynomial(2))
    fit = dr.fit_family(x, family, constraint=dr.Penalty(dr.L1NormBall, 0.02))
    assert fit.converged
    assert (fit.theta[:6] < -1).all()
    assert np.abs(fit.theta[6:]).max() < 0.2
    wide = dr.Family(dr.Box(0, [1, 1e6]), dr.Polynomial(2))
    with pytest.raises(dr.InputError, match="one scale"):
        dr.fit_family(wide.sample(np.zeros(5), 100, 0), wide, constraint=dr.FrobeniusBall(1))


@pytest.mark.parametrize(("sign", "stated"), [(1, 3.95), (-1, 3.95), (1, 3)])
def test_finely_rounded_data_reach_half_a_step_beyond_their_ends(sign, stated):
    x = sign * np.round(3.95 + np.random.default_rng(0).exponential(1 / 2.3, 20_000), 1)
    box = dr.Box(*sorted([sign * stated, sign * 10]))
    fit = dr.fit_family(x, dr.Family(box, dr.Polynomial(1)))
    assert fit.theta.item() == pytest.approx(-2.3 * sign, abs=3 * fit.se.item())
    assert fit.checks()["passed"].all()
    assert bool(fit.notes) == (stated == 3)
