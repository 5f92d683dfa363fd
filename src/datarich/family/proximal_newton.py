"""Minimising a convex loss of a family's coordinates, within a norm ball or freely."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.core.solvers import SUFFICIENT_DECREASE, projected_gradient
from datarich.distributions.basis import Basis
from datarich.distributions.norms import NormBall

_STALE = 0.01  # the squared distance, in the Hessian's norm, after which it is computed afresh
_SLOW = 0.1  # the share of the gap that a Newton step should not leave
_INNER_ACCURACY = 1 / 30  # of the gap, for the quadratic model's minimum in the ball


class Loss(Protocol):
    """On the scale of a negative log likelihood for one observation."""

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The value and the gradient."""

    def hessian(self) -> Array:
        """At the point last evaluated, as are the next two."""

    def covariance(self) -> Array:
        """Of the estimate, if the point is the unconstrained minimiser."""

    def unbounded(self) -> bool:
        """Whether the point shows that the loss has no unconstrained minimiser."""


@dataclass(frozen=True)
class Minimum:
    """`gap` bounds the loss above its least value: Frank-Wolfe's in a ball, or else Newton's."""

    coordinates: Array
    gradient: Array
    gap: float
    converged: bool
    iterations: int


def frank_wolfe_gap(point: Array, gradient: Array, basis: Basis, ball: NormBall) -> float:
    """max over v in the ball of gradient' (point - v)."""
    return float(gradient @ point + ball.radius * ball.dual_norm(basis.to_theta(gradient)))


def minimize(
    loss: Loss,
    basis: Basis,
    ball: NormBall | None,
    tolerance: float = 1e-9,
    max_iterations: int = 100,
    start: Array | None = None,
) -> Minimum | None:
    """Proximal Newton steps until the gap is within `tolerance`; None if there is no minimiser."""
    point = np.zeros(len(basis)) if start is None else start
    drift = np.inf
    value, gradient = loss.evaluate(point)
    for iteration in range(max_iterations + 1):
        if ball is not None:
            gap = frank_wolfe_gap(point, gradient, basis, ball)
            if gap <= tolerance:
                break
        elif loss.unbounded():
            return None
        # The curvature is the costly part, and it changes little over a short way.
        if drift > _STALE:
            hessian = loss.hessian()
            drift = 0
            inverted = inverse(hessian)
        move = -inverted @ gradient
        if ball is None:
            gap = -gradient @ move
            if 0 <= gap <= tolerance**1.5:
                break
        elif ball.norm(basis.to_theta(point + move)) > ball.radius:
            move = _model_minimum(
                point,
                gradient,
                hessian,
                move,
                basis,
                ball,
                max(_INNER_ACCURACY * float(gap), tolerance / 10),
            )
        elif -gradient @ move <= tolerance**1.5:  # The ball does not bind, however wide it is.
            gap = -gradient @ move
            break
        if iteration == max_iterations:
            break
        for _ in range(50):
            reached, slope = loss.evaluate(point + move)
            if reached <= value + SUFFICIENT_DECREASE * (gradient @ move) + 1e-13 * (
                1 + abs(value)
            ):
                break
            move = move / 2
        # Slow progress means that the curvature is out of date, as on the way to infinity.
        slow = ball is None and slope @ inverted @ slope > _SLOW * gap
        drift += np.inf if slow else move @ hessian @ move
        point = point + move
        value = reached
        gradient = slope
    return Minimum(point, gradient, float(gap), bool(abs(gap) <= tolerance), iteration)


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
    gradient = gradient / size
    hessian = hessian / size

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
