"""Besag's (1975) pseudo-likelihood, with each continuous coordinate compared on a lattice."""

from collections.abc import Callable

import numpy as np

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.core.sandwich import sandwich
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

_LEAST_SURPRISE = 0.7  # about log 2: the observed point has over half of its lattice's chance
_FINEST = 256  # points of a lattice, from which it is refined no further
_FLAT = 1e12  # the factor by which the curvature has fallen since the start


class PseudoLikelihood:
    """The sum over sites of the negative log probability of the observed alternative."""

    def __init__(self, x: Array, basis: Basis) -> None:
        self._x = x
        self._basis = basis
        self._lattices = Lattices.around(x)

    def evaluate(self, point: Array) -> tuple[float, Array]:
        basis = self._basis
        k = len(point)
        n = len(self._x)
        value = 0.0
        gradient = np.zeros(k)
        self._hessian = np.zeros((k, k))
        self._spread = np.zeros((k, k))
        self._surprise = np.zeros(self._x.shape[1])
        for x in row_chunks(self._x, basis):
            observed = basis.values(x)
            scores = np.zeros((k, len(x)))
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
        curvature = np.diag(self._hessian)
        minimum = solve()
        while (
            coarse := (self._surprise < _LEAST_SURPRISE) & (self._lattices.points < _FINEST)
        ).any():
            self._lattices.points[coarse] *= 4
            minimum = solve()
        # On the way to infinity the gradient vanishes too, and so does the curvature.
        flat = free and (np.diag(inverse(self._hessian)) * curvature).max() > _FLAT
        return None if flat else minimum

    def hessian(self) -> Array:
        return self._hessian

    def covariance(self) -> Array:
        return sandwich(inverse(self._hessian), self._spread / len(self._x))

    def unbounded(self) -> bool:
        return False
