"""One node by the thesis's screening loss, with an l1 penalty on its neighbours (Remark 2.3).

    minimise  mean exp(-c' f(x_i) - f_1(x_i) w' z) + lambda |w|_1

Here f are the node's own terms less their uniform means, the first is its value, and z are the
other variables. The neighbours that the penalty keeps are fitted again without it, and stay if they
pass the threshold by Theorem 2.2's sandwich.
"""

import numpy as np
from scipy.optimize import minimize

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.family.losses.screening import Screening


def _minimum(loss: Screening, penalties: Array) -> Array:
    """With each coefficient as its positive part less its negative one."""

    def objective(parts: Array) -> tuple[float, Array]:
        value, gradient = loss.evaluate(np.subtract(*parts.reshape(2, -1)))
        return value + np.tile(penalties, 2) @ parts, np.r_[
            penalties + gradient, penalties - gradient
        ]

    size = 2 * len(penalties)
    options = {"ftol": 1e-12, "gtol": 1e-7}
    found = minimize(
        objective, np.zeros(size), jac=True, bounds=[(0, None)] * size, options=options
    )
    return np.subtract(*found.x.reshape(2, -1))


def screen(own: Array, z: Array, node: int, threshold: float) -> tuple[list[int], Array]:
    """The neighbours, and the coefficients of the centred `own` terms and then of those."""
    others = np.delete(np.arange(len(z)), node)
    q, n = own.shape

    def loss_of(neighbours: Array) -> Screening:
        return Screening(np.vstack([own, own[0] * z[neighbours]]))

    penalty = np.sqrt(threshold / n) / 2
    point = _minimum(loss_of(others), np.r_[np.zeros(q), np.full(len(others), penalty)])
    neighbours = others[point[q:] != 0]
    while True:
        loss = loss_of(neighbours)
        point = _minimum(loss, np.zeros(q + len(neighbours)))
        loss.evaluate(point)
        if loss.unbounded():
            raise EstimationError(
                "the screening loss has no minimiser, as one variable follows from others; use the "
                'method "likelihood"'
            )
        wald = (point**2 / np.diag(loss.covariance()))[q:]
        if not wald.size or wald.min() >= threshold:
            return neighbours.tolist(), point
        neighbours = np.delete(neighbours, wald.argmin())
