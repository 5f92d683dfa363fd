"""Besag's (1975) pseudo-likelihood, with each continuous coordinate compared on a lattice."""

from collections.abc import Callable

import numpy as np

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.distributions.basis import Basis
from datarich.distributions.supports import Region
from datarich.family.lattices import (
    Lattices,
    alternatives,
    row_chunks,
    sites,
    softmax,
    statistics_at,
)
from datarich.family.proximal_newton import Minimum


class PseudoLikelihood:
    """The sum over sites of the negative log probability of the observed alternative."""

    def __init__(self, x: Array, basis: Basis) -> None:
        self._x, self._basis, self._lattices = x, basis, Lattices.around(x)

    def evaluate(self, point: Array) -> tuple[float, Array]:
        basis, k, n = self._basis, len(point), len(self._x)
        value, gradient = 0.0, np.zeros(k)
        self._hessian, self._spread = np.zeros((k, k)), np.zeros((k, k))
        self._surprise = np.zeros(self._x.shape[1])
        for x in row_chunks(self._x, basis):
            observed, scores = basis.values(x), np.zeros((k, len(x)))
            for site in sites(basis.support):
                rows = basis.involving(site[0])
                values, inside = alternatives(x, site, self._lattices)
                changes = statistics_at(basis, x, site[0], values)
                changes -= observed[rows, None]
                logits = np.tensordot(point[rows], changes, 1)
                chances, normaliser = softmax(np.where(inside, logits, -np.inf))
                means = np.einsum("kan,an->kn", changes, chances)
                changes *= np.sqrt(chances)
                flat = changes.reshape(len(changes), chances.size)
                value += normaliser.sum() / n
                self._surprise[site[0]] += (
                    normaliser.sum() / n if isinstance(site[2], Region) else np.inf
                )
                scores[rows] += means
                self._hessian[np.ix_(rows, rows)] += (flat @ flat.T - means @ means.T) / n
            gradient += scores.sum(axis=1) / n
            self._spread += scores @ scores.T / n
        return value, gradient

    def refined(self, solve: Callable[[], Minimum | None], free: bool) -> Minimum | None:
        """Solve, and again on finer lattices while the observed points are nearly certain."""
        self.evaluate(np.zeros(len(self._basis)))
        curvature, minimum = np.diag(self._hessian), solve()
        while (coarse := (self._surprise < 0.7) & (self._lattices.points < 256)).any():
            self._lattices.points[coarse] *= 4
            minimum = solve()
        # On the way to infinity the gradient vanishes too, and so does the curvature.
        flat = free and (np.diag(inverse(self._hessian)) * curvature).max() > 1e12
        return None if flat else minimum

    def hessian(self) -> Array:
        return self._hessian

    def covariance(self) -> Array:
        bread = inverse(self._hessian)
        return bread @ self._spread @ bread / len(self._x)

    def unbounded(self) -> bool:
        return False
