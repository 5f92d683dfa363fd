"""Minimising a convex loss over the theta of one rank, which the nuclear norm relaxes.

Near a matrix U S V', those of its rank lie along the tangent space of all U A' + B V'. Each step is
Newton's within that space, and is then cut back to the rank (Absil, Mahony and Sepulchre, 2008).
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, check_count
from datarich.core.errors import InputError
from datarich.core.linear import inverse
from datarich.core.sandwich import sandwich
from datarich.core.solvers import SUFFICIENT_DECREASE
from datarich.distributions.basis import Basis
from datarich.family.proximal_newton import Loss, Minimum, minimize


@dataclass(frozen=True)
class Rank:
    """The matrices theta of this rank. They are no convex set, so a fit is a local minimum.

    Args:
        rank: A whole number, from 1 to theta's shorter side.
    """

    rank: int

    def __post_init__(self) -> None:
        check_count(self.rank, "rank")


class LowRank:
    def __init__(self, loss: Loss, basis: Basis, rank: int) -> None:
        if len(basis.shape) != 2 or rank > min(basis.shape):
            raise InputError(f"theta has shape {basis.shape}, so it cannot have rank {rank}")
        self._loss = loss
        self._basis = basis
        self._rank = rank

    def _cut(self, point: Array) -> Array:
        left, values, right = np.linalg.svd(self._basis.to_theta(point), full_matrices=False)
        kept = slice(self._rank)
        return self._basis.from_theta(left[:, kept] * values[kept] @ right[kept])

    def _tangent(self, point: Array) -> Array:
        """An orthonormal basis of that space, in columns."""
        basis = self._basis
        left, _, right = np.linalg.svd(basis.to_theta(point))
        left = left[:, self._rank :]
        right = right[self._rank :]
        normal = [(left.T @ basis.to_theta(e) @ right.T).ravel() for e in np.eye(len(basis))]
        values, vectors = np.linalg.eigh(np.inner(normal, normal))
        return vectors[:, values < 0.5]

    def _descend(self, start: Array, tolerance: float, most: int) -> tuple[float, Minimum]:
        point = self._cut(start)
        value, gradient = self._loss.evaluate(point)
        for iteration in range(most + 1):
            tangent = self._tangent(point)
            curvature = tangent.T @ self._loss.hessian() @ tangent
            move = -tangent @ inverse(curvature) @ tangent.T @ gradient
            gap = float(-gradient @ move)
            if gap <= tolerance or iteration == most:
                break
            for _ in range(50):
                reached, slope = self._loss.evaluate(self._cut(point + move))
                if reached <= value + SUFFICIENT_DECREASE * gradient @ move + 1e-13:
                    break
                move = move / 2
            point = self._cut(point + move)
            value = reached
            gradient = slope
        return value, Minimum(point, gradient, gap, gap <= tolerance, iteration)

    def minimize(self, tolerance: float, max_iterations: int) -> Minimum | None:
        """The better of two descents: from the free minimiser, and along the gradient at zero."""
        loss = self._loss
        gradient = loss.evaluate(np.zeros(len(self._basis)))[1]
        downhill = -gradient * (gradient @ gradient) / (gradient @ loss.hessian() @ gradient)
        free = minimize(loss, self._basis, None, tolerance, max_iterations)
        if free is None:
            return None
        found = (self._descend(s, tolerance, max_iterations) for s in (free.coordinates, downhill))
        best = min(found, key=lambda each: each[0])[1]
        loss.evaluate(best.coordinates)
        return best

    def covariance(self, point: Array) -> Array:
        """The free estimate's, projected on the tangent space in the metric of the Hessian."""
        tangent = self._tangent(point)
        hessian = self._loss.hessian()
        projection = tangent @ inverse(tangent.T @ hessian @ tangent) @ tangent.T @ hessian
        return sandwich(projection, self._loss.covariance())
