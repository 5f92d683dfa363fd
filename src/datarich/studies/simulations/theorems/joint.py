"""Theorems 3.1 and 3.2 and Corollary 3.1, for eq. 3.12 on the simplest design that they cover.

Outcomes on [-1, 1] form a chain with diagonal -1 and neighbours 0.3. A unit's theta is a constant
c, uniform on [-1, 1], as in Example 3.1 with k = 1. There are no interventions or covariates: given
those, y_t and a y_t are collinear, which would break Assumption 3.2.

To tell the code from the theorem, the same solver is also given each unit's c as a covariate, in
place of a parameter.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous import gibbs
from datarich.counterfactual.simultaneous.joint import fit_joint
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.variables import Range, Variables
from datarich.studies.engine.protocol import Arrays, Cost, require

_ALPHA = 6.0  # the bounds of section 3.7.2
_BETA = 4.0
_SCORED = 200  # units whose means are compared
_TOLERANCE = 0.01  # the Monte Carlo error of those means


@dataclass(frozen=True)
class Data:
    n: int = 2000
    outcomes: int = 16


@dataclass(frozen=True)
class Method:
    pass


def check(data: Data, method: Method) -> None:
    require(data.n >= _SCORED, "n", f"must be at least {_SCORED}")
    require(data.outcomes >= 4, "outcomes", "must be at least 4")


def cost(data: Data, method: Method) -> Cost:
    cells = data.n * data.outcomes
    return Cost(0.3 + 1.5e-5 * cells, 16 * cells, 2e8 + 600 * cells)


def _chain(p: int) -> Array:
    return 0.3 * (np.eye(p, k=1) + np.eye(p, k=-1)) - np.eye(p)


def _variables(values: Array, p: int) -> Variables:
    return Variables.natural(values, [Range(-1, 1)] * p, p)


def _true_model(y: Array) -> Model:
    p = y.shape[1]
    return Model.from_matrix(_variables(y, p), _chain(p), np.zeros(p), np.ones((p, 1)))


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    c = rng.uniform(-1, 1, (data.n, 1))
    model = _true_model(rng.uniform(-1, 1, (data.n, data.outcomes)))
    y = gibbs.draws(model, model.variables.values, c, rng)
    return {"y": model.variables.natural_outcomes(y), "c": c}


def _means(model: Model, c: Array, rng: np.random.Generator) -> Array:
    """The first units' expected outcomes. On [-1, 1] the model's units are the natural ones."""
    state = model.variables.values[:, :_SCORED].copy()
    return gibbs.moments(model, state, c[None, :_SCORED], _TOLERANCE, rng).mean[:, 0]


def _fit(values: Array, p: int, *, pooled: bool) -> Any:
    allowed = np.ones((p, values.shape[1]), bool)
    limits: Any = {"alpha": _ALPHA, "beta": _BETA, "sparse": False, "pooled": pooled}
    return fit_joint(_variables(values, p), np.ones((p, 1)), allowed, **limits)


def _error(model: Model) -> float:
    return np.linalg.norm(model.quadratic - _chain(len(model.quadratic)), axis=1).max()


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    fit = _fit(sample["y"], data.outcomes, pooled=False)
    known = _fit(np.hstack([sample["y"], sample["c"]]), data.outcomes, pooled=True)
    c = fit.posterior.mean
    misses = _means(fit.model, c, rng) - _means(_true_model(sample["y"]), sample["c"], rng)
    return {
        "interaction_error": _error(fit.model),
        "known_error": _error(known.model),
        "unit_mse": np.mean((c - sample["c"]) ** 2),
        "outcome_mse": np.mean(misses**2),
    }
