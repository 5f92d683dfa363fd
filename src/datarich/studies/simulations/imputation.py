"""Covariates measured with error in half of the units (section 3.7.2)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.core.errors import EstimationError
from datarich.counterfactual.covariates.fit import impute_covariates
from datarich.distributions.gaussian import TruncatedGaussian
from datarich.distributions.supports import Box
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive

_ALPHA = 6
_DENSITY = 0.6  # a row's mean non-zeros off the diagonal; with many more, some row passes four
_MOST_DRAWS = 5000


@dataclass(frozen=True)
class Data:
    dim: int = 16  # outcomes, as many interventions, and the covariates
    covariates: int = 4
    n: int = 2048
    kappa: float = 0.15  # of Proposition 3.4
    row_norm: float = 4.0  # the largest l1 norm of a row of the true Theta
    error_low: float = 0.9  # measurement errors are uniform between these two
    error_high: float = 1.0
    sweeps: int = 10  # of the Gibbs sampler
    # With "printed", the matrix is scikit-learn's own, and `row_norm` counts a row's non-zeros.
    matrix: Literal["constructed", "printed"] = "constructed"


@dataclass(frozen=True)
class Method:
    alpha: float = 6.0
    beta: float | None = 4.0  # unset: the largest l1 norm of a row of the truth
    error_bound: float | None = None  # unset: alpha


TRUTH = ("dim", "covariates", "kappa", "row_norm", "matrix")
ADDED = ("matrix",)
HIDDEN = ("errors",)


def check(data: Data, method: Method) -> None:
    require_positive(data, "covariates", "kappa", "row_norm", "sweeps")
    require_positive(method, "alpha", "beta", "error_bound")
    require(data.n >= 4, "n", "must be at least 4")
    require(data.error_low <= data.error_high, "error_low", "must be at most error_high")
    require(
        (data.dim - data.covariates) % 2 == 0 and data.dim > 3 * data.covariates,
        "dim",
        f"{data.dim} less {data.covariates} covariates must split evenly into outcomes and "
        "interventions, with more outcomes than covariates",
    )
    if data.matrix == "printed":
        return
    strength = _coupling((data.dim - data.covariates) // 2, data.covariates, data.kappa)[1]
    require(np.isfinite(strength), "kappa", f"{data.kappa} cannot be reached at dim {data.dim}")
    require(strength < data.row_norm, "row_norm", f"must exceed {strength:.3g} at this kappa")


def cost(data: Data, method: Method) -> Cost:
    cells = data.n * data.dim
    return Cost(0.02 + 1e-6 * cells, 8 * cells, 80 * cells)


def _coupling(p_y: int, p_v: int, kappa: float) -> tuple[np.ndarray, float]:
    """Signs that tie each outcome to one covariate, and the size at which they give `kappa`."""
    t = np.arange(p_y)
    signs = np.zeros((p_y, p_v))
    signs[t, t % p_v] = (-1.0) ** (t // p_v + t % p_v)
    if kappa >= 1:
        return signs, np.inf
    # D'D - kappa p_y I, with D = [1, -2 b signs], is singular where its Schur complement is.
    totals = signs.sum(axis=0)
    least = np.linalg.eigvalsh(signs.T @ signs - np.outer(totals, totals) / (p_y * (1 - kappa)))[0]
    return signs, np.sqrt(kappa * p_y / (4 * least)) if least > 0 else np.inf


def _printed(
    rng: np.random.Generator, dim: int, covariates: int, kappa: float, entries: float
) -> np.ndarray:
    """The first of scikit-learn's draws that has the printed constants, read so that they agree.

    Its largest entry is alpha = 6, a row has at most beta `entries`, and D has all coordinates.
    """
    from sklearn.datasets import make_sparse_spd_matrix

    for _ in range(_MOST_DRAWS):
        seed = int(rng.integers(2**32))
        matrix = make_sparse_spd_matrix(dim, alpha=1 - _DENSITY / dim, random_state=seed)
        matrix *= _ALPHA / np.abs(matrix).max()
        design = np.column_stack([np.ones(dim), -2 * matrix[:, -covariates:]])
        least = np.linalg.eigvalsh(design.T @ design)[0]
        if np.count_nonzero(matrix, axis=1).max() <= entries and least >= kappa * dim:
            return matrix
    raise EstimationError(f"none of {_MOST_DRAWS:,} draws has this kappa and this row_norm")


def draw_truth(
    rng: np.random.Generator,
    dim: int,
    covariates: int,
    kappa: float,
    row_norm: float,
    matrix: str = "constructed",
) -> Arrays:
    """A positive definite P, for the density exp(1'x - x'Px) of x = (y, a, v)."""
    from sklearn.datasets import make_sparse_spd_matrix

    if matrix == "printed":
        return {"quadratic": _printed(rng, dim, covariates, kappa, row_norm)}
    p_y = (dim - covariates) // 2
    signs, strength = _coupling(p_y, covariates, kappa)
    cross = strength * np.vstack([signs, np.zeros_like(signs)])
    sparse = make_sparse_spd_matrix(
        2 * p_y, alpha=1 - 1 / p_y, norm_diag=True, random_state=int(rng.integers(2**32))
    )
    sparse *= (row_norm - strength) / np.abs(sparse[:p_y]).sum(axis=1).max()
    corner = cross.T @ np.linalg.solve(sparse, cross) + np.eye(covariates)
    return {"quadratic": np.block([[sparse, cross], [cross.T, corner]])}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    precision = 2 * truth["quadratic"]
    mean = np.linalg.solve(precision, np.ones(data.dim))
    x = TruncatedGaussian(mean, precision, Box(-1, 1, data.dim)).gibbs(
        data.n, rng, sweeps=data.sweeps
    )
    errors = rng.uniform(data.error_low, data.error_high, (data.n, data.covariates))
    errors[data.n // 2 :] = 0
    x[:, -data.covariates :] += errors
    return {"x": x, "errors": errors}


def _clean(data: Data) -> np.ndarray:
    return np.arange(data.n) >= data.n // 2


def _fit(sample: Arrays, data: Data, method: Method, truth: Arrays) -> Any:
    p_y = (data.dim - data.covariates) // 2
    y, a, v = np.split(sample["x"], [p_y, 2 * p_y], axis=1)
    options: Any = {"bounds": (-1, 1), "method": "two-stage"} | vars(method)
    options["beta"] = method.beta or float(np.abs(truth["quadratic"][:p_y]).sum(axis=1).max())
    return impute_covariates(y, a, v, clean=_clean(data), **options)


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The measurement errors in the first half of the units, which alone have any."""
    return sample["errors"][~_clean(data)]


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    fit = _fit(sample, data, method, truth)
    if not fit.converged:
        raise EstimationError("did not converge")
    return fit.errors[~_clean(data)]


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    p_y = (data.dim - data.covariates) // 2
    clean = _clean(data)
    fit = _fit(sample, data, method, truth)
    assert fit.fields is not None and fit.interactions is not None
    interactions = -truth["quadratic"][:p_y]
    fields = 1 - 2 * sample["errors"] @ interactions[:, -data.covariates :].T
    misses = ((fit.errors - sample["errors"]) ** 2).sum(axis=1)
    uncorrected = (sample["errors"] ** 2).sum(axis=1)
    return {
        "interaction_error": np.linalg.norm(fit.interactions - interactions, axis=1).max(),
        "worst_field_error": ((fit.fields - fields) ** 2).mean(axis=1).max(),
        "worst_covariate_error": misses.max(),
        "mean_covariate_error": misses[~clean].mean(),
        "worst_uncorrected_error": uncorrected.max(),
        "mean_uncorrected_error": uncorrected[~clean].mean(),
        "converged": fit.converged,
    }
