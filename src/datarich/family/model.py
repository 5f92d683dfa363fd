"""An exponential family on a bounded support (eq. 2.1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, check_count
from datarich.core.errors import InputError
from datarich.core.rejection import rejection_sample
from datarich.core.seeds import Seed
from datarich.core.statistics import Basis, Quadratic, Statistics
from datarich.core.supports import FiniteSet, L1Ball, L2Ball, Support, monomials


@dataclass(frozen=True)
class Family:
    """The densities proportional to exp(<theta, statistics(x)>) on `support`."""

    support: Support
    statistics: Statistics

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.statistics, self.support.dim)

    def sample(self, theta: ArrayLike, n: int, seed: Seed = None) -> Array:
        """(n, dim) exact draws: by enumeration on a finite set, by rejection on any other."""
        check_count(n, "n")
        theta, rng = np.asarray(theta, dtype=float), np.random.default_rng(seed)
        if theta.shape != self.basis.shape or not np.isfinite(theta).all():
            raise InputError(
                f"theta must be finite with shape {self.basis.shape}; its shape is {theta.shape}"
            )
        if isinstance(self.support, FiniteSet):
            log_weights = self._log_density(theta, self.support.points)
            weights = np.exp(log_weights - log_weights.max())
            counts = rng.multinomial(n, weights / weights.sum())
            return self.support.points[rng.permutation(np.repeat(np.arange(len(counts)), counts))]
        ceiling = self._ceiling(theta)
        return rejection_sample(
            self.support.uniform, lambda x: self._log_density(theta, x) - ceiling, n, rng
        )

    def _coefficients(self, theta: Array) -> Array:
        return self.basis.from_theta(theta) * self.basis.scale

    def _log_density(self, theta: Array, x: Array) -> Array:
        """<theta, statistics(x)> at each point, without the normaliser."""
        if isinstance(self.statistics, Quadratic):
            return np.einsum("in,in->n", theta @ x.T, x.T)
        return self._coefficients(theta) @ monomials(x, self.basis.exponents)

    def _ceiling(self, theta: Array) -> float:
        """An upper bound on `_log_density` over the support."""
        support, exponents = self.support, self.basis.exponents
        coefficients = self._coefficients(theta)
        never_negative = (exponents % 2 == 0).all(axis=1)
        gains = np.where(never_negative, coefficients.clip(min=0), np.abs(coefficients))
        bounds = [float(gains @ support.largest(exponents))]
        if isinstance(self.statistics, Quadratic):
            top = max(np.linalg.eigvalsh((theta + theta.T) / 2)[-1], 0)
            if isinstance(support, L1Ball | L2Ball):
                bounds.append(top * support.radius**2)
            else:
                bounds.append(top * np.maximum(support.lower**2, support.upper**2).sum())
            if isinstance(support, L1Ball):
                bounds.append(np.abs(theta).max() * support.radius**2)
        return float(min(bounds))
