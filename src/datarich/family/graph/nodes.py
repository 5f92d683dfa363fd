"""One variable given the others, in a pairwise model, with its neighbours chosen greedily.

Variables are standardised, and are rows. A node's own terms are its value and, if it is continuous,
its square, or else an indicator for each further level. Its value multiplies its neighbours'.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.family.lattices import softmax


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

    def expected(self, z: Array) -> Array:
        pull = self.weights @ z[self.neighbours]
        return self.grid @ softmax(self.own[:, None] + np.outer(self.grid, pull))[0]


class NodeLikelihood:
    """`choices` is (terms, alternatives, n or 1), and `observed` is (terms, n)."""

    def __init__(self, choices: Array, observed: Array, z: Array) -> None:
        self._choices, self._observed, self._z = choices, observed, z
        # A ridge keeps a weight finite where neighbours predict a discrete value perfectly.
        self._ridge = 0.1 if choices.shape[-1] == 1 else 1e-6

    def fit(self, neighbours: list[int], start: Array) -> tuple[Array, float, Array, Array]:
        """By Newton's method: coefficients, log likelihood, its curvature, and residuals."""
        choices, z, q = self._choices, self._z[neighbours], len(self._choices)
        point, move, best = start, np.zeros_like(start), -np.inf
        for _ in range(100):
            trial = point + move
            pull = trial[q:] @ z
            chances, normaliser = softmax(np.tensordot(trial[:q], choices, 1) + choices[0] * pull)
            reached = trial[:q] @ self._observed.sum(axis=1) + self._observed[0] @ pull
            reached -= normaliser.sum() + self._ridge * trial @ trial / 2
            if reached < best - 1e-9 * abs(best):
                move = move / 2
                continue
            point, best, weighted = trial, reached, choices * chances
            means = weighted.sum(axis=1)
            residuals = self._observed - means
            with_value = (weighted * choices[0]).sum(axis=1) - means * means[0]
            cross = z @ with_value.T
            own = with_value.sum(keepdims=True)
            if q > 1:
                flat = np.broadcast_to(choices, weighted.shape).reshape(q, -1)
                own = weighted.reshape(q, -1) @ flat.T - means @ means.T
            curvature = np.block([[own, cross.T], [cross, (z * with_value[0]) @ z.T]])
            curvature += self._ridge * np.eye(len(point))
            gradient = np.r_[residuals.sum(axis=1), z @ residuals[0]] - self._ridge * point
            move = np.linalg.solve(curvature, gradient)
            if gradient @ move < 0.05:
                break
        return point + move, best + gradient @ move / 2, curvature, residuals[0]

    def select(self, node: int, correlation: Array, threshold: float) -> tuple[list[int], Array]:
        """Add the most promising neighbour while it raises twice the log likelihood by the
        threshold, and drop any that has come to add less than that (by Wald's approximation).
        """
        q, neighbours = len(self._choices), list[int]()
        point, value, curvature, residuals = self.fit(neighbours, np.zeros(q))
        for _ in range(min(2 * len(correlation), len(residuals) // 10)):
            known = correlation[neighbours]
            inner = known[:, neighbours] + 1e-6 * np.eye(len(neighbours))
            fresh = np.diag(correlation) - np.vecdot(known.T, np.linalg.solve(inner, known).T)
            promise = (self._z @ residuals) ** 2 / (fresh.clip(min=0) + 1e-3) / curvature[0, 0]
            promise[[node, *neighbours]] = 0
            if promise.max() < threshold / 3:
                break
            candidate = int(promise.argmax())
            grown = self.fit([*neighbours, candidate], np.r_[point, 0])
            if 2 * (grown[1] - value) < threshold:
                break
            neighbours, (point, value, curvature, residuals) = [*neighbours, candidate], grown
            wald = (point**2 / np.diag(np.linalg.inv(curvature)))[q:-1]
            if wald.size and wald.min() < threshold:
                weakest = int(wald.argmin())
                rest = neighbours[:weakest] + neighbours[weakest + 1 :]
                pruned = self.fit(rest, np.delete(point, q + weakest))
                if 2 * (value - pruned[1]) < threshold:
                    neighbours, (point, value, curvature, residuals) = rest, pruned
        return neighbours, point
