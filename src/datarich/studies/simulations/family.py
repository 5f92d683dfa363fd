"""The three exponential families of section 2.7, fitted by the screening loss."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.distributions.discrete import MAX_GRID_CELLS, discretize
from datarich.distributions.gaussian import TruncatedGaussian
from datarich.distributions.norms import (
    ColumnSumBall,
    FrobeniusBall,
    GroupNormBall,
    L1NormBall,
    MaxNormBall,
    NormBall,
    NuclearNormBall,
    RowSumBall,
    SpectralNormBall,
)
from datarich.distributions.statistics import Monomials, Quadratic
from datarich.distributions.supports import Box, L1Ball, L2Ball, Support
from datarich.family.fit import fit_family
from datarich.family.low_rank import Rank
from datarich.family.model import Family
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive

BALLS: dict[str, type[NormBall]] = {
    "frobenius": FrobeniusBall,
    "max": MaxNormBall,
    "nuclear": NuclearNormBall,
    "l1": L1NormBall,
    "spectral": SpectralNormBall,
    "group": GroupNormBall,
    "column-sum": ColumnSumBall,
    "row-sum": RowSumBall,
}


@dataclass(frozen=True)
class Data:
    model: Literal["star", "banded", "polynomial"] = "star"  # sections 2.7.1, 2.7.2 and 2.7.3
    dim: int = 3  # p, or k1 for the polynomial model, whose points have two coordinates
    n: int = 10_000
    support: Literal["l1-ball", "box", "l2-ball"] = "l1-ball"
    sampler: Literal["rejection", "gaussian", "grid"] = "rejection"
    bins: int = 100  # for each coordinate of the grid
    strength: float = 1.0  # multiplies the thesis's parameter


@dataclass(frozen=True)
class Method:
    estimator: Literal["screening", "default", "pseudo-likelihood"] = "screening"
    constraint: Literal[
        "frobenius", "max", "nuclear", "l1", "spectral", "group", "column-sum", "row-sum", "none"
    ] = "frobenius"
    radius: float | None = None  # unset: the norm of the truth
    rank: int | None = None  # in place of the nuclear norm, which relaxes it
    max_iterations: int = 100
    # The second is taken as it stands after `max_iterations` steps, converged or not.
    solver: Literal["newton", "projected-gradient"] = "newton"


def _coordinates(data: Data) -> int:
    return 2 if data.model == "polynomial" else data.dim


def _parameters(data: Data) -> int:
    return 2 * data.dim if data.model == "polynomial" else data.dim * (data.dim + 1) // 2


def check(data: Data, method: Method) -> None:
    require_positive(data, "dim", "n", "bins", "strength")
    require_positive(method, "radius", "rank", "max_iterations")
    if method.rank:
        alone = (method.constraint, method.radius, method.solver) == ("nuclear", None, "newton")
        require(alone, "rank", "takes the place of the nuclear constraint's radius and solver")
        require(method.rank <= min(true_theta(data).shape), "rank", "is above theta's shorter side")
    symmetric = data.model != "polynomial"
    keeps = BALLS.get(method.constraint, NormBall).keeps_symmetry
    require(keeps or not symmetric, "constraint", "is for the polynomial model")
    suits = method.estimator == "screening" and method.constraint != "none"
    require(suits or method.solver == "newton", "solver", "needs screening and a constraint")
    require(data.n > _parameters(data), "n", f"must exceed the {_parameters(data)} parameters")
    require(
        data.sampler != "gaussian" or (data.model, data.support) == ("banded", "box"),
        "sampler",
        "'gaussian' needs the banded model on the box, which alone is a truncated Gaussian",
    )
    if data.sampler == "grid":
        require(data.bins >= 3, "bins", "must be at least 3")
        require(
            data.bins ** _coordinates(data) <= MAX_GRID_CELLS,
            "bins",
            f"{data.bins} bins in {_coordinates(data)} dimensions make more than "
            f"{MAX_GRID_CELLS:,} cells; use fewer, or the rejection sampler",
        )


def cost(data: Data, method: Method) -> Cost:
    width = _coordinates(data) + _parameters(data)
    steps = 1 if method.solver == "newton" else 1 + method.max_iterations / 20
    if (data.model, data.support, data.sampler) == ("star", "box", "rejection"):
        steps += 2.0 ** (data.dim - 1)  # Each dimension about halves the share that is accepted.
    return Cost(
        0.01 + 2e-8 * steps * data.n * width, 8 * data.n * _coordinates(data), 16 * data.n * width
    )


def true_theta(data: Data) -> Array:
    index = np.arange(data.dim)
    distance = np.abs(index[:, None] - index)
    if data.model == "star":
        theta = ((distance == 0) | (index[:, None] == 0) | (index == 0)) / np.sqrt(data.dim)
    elif data.model == "banded":
        theta = -0.1 - 0.4 * (distance == 0) - 0.2 * (distance == 1) - 0.1 * (distance == 2)
    else:
        theta = np.outer(0.5**index, [1, 0.8])
    return data.strength * theta


@cache
def family(data: Data) -> Family:
    """With the grid sampler the grid is the support, so the statistics are centred on it."""
    dim = _coordinates(data)
    supports = {"l1-ball": L1Ball(dim=dim), "l2-ball": L2Ball(dim=dim), "box": Box(-1, 1, dim)}
    support: Support = supports[data.support]
    if data.sampler == "grid":
        support = discretize(support, data.bins)
    if data.model == "polynomial":
        return Family(support, Monomials([[[i, 1], [i, 2]] for i in range(1, data.dim + 1)]))
    return Family(support, Quadratic())


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    theta = true_theta(data)
    if data.sampler == "gaussian":
        gaussian = TruncatedGaussian(np.zeros(data.dim), -2 * theta, Box(-1, 1, data.dim))
        return {"x": gaussian.rejection(data.n, rng)}
    return {"x": family(data).sample(theta, data.n, rng)}


def _fit(sample: Arrays, data: Data, method: Method) -> Any:
    ball = BALLS.get(method.constraint)
    constraint = ball(method.radius or ball.norm(true_theta(data))) if ball else None
    return fit_family(
        sample["x"],
        family(data),
        method=None if method.estimator == "default" else method.estimator,
        constraint=Rank(method.rank) if method.rank else constraint,
        max_iterations=method.max_iterations,
        solver=method.solver,
    )


def theta_answer(fit: Any) -> Arrays:
    if not fit.converged:
        raise EstimationError("did not converge")
    return {"estimate": fit.theta, "se": fit.se}


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """Theta, as a matrix."""
    return true_theta(data)


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    fit = _fit(sample, data, method)
    return theta_answer(fit) if method.solver == "newton" else fit.theta


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    theta = true_theta(data)
    fit = _fit(sample, data, method)
    return {
        "error": np.linalg.norm(fit.theta - theta),
        "effective_share": fit.effective_sample_size / data.n,
        "iterations": fit.iterations,
        "converged": fit.converged or method.solver != "newton",
    }
