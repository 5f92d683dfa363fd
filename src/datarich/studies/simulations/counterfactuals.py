"""Eq. 3.4 with hidden confounding: each unit's coefficients drive its interventions and outcomes.

Outcomes form a chain with diagonal -1 and neighbours 0.3, Phi(y, a) is 0.5 I, D has a constant and
cosines, c is uniform on [-1, 1], and a = tanh(Dc + noise). The effect is that of moving every
intervention from -0.5 to 0.5.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous import gibbs
from datarich.counterfactual.simultaneous.fit import fit_counterfactuals
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.patterns import cosines
from datarich.counterfactual.simultaneous.posterior import Posterior
from datarich.counterfactual.simultaneous.prediction import predict
from datarich.counterfactual.simultaneous.terms import term
from datarich.counterfactual.simultaneous.unit_posterior import fit_units
from datarich.counterfactual.simultaneous.variables import Range, Variables
from datarich.studies.engine.protocol import Arrays, Cost, require

Design = Literal["chain", "network", "binary", "mixed", "unbounded", "third-order", "sparse-basis"]
_SCORED = 1000  # units whose counterfactuals are compared with the truth
_USED = 2  # vectors that a unit uses of a sparse basis


@dataclass(frozen=True)
class Data:
    design: Design = "chain"
    n: int = 16_000
    outcomes: int = 32
    k: int = 1


@dataclass(frozen=True)
class Method:
    estimator: Literal["conditional", "joint", "pooled"] = "conditional"


HIDDEN = ("coefficients",)


def check(data: Data, method: Method) -> None:
    require(data.n >= 50, "n", "must be at least 50")
    require(data.outcomes >= 8 and data.outcomes % 4 == 0, "outcomes", "must be 8, 12, 16, ...")
    require(1 <= data.k < data.outcomes / 2, "k", "must be at least 1, and under half of outcomes")
    thesis = data.design != "unbounded"
    require(thesis or method.estimator == "conditional", "estimator", "cannot fit this design")


def cost(data: Data, method: Method) -> Cost:
    cells = data.n * data.outcomes
    return Cost(1 + 4e-6 * cells * (2 + data.k**0.5), 16 * cells, 2e8 + 600 * cells)


def interactions(data: Data) -> Array:
    """Theta. A network is squares of four users in a ring, who feel their neighbours' products."""
    p = data.outcomes
    links = np.eye(p, k=1)
    if data.design == "network":
        square = np.zeros((4, 4))
        square[[0, 0, 1, 2], [1, 2, 3, 3]] = 1
        bridge = np.outer(np.eye(4)[3], np.eye(4)[0])
        links = np.kron(np.eye(p // 4), square) + np.kron(np.roll(np.eye(p // 4), 1, 1), bridge)
    links = links + links.T
    spillover = 0.2 * links * (data.design == "network")
    coupling = 0.15 if data.design in ("binary", "mixed") else 0.3
    return np.hstack([coupling * links - np.eye(p), 0.5 * np.eye(p) + spillover])


def true_model(data: Data, y: Array, a: Array) -> Model:
    p = data.outcomes
    interval = Range(-1, 1)
    flag = Range(-1, 1, (-1, 1))
    ranges = {
        "binary": [flag] * p,
        "mixed": [interval, flag] * (p // 2),
        "unbounded": [Range(-np.inf, np.inf)] * p,
    }.get(data.design, [interval] * p)
    variables = Variables.natural(np.hstack([y, a]), ranges, p)
    model = Model.from_matrix(variables, interactions(data), np.zeros(p), cosines(p, data.k))
    if data.design != "third-order":
        return model
    higher = {term(t, *rows): size for t in range(p) for rows, size in _higher(t, p).items()}
    return replace(
        model, terms=[*model.terms, *higher], theta=np.r_[model.theta, [*higher.values()]]
    )


def _higher(t: int, p: int) -> dict[tuple[int, int], float]:
    return {(t, t): 0.5, (t, p + t): -0.6, (p + t, p + t): 0.6}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    coefficients = rng.uniform(-1, 1, (data.n, data.k))
    if data.design == "sparse-basis":
        coefficients *= 2 * (rng.random((data.n, data.k)).argsort(axis=1) < _USED)
    fields = coefficients @ cosines(data.outcomes, data.k).T
    a = np.tanh(fields + rng.standard_normal(fields.shape))
    model = true_model(data, np.sign(a), a)
    y = gibbs.draws(model, model.variables.values, coefficients, rng)
    return {"y": model.variables.natural_outcomes(y), "a": a, "coefficients": coefficients}


def _sparsity(data: Data) -> int | None:
    return _USED if data.design == "sparse-basis" else None


def _fit(sample: Arrays, data: Data, method: Method, rng: np.random.Generator) -> Any:
    return fit_counterfactuals(
        sample["y"],
        sample["a"],
        basis=cosines(data.outcomes, data.k),
        sparsity=_sparsity(data),
        bounds=None if data.design == "unbounded" else (-1, 1),
        order=3 if data.design == "third-order" else 2,
        method=method.estimator,
        seed=rng,
    )


def _scored(data: Data) -> Array:
    return np.arange(min(_SCORED, data.n))


def _means(data: Data, model: Model, posterior: Posterior, tolerance: float) -> Array:
    """The scored units' expected outcomes under each of the two doses."""
    rows = _scored(data)
    plans = (np.full((len(rows), data.outcomes), dose) for dose in (0.5, -0.5))
    return np.array([predict(model, posterior, plan, rows, tolerance, 0).mean for plan in plans])


def _true_means(sample: Arrays, data: Data, model: Model) -> Array:
    exact = np.zeros((data.n, data.k, data.k))
    return _means(data, model, Posterior(sample["coefficients"], exact, np.eye(data.k)), 0.005)


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The expected outcomes of the first 1,000 units, if every intervention were 0.5."""
    return _true_means(sample, data, true_model(data, sample["y"], sample["a"]))[0]


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return _fit(sample, data, method, rng).what_if(0.5, units=_scored(data))


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    rows = _scored(data)
    fit = _fit(sample, data, method, rng)
    model = true_model(data, sample["y"], sample["a"])
    true = _true_means(sample, data, model)
    found = np.array([fit.expected_outcomes(dose, units=rows) for dose in (0.5, -0.5)])
    results = {
        "effect_ratio": np.mean(found[0] - found[1]) / np.mean(true[0] - true[1]),
        "counterfactual_mse": np.mean((found - true) ** 2),
        "field_error": np.mean((fit.fields - sample["coefficients"] @ model.basis.T) ** 2),
    }
    if data.design in ("chain", "network", "sparse-basis"):
        errors = np.linalg.norm(fit.interactions - interactions(data), axis=1)
        results["theta_error"] = errors.max()  # the (2, infinity) norm of Theorem 3.1
    if method.estimator == "conditional":
        table = fit.what_if(0.5, units=rows)
        cells = true[0].ravel()
        results["cell_coverage"] = np.mean((table["lower"] <= cells) & (cells <= table["upper"]))
        oracle = _means(data, model, fit_units(model, rng, _sparsity(data)), 0.01)
        results["oracle_variance"] = np.mean((oracle - true) ** 2)
    return results
