"""The minimal coordinates in which statistics are fitted."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.distributions.discrete import enumerate_points
from datarich.distributions.statistics import Function, Statistics, Term
from datarich.distributions.supports import Support, monomials

Base = Callable[[Array], Array]
_SOBOL_POINTS = 2**18


def _name(term: Term, variables: Sequence[str]) -> str:
    if isinstance(term.kind, Function):
        return term.kind.names[int(term.vector[0])]
    used = [(name, size) for name, size in zip(variables, term.vector, strict=True) if size]
    if term.kind == "power":
        return " ".join(f"{name}^{size}" if size > 1 else name for name, size in used)
    phase = " + ".join(name if size == 1 else f"{size:g} {name}" for name, size in used)
    return f"{term.kind}({phase})"


class Basis:
    """Each distinct statistic once.

    A symmetric matrix of statistics holds its off-diagonal entries twice. Scaling those by
    sqrt(2) makes the map from coordinates to theta preserve the Frobenius norm.
    """

    def __init__(
        self, statistics: Statistics, support: Support, log_base: Base | None = None
    ) -> None:
        self._log_base = log_base
        entries, self.shape = statistics.terms(support)
        numbers = {term: number for number, term in enumerate(dict.fromkeys(entries))}
        self.support = support
        self._terms = list(numbers)
        self._index = np.array([numbers[term] for term in entries], dtype=int)
        counts = np.bincount(self._index)
        self.scale = np.sqrt(counts)

        if not entries:
            raise InputError("there is no statistic that varies on the support")
        table = self._index.reshape(self.shape)
        symmetric = table.ndim == 2 and np.array_equal(table, table.T)
        if len(counts) != (len(table) * (len(table) + 1) // 2 if symmetric else table.size):
            raise InputError(
                f"the statistic {self.names()[counts.argmax()]} is listed more than once"
            )
        self._groups = {}
        for kind in dict.fromkeys(term.kind for term in numbers):
            rows = [number for term, number in numbers.items() if term.kind == kind]
            self._groups[kind] = np.array(rows), np.array([self._terms[row].vector for row in rows])

    def __len__(self) -> int:
        return len(self._terms)

    def names(self, variables: Sequence[str] = ()) -> list[str]:
        variables = variables or [f"x{i}" for i in range(self.support.dim)]
        return [_name(term, variables) for term in self._terms]

    @property
    def exponents(self) -> Array | None:
        """If every statistic is a monomial."""
        return self._groups["power"][1] if list(self._groups) == ["power"] else None

    def involving(self, coordinates: slice) -> Array:
        """Whether each statistic may depend on any of these coordinates."""
        marks = np.ones(len(self), dtype=bool)
        for kind, (rows, vectors) in self._groups.items():
            marks[rows] = isinstance(kind, Function) or vectors[:, coordinates].any(axis=1)
        return marks

    def to_theta(self, coordinates: Array) -> Array:
        return (coordinates / self.scale)[self._index].reshape(self.shape)

    def from_theta(self, theta: Array) -> Array:
        return np.bincount(self._index, theta.ravel()) / self.scale

    def values(self, x: Array, wanted: Array | None = None) -> Array:
        """The (k, n) statistics, or those marked as wanted, in the coordinates' scale."""
        wanted = np.ones(len(self), dtype=bool) if wanted is None else wanted
        parts = []
        order = []
        for kind, (rows, vectors) in self._groups.items():
            vectors = vectors[wanted[rows]]
            order.append(rows[wanted[rows]])
            if isinstance(kind, Function):
                parts.append(kind(x).T[vectors[:, 0]])
            elif kind == "power":
                parts.append(monomials(x, vectors))
            else:
                parts.append((np.sin if kind == "sin" else np.cos)(vectors @ x.T))
        values = (
            parts[0] if len(parts) == 1 else np.vstack(parts)[np.argsort(np.concatenate(order))]
        )
        values *= self.scale[wanted, None]
        return values

    def log_base(self, x: Array) -> Array:
        """The logarithm of the base function, at each point."""
        if self._log_base is None:
            return np.zeros(len(x))
        logs = np.asarray(self._log_base(x), float).ravel()
        if len(logs) != len(x) or not np.isfinite(logs).all():
            raise InputError("log_base must give one finite number for each point of the support")
        return logs

    @property
    def has_base(self) -> bool:
        return self._log_base is not None

    def log_density(self, point: Array, x: Array) -> Array:
        """Without the normaliser."""
        return point @ self.values(x) + self.log_base(x)

    @cached_property
    def uniform_means(self) -> Array:
        """In closed form where there is one, and by quasi-Monte Carlo otherwise."""
        means = np.full(len(self), np.nan)
        for kind, (rows, vectors) in self._groups.items():
            if kind == "power":
                means[rows] = self.support.moments(vectors)
            elif (
                isinstance(kind, str)
                and (waves := self.support.characteristic(vectors)) is not None
            ):
                means[rows] = waves.imag if kind == "sin" else waves.real
        means *= self.scale
        unknown = np.isnan(means)
        if unknown.any():
            from scipy.stats import qmc

            points = enumerate_points(self.support, _SOBOL_POINTS)
            if points is None:
                cube = qmc.Sobol(3 * self.support.dim, seed=0)
                points = np.vstack(
                    [self.support.from_cube(cube.random(2**14)) for _ in range(_SOBOL_POINTS >> 14)]
                )
            means[unknown] = self.moments(points, unknown)[0]
        return means

    def centred(self, x: Array) -> Array:
        """The (k, n) statistics less their uniform means (Definition 2.1)."""
        values = self.values(x)
        values -= self.uniform_means[:, None]
        return values

    def moments(self, x: Array, wanted: Array | None = None) -> tuple[Array, Array]:
        """The statistics' mean and covariance over the points."""
        first = self.values(x[:1], wanted)
        mean = np.zeros(len(first))
        products = np.zeros((len(first), len(first)))
        for part in np.array_split(x, -(-len(x) * len(first) // 200_000)):
            values = self.values(part, wanted) - first
            mean += values.sum(axis=1) / len(x)
            products += values @ values.T / len(x)
        return first[:, 0] + mean, products - np.outer(mean, mean)
