"""A rank, a base function, infinite limits, and the screening of a graph's nodes."""

import numpy as np
import pytest
from scipy import optimize, stats

import datarich as dr
from datarich.cli import main
from datarich.studies.simulations import family as models
from datarich.studies.simulations import ising

LINE = dr.Box(-np.inf, np.inf)
POLYNOMIAL = models.Data("polynomial", 2, 20_000, "l2-ball", "grid", 40, strength=2)


def test_a_rank_of_one_is_the_best_outer_product():
    family = models.family(POLYNOMIAL)
    x = models.generate(POLYNOMIAL, {}, np.random.default_rng(0))["x"]
    statistics = family.basis.centred(x)

    def loss(theta):
        return np.mean(np.exp(-np.ravel(theta) @ statistics))

    best = optimize.minimize(lambda uv: loss(np.outer(uv[:2], uv[2:])), np.ones(4), tol=1e-10)
    fit = dr.fit_family(x, family, method="screening", constraint=dr.Rank(1))
    assert np.linalg.matrix_rank(fit.theta, 1e-9) == 1
    assert loss(fit.theta) == pytest.approx(best.fun, abs=1e-8)


def test_under_a_rank_the_errors_are_the_spread_of_refits():
    family = dr.Family(dr.Box(-1, 1, 3), dr.Quadratic())
    theta = -np.outer([1, 0.7, 0.5], [1, 0.7, 0.5])
    samples = (family.sample(theta, 1000, seed) for seed in range(60))
    fits = [dr.fit_family(x, family, constraint=dr.Rank(1)) for x in samples]
    z = np.array([(fit.theta - theta) / fit.se for fit in fits])
    assert 0.8 < np.sqrt(np.mean(z**2)) < 1.2


def test_a_norm_of_columns_is_refused_for_a_symmetric_theta():
    family = dr.Family(dr.Box(-1, 1, 2), dr.Quadratic())
    with pytest.raises(dr.InputError, match="theta is symmetric"):
        dr.fit_family(family.sample(-np.eye(2), 200, 0), family, constraint=dr.GroupNormBall(1))


@pytest.mark.parametrize("method", [None, "screening"])
def test_a_base_function_makes_the_binomial(method):
    x = np.random.default_rng(0).binomial(6, 0.3, (20_000, 1))
    family = dr.Family(
        dr.FiniteSet(range(7)), dr.Polynomial(1), lambda x: stats.binom.logpmf(x, 6, 0.5)
    )
    fit = dr.fit_family(x, family, method=method)
    assert fit.theta.item() == pytest.approx(np.log(3 / 7), abs=3 * fit.se.item())
    assert fit.checks()["passed"].all()
    assert fit.sample(5000, 0).mean() == pytest.approx(1.8, abs=0.08)


def test_a_base_function_on_an_interval():
    """The density x^2 exp(-3 x) is a gamma's."""
    x = np.random.default_rng(0).gamma(3, 1 / 3, 4000)
    family = dr.Family(dr.Box(0.05, 3), dr.Polynomial(1), lambda x: 2 * np.log(x))
    x = x[(x > 0.05) & (x < 3)]
    fit = dr.fit_family(x, family)
    assert fit.theta.item() == pytest.approx(-3, abs=3 * fit.se.item())
    assert fit.checks()["passed"].all()
    assert fit.sample(3000, 0).mean() == pytest.approx(x.mean(), abs=0.04)


def test_on_the_whole_line_score_matching_gives_the_gaussians_estimate():
    x = np.random.default_rng(0).normal(50, 7, 2000)
    fit = dr.fit_family(x, dr.Family(LINE, dr.Polynomial(2)))
    assert fit.theta.tolist() == pytest.approx([x.mean() / x.var(), -0.5 / x.var()])
    assert fit.se[1] == pytest.approx(0.5 / x.var() * np.sqrt(2 / len(x)), rel=0.1)
    assert fit.sample(3000, 0).std() == pytest.approx(7, rel=0.05)


def test_a_half_line_beside_a_flag():
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=3000)
    x = np.column_stack([rng.exponential(1 / (1 + flag)), flag])
    support = dr.Product(dr.Box(0, np.inf), dr.FiniteSet([0, 1]))
    fit = dr.fit_family(x, dr.Family(support, dr.Monomials([[1, 0], [1, 1], [0, 1]])))
    assert (np.abs(fit.theta - [-1, -1, np.log(2)]) < 3 * fit.se).all()


@pytest.mark.parametrize(
    ("support", "statistics"),
    [(LINE, dr.Polynomial(3)), (dr.Box(0, np.inf), dr.Polynomial(2)), (LINE, dr.Polynomial(4))],
)
def test_a_density_with_no_finite_integral_is_refused(support, statistics):
    """Heavy tails call for a leading term that rises."""
    x = np.random.default_rng(0).standard_t(5, 5000)
    x = np.abs(x) ** 2 if support.lower[0] == 0 else x
    with pytest.raises(dr.EstimationError, match=r"no finite integral.* x0 (rises|falls)"):
        dr.fit_family(x, dr.Family(support, statistics))


def test_a_direction_that_no_axis_shows_is_found():
    """Each variable's own term falls, and x0 x1 has a coefficient that outweighs them."""
    from datarich.family.integrability import escape

    family = dr.Family(dr.Box(-np.inf, np.inf, 12), dr.Quadratic())
    x = np.random.default_rng(0).normal(size=(200, 12))
    for size, found in ((0.99, False), (1.01, True)):
        point = family.basis.from_theta(size * np.ones((12, 12)) / 12 - np.eye(12))
        assert (escape(family.basis, point, x) is not None) == found


def test_the_command_takes_an_infinite_limit(tmp_path):
    x = np.random.default_rng(0).gamma(4, size=500)
    np.savetxt(tmp_path / "x.csv", x, header="wait", comments="")
    assert (
        main(["family", str(tmp_path / "x.csv"), "--bounds", "wait=0:", "--out", str(tmp_path)])
        == 0
    )


def test_screening_finds_an_ising_graph():
    data = ising.Data(nodes=16, samples_per_log_nodes=1000)
    rng = np.random.default_rng(0)
    truth = ising.draw_truth(rng, **{name: getattr(data, name) for name in ising.TRUTH})
    graph = dr.fit_graph(ising.generate(data, truth, rng)["x"], method="screening")
    np.testing.assert_array_equal(graph.weights != 0, truth["weights"] != 0)
    np.testing.assert_allclose(graph.weights, truth["weights"], atol=0.1)
    assert len(graph.plot("graph").axes[0].texts) == 16


@pytest.mark.parametrize(("degree", "problem"), [(1, "no statistic has its square"), (3, "vanish")])
def test_skewed_data_do_not_move_an_infinite_limit(degree, problem):
    x = np.random.default_rng(9).gumbel(size=1000)
    with pytest.raises(dr.EstimationError, match=problem):
        dr.fit_family(x, dr.Family(dr.Box(-np.inf, np.inf), dr.Polynomial(degree)))


@pytest.mark.parametrize("upper", [2000, np.inf])
def test_a_far_row_changes_no_other_rows_score(upper):
    x = np.random.default_rng(0).exponential(size=1000)
    fit = dr.fit_family(x, dr.Family(dr.Box(0, upper), dr.Polynomial(1)))
    rows = np.array([0.5, 1, 2, 50, 1000])
    exact = np.log(-fit.theta) + fit.theta * rows
    np.testing.assert_allclose(fit.log_scores(rows)[:4], exact[:4], atol=0.1, rtol=0.01)
