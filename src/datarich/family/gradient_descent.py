"""The thesis's solver for eq. 2.4: projected gradient descent from zero.

    w <- project(w - gradient(w) / L)

L is the largest curvature at zero, and is doubled whenever a step shows it to be too small.
"""

import numpy as np

from datarich.distributions.basis import Basis
from datarich.distributions.norms import NormBall
from datarich.family.proximal_newton import Loss, Minimum, frank_wolfe_gap

_ROUNDING = 1e-13  # in the loss, which must not pass for curvature


def descend(
    loss: Loss, basis: Basis, ball: NormBall, tolerance: float, max_iterations: int
) -> Minimum:
    """Until the Frank-Wolfe gap is within `tolerance`, or for `max_iterations` steps."""
    point = np.zeros(len(basis))
    value, gradient = loss.evaluate(point)
    curvature = np.linalg.eigvalsh(loss.hessian())[-1]
    for iteration in range(max_iterations + 1):
        gap = frank_wolfe_gap(point, gradient, basis, ball)
        if gap <= tolerance or iteration == max_iterations:
            break
        while True:
            stepped = basis.to_theta(point - gradient / curvature)
            move = basis.from_theta(ball.project(stepped)) - point
            reached, slope = loss.evaluate(point + move)
            if reached <= value + gradient @ move + curvature * (move @ move) / 2 + _ROUNDING:
                break
            curvature *= 2
        point = point + move
        value = reached
        gradient = slope
    return Minimum(point, gradient, gap, gap <= tolerance, iteration)
