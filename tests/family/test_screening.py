import numpy as np
import pytest
from scipy import integrate, stats

import datarich as dr
from datarich.distributions.supports import monomials
from datarich.studies.simulations import family as study
from tests import literal

MODELS = {
    "frobenius": study.Data("star", 3, 500, "l1-ball"),
    "max": study.Data("banded", 4, 500, "box"),
    "nuclear": study.Data("polynomial", 3, 500, "l2-ball"),
}


def exponents_of(family):
    terms, shape = family.statistics.terms(family.support)
    return np.array([term.vector for term in terms]).reshape(*shape, -1)


def centred_statistics(family, x):
    exponents = exponents_of(family)
    means = family.support.moments(exponents.reshape(-1, x.shape[1]))
    return np.prod(x[:, None, None] ** exponents, axis=-1) - means.reshape(exponents.shape[:2])


@pytest.mark.parametrize("slack", [0.5, 1, 50])
@pytest.mark.parametrize("norm", MODELS)
def test_the_optimum_is_that_of_a_general_convex_solver(norm, slack):
    data = MODELS[norm]
    family, theta = study.family(data), study.true_theta(data)
    x, radius = family.sample(theta, data.n, 0), slack * study.BALLS[norm].norm(theta)
    fit = dr.fit_family(x, family, constraint=study.BALLS[norm](radius), method="screening")
    centred = centred_statistics(family, x)
    peer = literal.screening_by_cvxpy(centred, norm, radius, symmetric=norm != "nuclear")
    assert fit.converged
    assert (
        literal.screening_loss(centred, fit.theta) <= literal.screening_loss(centred, peer) + 1e-8
    )
    np.testing.assert_allclose(fit.theta, peer, atol=5e-3 * np.abs(peer).max())


@pytest.mark.parametrize(
    ("data", "edge"),
    [
        (study.Data("star", 2, support="l1-ball"), lambda x: 1 - abs(x)),
        (study.Data("polynomial", 2, support="l2-ball"), lambda x: np.sqrt(1 - x * x)),
        (
            study.Data("polynomial", 2, support="l2-ball", sampler="grid"),
            lambda x: np.sqrt(1 - x * x),
        ),
        (study.Data("star", 2, support="box"), lambda x: 1),
        # This sampler is given the precision -2 Theta.
        (study.Data("banded", 2, support="box", sampler="gaussian"), lambda x: 1),
    ],
    ids=["l1", "l2", "grid", "box", "gaussian"],
)
def test_samples_have_the_moments_of_the_density(data, edge):
    data = study.Data(**vars(data) | {"n": 100_000})
    theta, exponents = study.true_theta(data), exponents_of(study.family(data))
    x = study.generate(data, {}, np.random.default_rng(0))["x"]

    def integral(a, b):
        def integrand(v, u):
            return u**a * v**b * np.exp((theta * np.prod([u, v] ** exponents, axis=-1)).sum())

        return integrate.dblquad(integrand, -1, 1, lambda u: -edge(u), edge, epsabs=1e-5)[0]

    powers = np.array([[1, 0], [1, 1], [2, 0], [1, 2]])
    expected = np.array([integral(*power) for power in powers]) / integral(0, 0)
    assert stats.ttest_1samp(monomials(x, powers).T, expected).pvalue.min() > 1e-3


def test_intervals_cover_as_theorem_2_2_says():
    data = MODELS["max"]
    family, theta = study.family(data), study.true_theta(data)
    fits = [
        dr.fit_family(family.sample(theta, 3000, seed), family, method="screening")
        for seed in range(200)
    ]
    assert 0.93 < np.mean([np.abs(fit.theta - theta) < 1.96 * fit.se for fit in fits]) < 0.97


def test_a_binding_constraint_gets_no_interval():
    family = dr.Family(dr.Box(-1, 1, 2), dr.Quadratic())
    x = family.sample(-np.eye(2), 2000, 0)
    fit = dr.fit_family(x, family, constraint=dr.MaxNormBall(0.2), method="screening")
    table = fit.table()
    assert list(table.index) == ["x0^2", "x0 x1", "x1^2"]
    assert table["se"].isna().all()
    assert set(table["note"]) == {"no interval: the constraint binds"}


def test_a_fit_cut_short_says_so():
    family = dr.Family(dr.Box(-1, 1, 2), dr.Quadratic())
    fit = dr.fit_family(
        family.sample(-np.eye(2), 500, 0), family, method="screening", max_iterations=1
    )
    assert not fit.converged
    assert "not converged" in fit.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x / 10, "no minimiser"),
        (lambda x: np.vstack([x, [[0, 1.5]]]), "outside .* rows 100"),
        (lambda x: np.vstack([x, [[0, np.nan]]]), r"x\[100, 1\] is nan"),
        (lambda x: x[:, [0, 0]], r"redundant in the data.*x1\^2"),
        (lambda x: x[:3], "too few"),
        (lambda x: x[:, :1], "1 columns"),
    ],
)
def test_data_that_cannot_be_fitted_are_refused(change, message):
    family = dr.Family(dr.Box(-1, 1, 2), dr.Quadratic())
    with pytest.raises(dr.DatarichError, match=message):
        dr.fit_family(change(family.sample(np.zeros((2, 2)), 100, 0)), family, method="screening")


@pytest.mark.parametrize("norm", ["frobenius", "max", "l1", "spectral"])
def test_projected_gradient_descent_reaches_newtons_minimum(norm):
    data = MODELS["max"]
    family, theta = study.family(data), study.true_theta(data)
    x, ball = family.sample(theta, data.n, 0), study.BALLS[norm](study.BALLS[norm].norm(theta) / 2)
    newton, descent, early = (
        dr.fit_family(x, family, method="screening", constraint=ball, **options)
        for options in (
            {},
            {"solver": "projected-gradient", "max_iterations": 5000},
            {"solver": "projected-gradient", "max_iterations": 1},
        )
    )
    assert descent.converged and not early.converged
    np.testing.assert_allclose(descent.theta, newton.theta, atol=1e-3)
