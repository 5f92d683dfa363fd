"""Sets that data live on: boxes and balls, and their uniform distributions.

Points are rows of an (n, dim) array. A monomial is a row of a (k, dim) array of exponents.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align, first_labels
from datarich.core.arrays import Array, check_count, check_positive
from datarich.core.errors import InputError

ROUNDING = 1e-9


def monomials(x: Array, exponents: Array) -> Array:
    """The (k, n) values of k monomials at n points."""
    powers = [np.ascontiguousarray(x.T)]
    for _ in range(1, int(exponents.max(initial=0))):
        powers.append(powers[-1] * powers[0])
    values = np.empty((len(exponents), len(x)))
    for row, exponent in zip(values, exponents.tolist(), strict=True):
        first, *rest = [powers[a - 1][i] for i, a in enumerate(exponent) if a] or [1.0]
        np.multiply(first, rest.pop() if rest else 1.0, out=row)
        for factor in rest:
            row *= factor
    return values


class Support(ABC):
    """A set inside the box from `lower` to `upper`."""

    lower: Array
    upper: Array
    labels: Any = None  # of the coordinates, if it was made from a Series or a data frame

    @property
    def dim(self) -> int:
        return len(self.lower)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite([self.lower, self.upper]).all())

    @abstractmethod
    def contains(self, x: Array) -> Array:
        """Whether each point lies in the set."""

    @abstractmethod
    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        """n independent uniform points."""

    @abstractmethod
    def moments(self, exponents: Array) -> Array:
        """The mean of each monomial under the uniform distribution."""

    @abstractmethod
    def from_cube(self, cube: Array) -> Array:
        """Uniform points from uniform ones in a unit cube of 3 * dim dimensions."""

    def characteristic(self, frequencies: Array) -> Array | None:
        """The uniform mean of exp(i f'x) for each row f, if it has a closed form."""
        return None

    def largest(self, exponents: Array) -> Array:
        """An upper bound on each monomial's absolute value."""
        return np.prod(np.maximum(-self.lower, self.upper) ** exponents, axis=1)

    def blocks(self) -> list[tuple[slice, "Support"]]:
        """The sets that this is the product of, with their coordinates."""
        return [(slice(0, self.dim), self)]


class Region(Support):
    """A convex set with an interior."""

    @abstractmethod
    def limits(self, x: Array) -> tuple[Array, Array]:
        """The (dim, n) least and greatest value of each coordinate, given a point's others."""

    def diffusion(self, x: Array) -> tuple[Array, Array | None, Array]:
        """A matrix field W = diag(d) - u u' with no flux through the boundary, at each point.

        Returns the (dim, n) arrays d, u (None if it is zero) and the divergence of W.
        """
        lower, upper = self.limits(x)
        above = np.where(np.isinf(lower), 1, x.T - lower)
        below = np.where(np.isinf(upper), 1, upper - x.T)
        return above * below, None, below * np.isfinite(lower) - above * np.isfinite(upper)


class Box(Region):
    """The product of intervals.

    Args:
        lower: One number, or one for each coordinate. It may be infinite.
        upper: Likewise.
        dim: The number of coordinates, if both limits are single numbers.
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike, dim: int | None = None) -> None:
        dim = max(np.size(lower), np.size(upper)) if dim is None else dim
        check_count(dim, "dim")
        self.labels = first_labels((lower, upper), 0)
        upper = align(upper, "upper", self.labels)
        try:
            self.lower = np.broadcast_to(np.asarray(lower, dtype=float), dim)
            self.upper = np.broadcast_to(np.asarray(upper, dtype=float), dim)
        except (TypeError, ValueError):
            raise InputError(f"each limit of the box must be one number or {dim}") from None
        if not (self.lower < self.upper).all():
            raise InputError(f"a box needs limits with lower < upper, not {self!r}")

    def __repr__(self) -> str:
        return f"Box({self.lower.tolist()}, {self.upper.tolist()})"

    def contains(self, x: Array) -> Array:
        slack = ROUNDING * np.nan_to_num(self.upper - self.lower, posinf=0)
        return ((x >= self.lower - slack) & (x <= self.upper + slack)).all(axis=1)

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        if not self.bounded:
            raise InputError(f"{self!r} has an infinite limit, and so no uniform distribution")
        return (rng.random((self.dim, n)).T * (self.upper - self.lower)) + self.lower

    def moments(self, exponents: Array) -> Array:
        power = exponents + 1
        integrals = (self.upper**power - self.lower**power) / power
        return np.prod(integrals / (self.upper - self.lower), axis=1)

    def characteristic(self, frequencies: Array) -> Array:
        damping = np.sinc(frequencies * (self.upper - self.lower) / (2 * np.pi)).prod(axis=1)
        return damping * np.exp(0.5j * frequencies @ (self.upper + self.lower))

    def from_cube(self, cube: Array) -> Array:
        return self.lower + cube[:, : self.dim] * (self.upper - self.lower)

    def limits(self, x: Array) -> tuple[Array, Array]:
        shape = x.T.shape
        return np.broadcast_to(self.lower[:, None], shape), np.broadcast_to(
            self.upper[:, None], shape
        )


class _Ball(Region):
    order: ClassVar[int]

    def __init__(self, radius: float = 1.0, *, dim: int) -> None:
        check_positive(radius, "radius")
        check_count(dim, "dim")
        self.radius = float(radius)
        self.lower = np.full(dim, -self.radius)
        self.upper = np.full(dim, self.radius)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.radius:g}, dim={self.dim})"

    def contains(self, x: Array) -> Array:
        return np.linalg.norm(x, self.order, axis=1) <= self.radius * (1 + ROUNDING)

    def limits(self, x: Array) -> tuple[Array, Array]:
        powers = np.abs(x.T) ** self.order
        bound = ((self.radius**self.order - powers.sum(axis=0)).clip(min=0) + powers) ** (
            1 / self.order
        )
        return -bound, bound

    def moments(self, exponents: Array) -> Array:
        q = self.order
        p = self.dim

        def moment(exponent: list[int]) -> float:
            if any(a % 2 for a in exponent):
                return 0.0
            log = sum(math.lgamma((a + 1) / q) - math.lgamma(1 / q) for a in exponent)
            log += math.lgamma(1 + p / q) - math.lgamma(1 + (p + sum(exponent)) / q)
            return math.exp(log) * self.radius ** sum(exponent)

        return np.array([moment(exponent) for exponent in exponents.tolist()])

    def largest(self, exponents: Array) -> Array:
        degree = exponents.sum(axis=1)
        shares = exponents / np.maximum(degree, 1)[:, None]
        return self.radius**degree * np.prod(shares ** (exponents / self.order), axis=1)


class L1Ball(_Ball):
    """The points whose absolute values sum to at most `radius`.

    Args:
        radius: The bound, above zero.
        dim: The number of coordinates.
    """

    order = 1

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        spacings = rng.standard_exponential((self.dim + 1, n))
        signs = 1 - 2 * rng.integers(0, 2, (self.dim, n), dtype=bool).astype(np.int8)
        return (spacings[:-1] * (self.radius / spacings.sum(axis=0)) * signs).T

    def from_cube(self, cube: Array) -> Array:
        signed = 2 * cube[:, : self.dim + 1] - 1
        spacings = -np.log1p(-np.abs(signed) * (1 - 1e-16))
        return (self.radius * np.sign(signed) * spacings / spacings.sum(axis=1, keepdims=True))[
            :, :-1
        ]


class L2Ball(_Ball):
    """The points within Euclidean distance `radius` of the origin.

    Args:
        radius: The bound, above zero.
        dim: The number of coordinates.
    """

    order = 2

    def uniform(self, n: int, rng: np.random.Generator) -> Array:
        # Dropping two coordinates of a uniform point on a sphere leaves one in a ball.
        normal = rng.standard_normal((self.dim + 2, n))
        return (normal[:-2] * (self.radius / np.linalg.norm(normal, axis=0))).T

    def from_cube(self, cube: Array) -> Array:
        from scipy.special import ndtri

        normal = ndtri(cube[:, : self.dim + 2].clip(1e-16, 1 - 1e-16))
        return (self.radius * normal / np.linalg.norm(normal, axis=1, keepdims=True))[:, :-2]

    def characteristic(self, frequencies: Array) -> Array:
        from scipy.special import hyp0f1

        return hyp0f1(self.dim / 2 + 1, -((self.radius * frequencies) ** 2).sum(axis=1) / 4) + 0j

    def diffusion(self, x: Array) -> tuple[Array, Array, Array]:
        """Unlike the diagonal field, this one does not vanish along the boundary."""
        return np.full(x.T.shape, self.radius**2), x.T, -(self.dim + 1) * x.T
