"""An exponential family (eq. 2.1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align, axis_labels
from datarich.core.arrays import Array, check_count
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.distributions.basis import Base, Basis
from datarich.distributions.discrete import Product, enumerate_points
from datarich.distributions.rejection import rejection_sample
from datarich.distributions.statistics import Quadratic, Statistics
from datarich.distributions.supports import Box, L1Ball, L2Ball, Region, Support
from datarich.family.lattices import Lattices, gibbs

MAX_ENUMERATED = 2**16  # points of a product of finite sets


@dataclass(frozen=True)
class Family:
    """The densities proportional to exp(<theta, statistics(x)> + log_base(x)).

    Args:
        support: Where x lies, such as a `Box` or a `FiniteSet`.
        statistics: Functions of x, such as `Quadratic()`.
        log_base: A known function of (n, dim) points, which has no parameter. By default it is 0.
    """

    support: Support
    statistics: Statistics
    log_base: Base | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.support, Support) and isinstance(self.statistics, Statistics)):
            raise InputError(
                "a Family takes a support, such as Box, and statistics, such as Quadratic()"
            )
        if not (self.log_base is None or callable(self.log_base)):
            raise InputError(f"log_base must be a function, not {self.log_base!r}")

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.statistics, self.support, self.log_base)

    @cached_property
    def points(self) -> Array | None:
        """The whole support, if it can be listed."""
        return enumerate_points(self.support, MAX_ENUMERATED)

    @property
    def continuous(self) -> list[bool]:
        """Whether each block of the support is."""
        return [isinstance(part, Region) for _, part in self.support.blocks()]

    def within(self, lower: Array, upper: Array) -> "Family":
        """Change the limits of the coordinates that lie in boxes.

        Args:
            lower: A limit for each coordinate.
            upper: Likewise.

        Returns:
            The same statistics on the new support.
        """
        blocks = self.support.blocks()
        parts = [Box(lower[at], upper[at]) if isinstance(p, Box) else p for at, p in blocks]
        support = Product(*parts) if isinstance(self.support, Product) else parts[0]
        support.labels = self.support.labels
        return Family(support, self.statistics, self.log_base)

    def sample(
        self, theta: ArrayLike, n: int, seed: Seed = None, *, sweeps: int | None = None
    ) -> Array:
        """Draw exactly: by enumeration on a finite set, and for polynomials by rejection.

        Args:
            theta: The parameter, in the shape of the statistics.
            n: The number of draws.
            seed: A whole number or a random generator.
            sweeps: If given, each draw is instead the end of a Gibbs chain of this length from a
                uniform start. That works for any family, but is only as good as the chain is long.

        Returns:
            The (n, dim) draws.
        """
        check_count(n, "n")
        if self.statistics == Quadratic():  # whose theta has a row and a column for each variable
            labels = axis_labels(theta, 0) if self.support.labels is None else self.support.labels
            theta = align(theta, "theta", labels, labels)
        theta = np.asarray(theta, dtype=float)
        rng = np.random.default_rng(seed)
        basis = self.basis
        if theta.shape != basis.shape or not np.isfinite(theta).all():
            raise InputError(
                f"theta must be finite with shape {basis.shape}; its shape is {theta.shape}"
            )
        if not self.support.bounded:
            raise InputError("a family with infinite limits is sampled from a fit, by fit.sample")
        if sweeps is not None:
            check_count(sweeps, "sweeps")
            start = self.support.uniform(n, rng)
            return gibbs(
                basis, basis.from_theta(theta), start, Lattices.over(self.support), sweeps, rng
            )
        if self.points is not None:
            log_weights = self._log_density(theta, self.points) + basis.log_base(self.points)
            weights = np.exp(log_weights - log_weights.max())
            counts = rng.multinomial(n, weights / weights.sum())
            return self.points[rng.permutation(np.repeat(np.arange(len(counts)), counts))]
        if basis.exponents is None or self.log_base:
            raise InputError(
                "only polynomials with no base function are sampled exactly on this support; give "
                "`sweeps`, the length of a Gibbs chain"
            )
        ceiling = self._ceiling(theta, basis.exponents)
        return rejection_sample(
            self.support.uniform, lambda x: self._log_density(theta, x) - ceiling, n, rng
        )

    def _log_density(self, theta: Array, x: Array) -> Array:
        """<theta, statistics(x)> at each point, without the normaliser."""
        if self.statistics == Quadratic():
            return np.einsum("in,in->n", theta @ x.T, x.T)
        return self.basis.from_theta(theta) @ self.basis.values(x)

    def _ceiling(self, theta: Array, exponents: Array) -> float:
        """An upper bound on `_log_density` over the support."""
        support = self.support
        coefficients = self.basis.from_theta(theta) * self.basis.scale
        never_negative = (exponents % 2 == 0).all(axis=1)
        gains = np.where(never_negative, coefficients.clip(min=0), np.abs(coefficients))
        bounds = [float(gains @ support.largest(exponents))]
        if self.statistics == Quadratic():
            top = max(np.linalg.eigvalsh((theta + theta.T) / 2)[-1], 0)
            if isinstance(support, L1Ball | L2Ball):
                bounds.append(top * support.radius**2)
            else:
                bounds.append(top * np.maximum(support.lower**2, support.upper**2).sum())
            if isinstance(support, L1Ball):
                bounds.append(np.abs(theta).max() * support.radius**2)
        return float(min(bounds))
