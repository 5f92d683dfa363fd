"""Simpson's paradox on made-up insulin data (Figure 1.1).

Type 1 patients take more insulin and have higher blood sugar, while insulin lowers it in both.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.studies.engine.protocol import Arrays, Cost, require


@dataclass(frozen=True)
class Data:
    patients: int = 200
    effect: float = -2.0  # mg/dL of blood sugar for each daily unit of insulin


@dataclass(frozen=True)
class Method:
    pass


def check(data: Data, method: Method) -> None:
    require(data.patients >= 6, "patients", "must be at least 6, to fit a line to each type")


def cost(data: Data, method: Method) -> Cost:
    return Cost(1e-3, 24 * data.patients, 200 * data.patients)


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    kind = np.arange(data.patients) % 2
    extra = rng.normal(0, 5, data.patients)
    sugar = 130 + 70 * kind + data.effect * extra + rng.normal(0, 9, data.patients)
    return {"kind": kind, "insulin": 25 + 22 * kind + extra, "sugar": sugar}


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The effect of a daily unit of insulin."""
    return data.effect


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    """The slope within types."""
    design = np.c_[sample["insulin"], sample["kind"], 1 - sample["kind"]]
    return np.linalg.lstsq(design, sample["sugar"])[0][0]


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    groups = {"pooled": slice(None), "type_0": sample["kind"] == 0, "type_1": sample["kind"] == 1}
    return sample | {
        f"slope_{name}": np.polyfit(sample["insulin"][rows], sample["sugar"][rows], 1)[0]
        for name, rows in groups.items()
    }
