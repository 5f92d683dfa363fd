"""The screening loss of eq. 2.4 and its minimiser over a norm ball.

The loss is L(w) = mean exp(-w' f) over centred statistics f. Its logarithm has the same
minimiser, is convex too and cannot overflow, so that is what is minimised.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.norms import NormBall
from datarich.core.solvers import projected_gradient
from datarich.core.statistics import Basis

_CHUNK = 4096


@dataclass(frozen=True)
class Minimum:
    """`gap` bounds log L above its least value; `weights` are the terms' shares of the loss."""

    coordinates: Array
    weights: Array
    gap: float
    converged: bool
    iterations: int


def log_loss(coordinates: Array, statistics: Array) -> tuple[float, Array]:
    """log L, and each observation's share of L, for (k, n) centred statistics."""
    exponents = -coordinates @ statistics
    peak = exponents.max()
    exponents -= peak
    terms = np.exp(exponents, out=exponents)
    total = terms.sum()
    terms /= total
    return float(peak + np.log(total / len(terms))), terms


def second_moment(statistics: Array, weights: Array) -> Array:
    moment = np.zeros((len(statistics), len(statistics)))
    for start in range(0, len(weights), _CHUNK):
        part = statistics[:, start : start + _CHUNK] * np.sqrt(weights[start : start + _CHUNK])
        moment += part @ part.T
    return moment


def minimize(
    statistics: Array, basis: Basis, ball: NormBall | None, tolerance: float, max_iterations: int
) -> Minimum:
    """Proximal Newton steps until the gap is within `tolerance`.

    In a ball the gap is Frank-Wolfe's; without one it is the squared Newton decrement.
    """
    point = np.zeros(len(basis))
    value, weights = log_loss(point, statistics)
    hessian, gap = None, np.inf
    for iteration in range(max_iterations + 1):
        gradient = -statistics @ weights
        if ball is not None:
            gap = gradient @ point + ball.radius * ball.dual_norm(basis.to_theta(gradient))
            if gap <= tolerance:
                break
        # Close to the minimum the curvature has stopped changing, and it is the costly part.
        if hessian is None or gap > 1e-3:
            hessian = second_moment(statistics, weights) - np.outer(gradient, gradient)
            hessian += np.diag(1e-12 * np.diag(hessian) + 1e-30)
        move = -np.linalg.solve(hessian, gradient)
        if ball is None:
            gap = -gradient @ move
            # Were zero among the statistics' convex hull, some term would be at least 1.
            if value < -np.log(len(weights)):
                raise EstimationError(
                    "the screening loss has no minimiser: the data are too few or too "
                    "concentrated to be reweighted to the uniform distribution"
                )
            if 0 <= gap <= tolerance**1.5:
                break
        elif ball.norm(basis.to_theta(point + move)) > ball.radius:
            accuracy = max(gap * min(gap, 0.01), tolerance / 10)
            move = _model_minimum(point, gradient, hessian, move, basis, ball, accuracy)
        if iteration == max_iterations:
            break
        for _ in range(50):
            reached, weights = log_loss(point + move, statistics)
            if reached <= value + 1e-4 * (gradient @ move) + 1e-13:
                break
            move = move / 2
        point, value = point + move, reached
    return Minimum(point, weights, float(gap), bool(abs(gap) <= tolerance), iteration)


def _model_minimum(
    point: Array,
    gradient: Array,
    hessian: Array,
    newton: Array,
    basis: Basis,
    ball: NormBall,
    accuracy: float,
) -> Array:
    """The move to the least value of the quadratic model in the ball."""

    def model(points: Array, rows: Array) -> tuple[Array, Array]:
        moves = points - point
        bend = moves @ hessian
        return np.vecdot(gradient + bend / 2, moves), gradient + bend

    solution = projected_gradient(
        model,
        lambda points: basis.from_theta(ball.project(basis.to_theta(points[0])))[None],
        lambda directions: np.array([ball.radius * ball.dual_norm(basis.to_theta(directions[0]))]),
        (point if point.any() else newton)[None],
        tolerance=accuracy,
        max_iterations=2000,
    )
    return solution.point[0] - point


def scores(statistics: Array, weights: Array) -> Array:
    """Each observation's (n, k) share of the error, whose squares sum to Theorem 2.2's sandwich."""
    return (statistics * weights).T @ np.linalg.inv(second_moment(statistics, weights))
