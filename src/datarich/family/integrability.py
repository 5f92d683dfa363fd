"""Whether a density on a support with infinite limits has a finite integral.

A polynomial's has one if it falls without end in every direction that the support allows. The worst
direction is searched for very far from the data, where only the leading terms count.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.distributions.basis import Basis

_FAR = 1e6  # standard deviations
_STARTS = 200
_STEPS = 100


def _starts(basis: Basis, point: Array, sd: Array, rng: np.random.Generator) -> Array:
    """The axes, the quadratic terms' principal directions, and random ones."""
    dim = len(sd)
    quadratic = np.zeros((dim, dim))
    if basis.exponents is not None:
        for exponents, coefficient in zip(basis.exponents, point * basis.scale, strict=True):
            if exponents.sum() == 2:
                quadratic[tuple(np.repeat(np.arange(dim), exponents))] = coefficient
    principal = np.linalg.eigh((quadratic + quadratic.T) * np.outer(sd, sd))[1].T
    chosen = np.vstack([np.eye(dim), principal])
    return np.vstack([chosen, -chosen, rng.normal(size=(_STARTS, dim))])


def require_curvature(basis: Basis, variables: list[str]) -> None:
    """A polynomial that is linear in a variable falls in only one of its two directions."""
    if basis.exponents is None or basis.has_base:
        return
    endless = np.isinf(basis.support.lower) & np.isinf(basis.support.upper)
    for i in np.flatnonzero(endless & (basis.exponents.max(axis=0) < 2)):
        raise EstimationError(
            f"no density of this family has a finite integral: {variables[i]} has no limits, and "
            "no statistic has its square"
        )


def escape(basis: Basis, point: Array, x: Array) -> Array | None:
    """A direction in which the density does not fall, in standard deviations, if there is one."""
    support = basis.support
    rng = np.random.default_rng(0)
    sd = x.std(axis=0)
    cone = np.where(np.isinf([support.lower, support.upper]), [[-np.inf], [np.inf]], 0)
    directions = _starts(basis, point, sd, rng)
    origins = x[rng.integers(len(x), size=len(directions))]

    def height(directions: Array) -> tuple[Array, Array]:
        directions = directions.clip(*cone)
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        directions = directions / lengths.clip(min=1e-300)
        logs = basis.log_density(point, origins + _FAR * sd * directions)
        return directions, np.where(lengths[:, 0] > 0, logs, -np.inf)

    directions, heights = height(directions)
    for size in np.geomspace(1, 1e-3, _STEPS):
        moved, reached = height(directions + size * rng.normal(size=directions.shape))
        directions = np.where((reached > heights)[:, None], moved, directions)
        heights = np.maximum(reached, heights)
    # To have an integral, it must fall faster than the volume grows.
    least = basis.log_density(point, x).max() - len(sd) * np.log(_FAR)
    return directions[heights.argmax()] if heights.max() > least else None
