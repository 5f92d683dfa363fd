import numpy as np
import pytest
from scipy import integrate

import datarich as dr
from datarich.distributions.basis import Basis
from datarich.distributions.supports import monomials

EXPONENTS = np.array([[1, 0], [2, 0], [1, 1], [2, 2], [4, 2], [3, 2], [0, 6]])
# Each support, with the limits of x and those of y given x.
PLANE = [
    (dr.Box([-1, 2], [0.5, 3]), -1, 0.5, 2, 3),
    (dr.L1Ball(1.5, dim=2), -1.5, 1.5, lambda x: abs(x) - 1.5, lambda x: 1.5 - abs(x)),
    (dr.L2Ball(2, dim=2), -2, 2, lambda x: -np.sqrt(4 - x * x), lambda x: np.sqrt(4 - x * x)),
]


@pytest.mark.parametrize("case", PLANE, ids=lambda case: type(case[0]).__name__)
def test_closed_form_moments_match_quadrature(case):
    support, *limits = case
    area = integrate.dblquad(lambda y, x: 1, *limits)[0]
    expected = [
        integrate.dblquad(lambda y, x, a=a, b=b: x**a * y**b, *limits)[0] / area
        for a, b in EXPONENTS
    ]
    np.testing.assert_allclose(support.moments(EXPONENTS), expected, atol=1e-7)


@pytest.mark.parametrize(
    "support", [dr.Box(-1, 2, dim=5), dr.L1Ball(2, dim=5), dr.L2Ball(0.5, dim=5)], ids=repr
)
def test_uniform_points_have_the_closed_form_moments(support):
    x = support.uniform(200_000, np.random.default_rng(0))
    exponents = np.pad(EXPONENTS, ((0, 0), (1, 2)))
    values = monomials(x, exponents)
    z = (values.mean(axis=1) - support.moments(exponents)) / values.std(axis=1) * len(x) ** 0.5
    assert support.contains(x).all()
    assert np.abs(z).max() < 4
    assert (np.abs(values).max(axis=1) <= support.largest(exponents)).all()


def test_a_finite_set_holds_its_points_and_no_mixture_of_them():
    support = dr.FiniteSet([[0, 0], [0, 1], [1, 2], [0, 1]])
    asked = np.array([[0, 1], [1, 2], [1, 0], [0, 2], [0.5, 1], [2, 2]])
    assert support.contains(asked).tolist() == [True, True, False, False, False, False]
    assert support.moments(np.array([[1, 1]])) == pytest.approx(2 / 3)


def test_a_grid_too_large_to_hold_is_refused():
    with pytest.raises(dr.InputError, match=r"1e\+14 cells"):
        dr.discretize(dr.L1Ball(dim=7), 100)


def test_minimal_coordinates_keep_the_frobenius_norm_and_the_density():
    rng = np.random.default_rng(0)
    support = dr.Box(-1, 1, 4)
    basis = Basis(dr.Quadratic(), support)
    coordinates, x = rng.normal(size=10), support.uniform(5, rng)
    theta = basis.to_theta(coordinates)
    assert np.linalg.norm(theta) == pytest.approx(np.linalg.norm(coordinates))
    np.testing.assert_allclose(basis.from_theta(theta), coordinates)
    expected = np.einsum("ni,ij,nj->n", x, theta, x) - np.trace(theta) / 3
    np.testing.assert_allclose(coordinates @ basis.centred(x), expected)


def test_a_repeated_statistic_is_named():
    with pytest.raises(dr.InputError, match=r"x0\^2 x1 is listed more than once"):
        Basis(dr.Monomials([[2, 1], [1, 0], [2, 1]]), dr.Box(-1, 1, 2))


def test_a_finite_set_knows_its_points_in_more_dimensions_than_a_code_holds():
    rng = np.random.default_rng(0)
    points = rng.integers(0, 3, (60, 150)).astype(float)
    asked = np.vstack([points, points])
    asked[60:, 0] = (asked[60:, 0] + 1) % 3
    assert list(dr.FiniteSet(points).contains(asked)) == [True] * 60 + [False] * 60
