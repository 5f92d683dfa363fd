"""Where eq. 3.12 goes as units are added, beside an estimator that converges.

The design is that of the study `joint`, with three outcomes: few enough for quadrature, and the
fewest that identify Theta beside a unit's own parameter.

Every estimator is told which outcomes are neighbours. `thesis` is eq. 3.12, and `limit` is the
minimiser of its expected loss, by quadrature. `known` is the same solver with each unit's c given
as a covariate, and `conditional` is this library's estimator.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Literal

import numpy as np
from scipy import optimize

from datarich.core.arrays import Array
from datarich.counterfactual.loss import exponents
from datarich.counterfactual.simultaneous.fit import MIN_UNITS, fit_counterfactuals
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations.theorems import joint
from datarich.studies.simulations.theorems.joint import ALPHA, BETA, chain, distance

_OUTCOMES = 3
_NODES = 10  # on either side of zero, where the loss has a kink
_BISECTIONS = 45


@dataclass(frozen=True)
class Data:
    n: int = 2000


@dataclass(frozen=True)
class Method:
    estimator: Literal["thesis", "limit", "known", "conditional"] = "thesis"


def check(data: Data, method: Method) -> None:
    require(data.n >= MIN_UNITS, "n", f"must be at least {MIN_UNITS}")


def cost(data: Data, method: Method) -> Cost:
    return Cost(0.1 + 3e-5 * data.n, 48 * data.n, 2e8 + 2000 * data.n)


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    return joint.generate(joint.Data(data.n, _OUTCOMES), truth, rng)


def _population(p: int) -> tuple[Array, Array]:
    """Nodes for the outcomes, and their chances with c integrated out."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    y = np.array(list(product(np.r_[nodes - 1, nodes + 1] / 2, repeat=p)))
    volumes = np.prod(list(product(np.tile(weights, 2), repeat=p)), axis=1)
    densities = volumes * np.exp(np.vecdot(y @ chain(p), y) + np.outer(nodes, y.sum(axis=1)))
    return y, weights / 2 @ (densities / densities.sum(axis=1, keepdims=True))


def _least_loss(y: Array, theta: Array) -> Array:
    """Eq. 3.11 for each unit at its best c. The loss is convex in c, so its slope is bisected."""
    terms = np.exp(exponents(y, 0, theta, 0, 1 / 3))
    lower = np.full((len(y), 1), -ALPHA)
    upper = np.full((len(y), 1), ALPHA)
    for _ in range(_BISECTIONS):
        c = (lower + upper) / 2
        falling = np.vecdot(terms * np.exp(-c * y), y)[:, None] > 0
        lower = np.where(falling, c, lower)
        upper = np.where(falling, upper, c)
    return np.vecdot(terms, np.exp(-lower * y))


@cache
def limit(p: int) -> Array:
    """The Theta that minimises the expected loss, with each row's l1 norm at most beta."""
    y, chances = _population(p)

    def matrix(entries: Array) -> Array:
        return np.diag(entries[:p]) + np.diag(entries[p:], 1) + np.diag(entries[p:], -1)

    signs = np.array(list(product([-1, 1], repeat=p)))
    least = optimize.minimize(
        lambda entries: chances @ _least_loss(y, matrix(entries)),
        np.zeros(2 * p - 1),
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda e: BETA - (signs @ matrix(e)).ravel()},
        options={"ftol": 1e-12},
    )
    return matrix(least.x)


def _conditional(y: Array, rng: np.random.Generator) -> Array:
    """It needs an intervention, and so is given one that touches no outcome."""
    stated: Any = {"outcome_pattern": 1, "intervention_pattern": np.zeros((_OUTCOMES, 1), bool)}
    stated |= {"basis": np.ones((_OUTCOMES, 1)), "bounds": (-1, 1), "ordered": False}
    fit = fit_counterfactuals(y, rng.standard_normal((len(y), 1)), seed=rng, **stated)
    return fit.interactions[:, :_OUTCOMES]


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    true = chain(_OUTCOMES)
    if method.estimator == "limit":
        theta = limit(_OUTCOMES)
    elif method.estimator == "conditional":
        theta = _conditional(sample["y"], rng)
    else:
        theta = joint.fit(sample, true != 0, method.estimator == "known").model.quadratic
    results = {"interaction_error": distance(theta, true)}
    if method.estimator == "thesis":
        results["distance_from_limit"] = distance(theta, limit(_OUTCOMES))
    return results
