"""One variable given the others, in a pairwise model, with its neighbours chosen greedily.

Variables are standardised, and are rows. A node's own terms are its value and, if it is continuous,
its square, or else an indicator for each further level. Its value multiplies its neighbours'.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.newton import Local, newton
from datarich.family.lattices import softmax

_TOLERANCE = 0.05  # in twice the log likelihood, against thresholds of 10 or more
_DISCRETE_RIDGE = 0.1  # which keeps a weight finite where neighbours predict a value perfectly
_ROWS_PER_STEP = 10  # of the selection, so that a node's neighbours stay few beside its rows
_HOPELESS = 1 / 3  # of the threshold: a score test this small is not worth a fit


def own_terms(values: Array, levels: Array | None) -> Array:
    if levels is None:
        return np.stack([values, values**2])
    return np.stack([values, *(1.0 * (values == level) for level in levels[2:])])


@dataclass(frozen=True)
class Node:
    """`grid` holds its levels or, if it is continuous, points across its range."""

    grid: Array
    own: Array  # the logits of the grid's points, before the neighbours'
    neighbours: list[int]
    weights: Array

    def chances(self, z: Array) -> Array:
        """Of each point of the grid, for each column of z."""
        field = self.weights @ z[self.neighbours]
        return softmax(self.own[:, None] + np.outer(self.grid, field))[0]


class NodeLikelihood:
    """`choices` is (terms, alternatives, n or 1), and `observed` is (terms, n)."""

    def __init__(self, choices: Array, observed: Array, z: Array) -> None:
        self._choices = choices
        self._observed = observed
        self._z = z
        self._ridge = _DISCRETE_RIDGE if choices.shape[-1] == 1 else 1e-6

    def _at(self, point: Array, z: Array) -> tuple[Local, Array]:
        """Minus the log likelihood with its derivatives, and the residuals of the node's value."""
        choices = self._choices
        q = len(choices)
        field = point[q:] @ z
        chances, normaliser = softmax(np.tensordot(point[:q], choices, 1) + choices[0] * field)
        value = normaliser.sum() + self._ridge * point @ point / 2
        value -= point[:q] @ self._observed.sum(axis=1) + self._observed[0] @ field
        weighted = choices * chances
        means = weighted.sum(axis=1)
        residuals = self._observed - means
        with_value = (weighted * choices[0]).sum(axis=1) - means * means[0]
        cross = z @ with_value.T
        own = with_value.sum(keepdims=True)
        if q > 1:
            flat = np.broadcast_to(choices, weighted.shape).reshape(q, -1)
            own = weighted.reshape(q, -1) @ flat.T - means @ means.T
        hessian = np.block([[own, cross.T], [cross, (z * with_value[0]) @ z.T]])
        hessian += self._ridge * np.eye(len(point))
        gradient = self._ridge * point - np.r_[residuals.sum(axis=1), z @ residuals[0]]
        return Local(gradient[None], hessian[None], np.array([value])), residuals[0]

    def fit(self, neighbours: list[int], start: Array) -> tuple[Array, float, Array, Array]:
        """The coefficients, the log likelihood, its curvature, and the residuals."""
        z = self._z[neighbours]
        last: Any = None

        def local(points: Array, _: Array) -> Local:
            nonlocal last
            last = self._at(points[0], z)
            return last[0]

        solution = newton(local, start[None], tolerance=_TOLERANCE, max_iterations=100)
        (_, hessian, value), residuals = last
        return solution.point[0], solution.gap[0] / 2 - value[0], hessian[0], residuals

    def _inflation(self, residuals: Array, neighbours: list[int], candidate: int) -> float:
        """The sandwich's variance of the candidate's score over the model's, if that is larger.

        Heavy tails that variables share make large residuals come with large values of all others.
        """
        if self._ridge == _DISCRETE_RIDGE:
            return 1.0
        known = self._z[neighbours].T
        fresh = self._z[candidate] - known @ np.linalg.lstsq(known, self._z[candidate])[0]
        return max(np.mean((residuals * fresh) ** 2) / (residuals.var() * fresh.var() + 1e-300), 1)

    def select(self, node: int, correlation: Array, threshold: float) -> tuple[list[int], Array]:
        """Add the most promising neighbour while it raises twice the log likelihood by the
        threshold, and drop any that has come to add less than that (by Wald's approximation).
        """
        q = len(self._choices)
        neighbours = list[int]()
        point, value, curvature, residuals = self.fit(neighbours, np.zeros(q))
        for _ in range(min(2 * len(correlation), len(residuals) // _ROWS_PER_STEP)):
            known = correlation[neighbours]
            inner = known[:, neighbours] + 1e-6 * np.eye(len(neighbours))
            fresh = np.diag(correlation) - np.vecdot(known.T, np.linalg.solve(inner, known).T)
            promise = (self._z @ residuals) ** 2 / (fresh.clip(min=0) + 1e-3) / curvature[0, 0]
            promise[[node, *neighbours]] = 0
            if promise.max() < _HOPELESS * threshold:
                break
            candidate = int(promise.argmax())
            grown = self.fit([*neighbours, candidate], np.r_[point, 0])
            if 2 * (grown[1] - value) < threshold * self._inflation(
                grown[3], neighbours, candidate
            ):
                break
            neighbours = [*neighbours, candidate]
            (point, value, curvature, residuals) = grown
            wald = (point**2 / np.diag(np.linalg.inv(curvature)))[q:-1]
            if wald.size and wald.min() < threshold:
                weakest = int(wald.argmin())
                rest = neighbours[:weakest] + neighbours[weakest + 1 :]
                pruned = self.fit(rest, np.delete(point, q + weakest))
                if 2 * (value - pruned[1]) < threshold:
                    neighbours = rest
                    (point, value, curvature, residuals) = pruned
        return neighbours, point
