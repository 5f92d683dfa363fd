import numpy as np

from datarich.core.newton import Local, largest_entry, newton


def log_cosh(points, rows):
    """Minimised at each problem's number. Full steps diverge from over 1.09 away."""
    x = points - rows[:, None]
    return Local(np.tanh(x), np.cosh(x)[..., None] ** -2.0, np.log(np.cosh(x[:, 0])))


def test_halving_and_cutting_each_tame_the_steps():
    for local, length in ((log_cosh, None), (lambda *at: Local(*log_cosh(*at)[:2]), largest_entry)):
        found = newton(local, np.zeros((4, 1)), tolerance=1e-12, max_iterations=50, length=length)
        assert found.converged.all()
        np.testing.assert_allclose(found.point[:, 0], range(4), atol=1e-9)


def test_each_problem_has_its_own_verdict():
    start = np.zeros((6, 1))
    found = newton(log_cosh, start, tolerance=1e-12, max_iterations=2, length=largest_entry)
    assert found.converged.tolist() == [True, True, False, False, False, False]
