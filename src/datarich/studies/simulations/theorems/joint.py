"""Theorem 3.1 and Corollary 3.1, for eq. 3.12 on the simplest design that they cover.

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
from datarich.counterfactual.simultaneous.fitted import Fitted
from datarich.counterfactual.simultaneous.joint import fit_joint
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.variables import Range, Variables
from datarich.studies.engine.protocol import Arrays, Cost, require

ALPHA = 6.0  # the bounds of section 3.7.2
BETA = 4.0


@dataclass(frozen=True)
class Data:
    n: int = 2000
    outcomes: int = 16


@dataclass(frozen=True)
class Method:
    pass


def check(data: Data, method: Method) -> None:
    require(data.n >= 2, "n", "must be at least 2")
    require(data.outcomes >= 4, "outcomes", "must be at least 4")


def cost(data: Data, method: Method) -> Cost:
    cells = data.n * data.outcomes
    return Cost(0.3 + 1.5e-5 * cells, 16 * cells, 2e8 + 600 * cells)


def chain(p: int) -> Array:
    return 0.3 * (np.eye(p, k=1) + np.eye(p, k=-1)) - np.eye(p)


def _variables(values: Array, p: int) -> Variables:
    return Variables.natural(values, [Range(-1, 1)] * p, p)


def _true_model(y: Array) -> Model:
    p = y.shape[1]
    return Model.from_matrix(_variables(y, p), chain(p), np.zeros(p), np.ones((p, 1)))


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    c = rng.uniform(-1, 1, (data.n, 1))
    model = _true_model(rng.uniform(-1, 1, (data.n, data.outcomes)))
    y = gibbs.draws(model, model.variables.values, c, rng)
    return {"y": model.variables.natural_outcomes(y), "c": c}


def fit(sample: Arrays, allowed: Array, known: bool) -> Fitted:
    """Eq. 3.12, for the `allowed` entries of Theta. If c is `known`, it is a covariate."""
    p = len(allowed)
    values = np.hstack([sample["y"], sample["c"]]) if known else sample["y"]
    allowed = np.hstack([allowed, np.ones((p, int(known)), bool)])
    limits: Any = {"alpha": ALPHA, "beta": BETA, "sparse": False, "pooled": known}
    return fit_joint(_variables(values, p), np.ones((p, 1)), allowed, **limits)


def distance(theta: Array, other: Array) -> float:
    """In the (2, infinity) norm of the theorem."""
    return np.linalg.norm(theta - other, axis=1).max()


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    p = data.outcomes
    thesis, known = (fit(sample, np.ones((p, p), bool), given) for given in (False, True))
    return {
        "interaction_error": distance(thesis.model.quadratic, chain(p)),
        "known_error": distance(known.model.quadratic, chain(p)),
        "unit_mse": np.mean((thesis.posterior.mean - sample["c"]) ** 2),
    }
