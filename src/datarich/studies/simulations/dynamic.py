"""Examples 3.7 and 3.9: standard normal unit effects z, a = z + noise, slope 1 and one lag."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.counterfactual.dynamic.fit import fit_dynamic_panel
from datarich.data.panel import Panel
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations.scoring import score

_BURN_IN = 20  # unobserved periods, so that the first outcome depends on the unit effect


@dataclass(frozen=True)
class Data:
    model: Literal["linear", "logit"] = "linear"
    units: int = 4000
    periods: int = 8
    lag: float = 0.5
    slope_spread: float = 0.0  # above zero, each unit has its own slope, which follows its effect


@dataclass(frozen=True)
class Method:
    pass


def check(data: Data, method: Method) -> None:
    require(data.units >= 50, "units", "must be at least 50")
    require(data.periods >= 4, "periods", "must be at least 4")
    require(data.model == "logit" or abs(data.lag) < 1, "lag", "must lie between -1 and 1")


def cost(data: Data, method: Method) -> Cost:
    each = 2e-5 if data.model == "logit" else 1e-6
    return Cost(
        0.02 + each * data.units * data.periods,
        16 * data.units * data.periods,
        2e8 + 2e3 * data.units * data.periods,
    )


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    effects, other = rng.standard_normal((2, data.units))
    slopes = 1 + data.slope_spread * (effects + other) / np.sqrt(2)
    a = effects + rng.standard_normal((_BURN_IN + data.periods, data.units))
    y = np.zeros_like(a)
    for t in range(len(a)):
        index = effects + slopes * a[t] + data.lag * y[t - 1]
        if data.model == "logit":
            y[t] = index + rng.logistic(size=data.units) > 0
        else:
            y[t] = index + rng.standard_normal(data.units)
    return {"outcomes": y[_BURN_IN:].T, "treatments": a[_BURN_IN:].T}


def _coefficients(sample: Arrays, data: Data) -> Any:
    slopes: Literal["unit", "common"] = "unit" if data.slope_spread else "common"
    return fit_dynamic_panel(
        Panel(**sample),
        link=data.model,
        fixed_effects="unit",
        lags=1,
        treatment_lags=0,
        slopes=slopes,
        allow="neither",
        basis=np.ones(data.periods),
    ).table()


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The mean slope on the treatment."""
    return 1.0


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return _coefficients(sample, data)[:1]


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    table = _coefficients(sample, data)
    return score("slope", table[:1], 1.0) | score("lag", table[1:], data.lag)
