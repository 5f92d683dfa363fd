"""How well the screening fit's intervals cover as the density exp(tilt * x) on [-1, 1] steepens."""

from dataclasses import dataclass

import numpy as np

import datarich as dr

FAMILY = dr.Family(dr.Box(-1, 1), dr.Monomials([[1]]))


@dataclass(frozen=True)
class Data:
    tilt: float = 1.0
    n: int = 2000


@dataclass(frozen=True)
class Method:
    level: float = 0.95


def cost(data: Data, method: Method) -> dr.Cost:
    return dr.Cost(seconds=0.01, sample_bytes=8 * data.n, memory_bytes=1e8)


def generate(data: Data, truth: dict, rng: np.random.Generator) -> dict:
    return {"x": FAMILY.sample([data.tilt], data.n, rng)}


def estimate(
    sample: dict, data: Data, method: Method, truth: dict, rng: np.random.Generator
) -> dict:
    fit = dr.fit_family(sample["x"], FAMILY, method="screening")
    row = fit.table(level=method.level).iloc[0]
    return {
        "covered": row["lower"] <= data.tilt <= row["upper"],
        "width": row["upper"] - row["lower"],
        "converged": fit.converged,
    }
