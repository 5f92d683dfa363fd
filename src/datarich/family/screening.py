"""The screening loss of eq. 2.4 and its minimiser over a norm ball.

The loss is L(w) = mean exp(-w' f) over centred statistics f. Its logarithm has the same
minimiser, is convex too and cannot overflow, so that is what is minimised.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, listing
from datarich.core.errors import EstimationError
from datarich.core.norms import NormBall
from datarich.core.solvers import projected_gradient
from datarich.core.statistics import Basis, monomial_name

_CHUNK = 512  # observations at a time, to stay in the processor's cache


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


def _check_independent(moment: Array, basis: Basis) -> None:
    """Refuse statistics that determine each other, since their parameters cannot be told apart."""
    size = np.sqrt(np.diag(moment)).clip(min=1e-150)
    values, vectors = np.linalg.eigh(moment / np.outer(size, size))
    if values[0] < 1e-12:
        involved = basis.exponents[np.abs(vectors[:, 0]) > 1e-6]
        raise EstimationError(
            f"these statistics are redundant in x: {listing(map(monomial_name, involved))}"
        )


def minimize(
    statistics: Array, basis: Basis, ball: NormBall | None, tolerance: float, max_iterations: int
) -> Minimum:
    """Proximal Newton steps until the gap is within `tolerance`.

    In a ball the gap is Frank-Wolfe's; without one it is the squared Newton decrement.
    """
    point = np.zeros(len(basis))
    value, weights = log_loss(point, statistics)
    moment, drift = statistics @ statistics.T / len(weights), np.inf
    _check_independent(moment, basis)
    gradient = -(statistics @ weights)
    for iteration in range(max_iterations + 1):
        if ball is not None:
            gap = gradient @ point + ball.radius * ball.dual_norm(basis.to_theta(gradient))
            if gap <= tolerance:
                break
        # The curvature is the costly part, and it changes only as much as the weights do.
        if drift > 0.01:
            moment = second_moment(statistics, weights) if iteration else moment
            hessian = moment * (1 + 1e-12 * np.eye(len(point))) - np.outer(gradient, gradient)
            drift = 0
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
            accuracy = max(gap / 30, tolerance / 10)
            move = _model_minimum(point, gradient, hessian, move, basis, ball, accuracy)
        if iteration == max_iterations:
            break
        for _ in range(50):
            reached, weights = log_loss(point + move, statistics)
            if reached <= value + 1e-4 * (gradient @ move) + 1e-13:
                break
            move = move / 2
        point, value, gradient = point + move, reached, -(statistics @ weights)
        drift += move @ hessian @ move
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
    size = np.trace(hessian) / len(point)  # so that the first step has about the right length
    gradient, hessian = gradient / size, hessian / size

    def model(points: Array, rows: Array) -> tuple[Array, Array]:
        moves = points - point
        bend = moves @ hessian
        return np.vecdot(gradient + bend / 2, moves), gradient + bend

    solution = projected_gradient(
        model,
        lambda points: basis.from_theta(ball.project(basis.to_theta(points[0])))[None],
        lambda directions: np.array([ball.radius * ball.dual_norm(basis.to_theta(directions[0]))]),
        (point if point.any() else newton)[None],
        tolerance=accuracy / size,
        max_iterations=2000,
    )
    return solution.point[0] - point


def scores(statistics: Array, weights: Array) -> Array:
    """Each observation's (n, k) share of the error, whose squares sum to Theorem 2.2's sandwich."""
    return (statistics * weights).T @ np.linalg.inv(second_moment(statistics, weights))
