"""The estimators of a family beside the maximum likelihood estimate, on section 2.7's models."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.family.fit import fit_family
from datarich.family.losses.likelihood import Likelihood
from datarich.family.proximal_newton import minimize
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive
from datarich.studies.simulations import family as models

_SUPPORTS: dict[str, Any] = {"star": "l1-ball", "banded": "box", "polynomial": "l2-ball"}


@dataclass(frozen=True)
class Data:
    model: Literal["star", "banded", "polynomial"] = "banded"
    dim: int = 7
    n: int = 10_000
    strength: float = 1.0


@dataclass(frozen=True)
class Method:
    estimator: Literal["default", "screening", "score-matching", "pseudo-likelihood"] = "default"


TRUTH = ("model", "dim", "strength")


def check(data: Data, method: Method) -> None:
    require_positive(data, "dim", "strength")
    require(data.n >= 10 * data.dim**2, "n", "must be at least 10 times the square of dim")


def cost(data: Data, method: Method) -> Cost:
    slow = 20 if method.estimator == "pseudo-likelihood" else 1
    return Cost(
        0.05 + slow * 1e-7 * data.n * data.dim**2,
        8 * data.n * data.dim,
        2e8 + 20 * data.n * data.dim**2,
    )


def _model(model: Any, dim: int, strength: float, n: int) -> models.Data:
    sampler: Any = "gaussian" if model == "banded" else "rejection"
    return models.Data(model, dim, n, _SUPPORTS[model], sampler, strength=strength)


def draw_truth(rng: np.random.Generator, model: str, dim: int, strength: float) -> Arrays:
    """The likelihood's normaliser, as exact draws whose mean is corrected by far more of them."""
    data = _model(model, dim, strength, 50_000)
    basis = models.family(data).basis
    draws = (basis.values(models.generate(data, {}, rng)["x"]) for _ in range(80))
    statistics = next(draws)
    mean = np.mean([values.mean(axis=1) for values in draws], axis=0)
    return {"statistics": statistics + (mean - statistics.mean(axis=1))[:, None]}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    return models.generate(_model(data.model, data.dim, data.strength, data.n), truth, rng)


def _fit(sample: Arrays, data: Data, method: Method) -> Any:
    family = models.family(_model(data.model, data.dim, data.strength, data.n))
    estimator = None if method.estimator == "default" else method.estimator
    return fit_family(sample["x"], family, method=estimator)


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """Theta, as a matrix."""
    return models.true_theta(_model(data.model, data.dim, data.strength, data.n))


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return models.theta_answer(_fit(sample, data, method))


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    model = _model(data.model, data.dim, data.strength, data.n)
    family = models.family(model)
    theta = models.true_theta(model)
    x = sample["x"]
    fit = _fit(sample, data, method)
    # Tilting draws from the truth gives the MLE's distance from the truth.
    tilt = minimize(
        Likelihood(truth["statistics"], *family.basis.moments(x), len(x)), family.basis, None, 1e-6
    )
    assert tilt is not None
    table = fit.table()
    entries = family.basis.from_theta(theta) / family.basis.scale
    return {
        "theta_mse": ((fit.theta - theta) ** 2).sum(),
        "oracle_variance": tilt.coordinates @ tilt.coordinates,
        "theta_coverage": ((table["lower"] <= entries) & (entries <= table["upper"])).mean(),
        "converged": fit.converged,
    }
