"""Panels with hidden confounding, on which the default estimators are measured."""

import numpy as np

from datarich.core.arrays import Array
from datarich.studies.engine.protocol import Arrays


def thesis_design(
    rng: np.random.Generator,
    units: int,
    measurements: int,
    rank_propensity: int = 3,
    rank_outcome: int = 3,
    overlap: float = 0.05,
    scales: tuple[float, float] = (1.0, 2.0),
) -> Arrays:
    """Steps 1 to 4 of appendix 4.H: propensities and both mean outcomes."""
    rank = max(rank_propensity, rank_outcome)
    limits = (overlap**0.5, (1 - overlap) ** 0.5)
    shared = rng.uniform(*limits, (units, rank))
    assignment, *loadings = rng.uniform(*limits, (3, measurements, rank))
    propensity = shared[:, :rank_propensity] @ assignment[:, :rank_propensity].T / rank_propensity
    truth = {"propensity": propensity}
    basis, triangle = np.linalg.qr(shared)
    for arm, scale, loading in zip(("control", "treated"), scales, loadings, strict=True):
        left, values, right = np.linalg.svd(triangle @ loading.T, full_matrices=False)
        directions = basis @ left[:, :rank_outcome] @ right[:rank_outcome]
        truth[arm] = scale * values.sum() / rank_outcome * directions
    return truth


def strong_design(rng: np.random.Generator, units: int, measurements: int, rank: int) -> Arrays:
    """Outcomes that follow the same factors as the log odds of treatment."""
    u = rng.standard_normal((units, rank))
    v = rng.standard_normal((measurements, rank)) / np.sqrt(rank)
    z = rng.standard_normal((2, measurements, rank))
    control = 2 * u @ (v + 0.5 * z[0]).T
    return {
        "propensity": (1 / (1 + np.exp(-u @ v.T))).clip(0.05, 0.95),
        "control": control,
        "treated": control + 1 + 0.5 * u @ z[1].T,
    }


def autoregressive(rng: np.random.Generator, shape: tuple[int, ...], correlation: float) -> Array:
    """Standard normal noise, correlated along each row."""
    noise = rng.standard_normal(shape[::-1])
    for t in range(1, len(noise) if correlation else 0):
        noise[t] = correlation * noise[t - 1] + np.sqrt(1 - correlation**2) * noise[t]
    return noise.T
