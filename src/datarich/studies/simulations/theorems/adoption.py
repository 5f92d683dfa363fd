"""Proposition 4.5: Cross-Fitted-Regression on Examples 4.1 and 4.2.

A unit's one factor is its chance p, which is uniform on [0.1, 0.5]. Its mean outcomes are p times a
period's loading, uniform on [2, 4] under control and on [4, 6] under treatment. The noise has an
sd of 1/2. The effect is that in the last of three periods after adoption begins.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.core.inference import Estimates
from datarich.effects.cells import Cells
from datarich.effects.thesis.cross_regression import CrossFittedRegression
from datarich.effects.thesis.doubly_robust import DoublyRobust
from datarich.studies.engine.protocol import Arrays, Cost, require

_AFTER = 3
_NOISE = 0.5


@dataclass(frozen=True)
class Data:
    example: Literal["single-time", "different-times"] = "single-time"  # 4.1 and 4.2
    units: int = 1000
    before: int = 20


@dataclass(frozen=True)
class Method:
    pass


TRUTH = ("units", "before")


def check(data: Data, method: Method) -> None:
    require(data.units >= 100, "units", "must be at least 100")
    require(data.before >= 2, "before", "must be at least 2")


def cost(data: Data, method: Method) -> Cost:
    return Cost(
        0.005 + 5e-8 * data.units * data.before,
        16 * data.units * data.before,
        100 * data.units * data.before,
    )


def draw_truth(rng: np.random.Generator, units: int, before: int) -> Arrays:
    chance = rng.uniform(0.1, 0.5, units)
    control, treated = rng.uniform(2, 4, (2, before + _AFTER))
    return {
        "chance": chance,
        "control": np.outer(chance, control),
        "treated": np.outer(chance, treated + 2),
    }


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    wait: Any = rng.geometric(truth["chance"]) - 1
    if data.example == "single-time":
        wait = np.where(wait, _AFTER, 0)
    treated = np.arange(-data.before, _AFTER) >= wait[:, None]
    means = np.where(treated, truth["treated"], truth["control"])
    return {"outcomes": rng.normal(means, _NOISE), "treatments": treated}


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    """Under Assumption 4.4 a unit's estimates are uncorrelated with its own noise."""
    single = data.example == "single-time"
    cells = Cells.of(sample["outcomes"], sample["treatments"])
    fitted = CrossFittedRegression(1, "linear" if single else "geometric").nuisances(cells, rng)
    columns = DoublyRobust(cells, fitted).effects("ate", None)
    last = Estimates.from_scores(columns.means[1] - columns.means[0], columns.scores)
    error = last.estimate[-1] - np.mean(truth["treated"] - truth["control"], axis=0)[-1]
    propensity = 1 - (1 - truth["chance"]) ** (1 if single else _AFTER)
    eta = sample["treatments"][:, -1] - propensity
    return {
        "propensity_noise_correlation": np.corrcoef(fitted.propensity[:, -1] - propensity, eta)[
            0, 1
        ],
        "outcome_noise_correlation": np.corrcoef((fitted.treated - truth["treated"])[:, -1], eta)[
            0, 1
        ],
        "bias": error,
        "coverage": abs(error) <= last.margin(0.95)[-1],
    }
