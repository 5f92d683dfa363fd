"""Quantiles of the population's last outcome under a plan, which section 3.9 leaves to future work.

"simultaneous" is the chain of the study `counterfactuals`, with every intervention at 0.5. In
"dynamic", a unit's level drives its dose and its outcome, half of which carries over, the noise is
skewed, and the last two doses are 1.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.fit import fit_dynamic_panel
from datarich.counterfactual.simultaneous import gibbs
from datarich.counterfactual.simultaneous.fit import fit_counterfactuals
from datarich.data.panel import Panel
from datarich.studies.engine.protocol import Arrays, Cost, require
from datarich.studies.simulations import counterfactuals

_PROBABILITIES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_OUTCOMES = 8
_BURN_IN = 20
_POPULATION = 200_000  # units, whose quantiles are the truth
TRUTH = ("model",)


@dataclass(frozen=True)
class Data:
    model: Literal["simultaneous", "dynamic"] = "dynamic"
    n: int = 1000


@dataclass(frozen=True)
class Method:
    pass


def check(data: Data, method: Method) -> None:
    require(data.n >= 200, "n", "must be at least 200")


def cost(data: Data, method: Method) -> Cost:
    return Cost(0.2 + 3e-4 * data.n, 130 * data.n, 4e8 + 2e4 * data.n)


def _plan(model: str) -> Array:
    last = np.arange(_OUTCOMES) >= _OUTCOMES - 2
    return np.where(last, 1, np.nan) if model == "dynamic" else np.full(_OUTCOMES, 0.5)


def _dynamic(n: int, plan: Array, rng: np.random.Generator) -> Arrays:
    levels = rng.standard_normal(n)
    a = levels / 2 + rng.standard_normal((_BURN_IN + _OUTCOMES, n))
    a[_BURN_IN:] = np.where(np.isnan(plan)[:, None], a[_BURN_IN:], plan[:, None])
    y = levels + a / 2 + rng.standard_exponential(a.shape)
    for t in range(1, len(y)):
        y[t] += y[t - 1] / 2
    return {"y": y[_BURN_IN:].T, "a": a[_BURN_IN:].T}


def draw_truth(rng: np.random.Generator, model: str) -> Arrays:
    if model == "dynamic":
        last = _dynamic(_POPULATION, _plan(model), rng)["y"][:, -1]
    else:
        a = np.tile(_plan(model), (_POPULATION, 1))
        starts = rng.choice([-1.0, 1.0], a.shape)
        chain = counterfactuals.true_model(counterfactuals.Data(outcomes=_OUTCOMES), starts, a)
        coefficients = rng.uniform(-1, 1, (_POPULATION, 1))
        last = gibbs.draws(chain, chain.variables.values, coefficients, rng)[-1]
    return {"quantiles": np.quantile(last, _PROBABILITIES)}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    if data.model == "dynamic":
        return _dynamic(data.n, np.full(_OUTCOMES, np.nan), rng)
    sample = counterfactuals.generate(counterfactuals.Data(n=data.n, outcomes=_OUTCOMES), {}, rng)
    return {"y": sample["y"], "a": sample["a"]}


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The quantiles at 0.1, 0.25, 0.5, 0.75 and 0.9."""
    return truth["quantiles"]


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    fit: Any
    if data.model == "dynamic":
        fit = fit_dynamic_panel(Panel(sample["y"], sample["a"]), ignore_checks=True)
    else:
        patterns: Any = {"intervention_pattern": 0, "outcome_pattern": 1, "ordered": False}
        fit = fit_counterfactuals(
            sample["y"], sample["a"], bounds=(-1, 1), ignore_checks=True, seed=rng, **patterns
        )
    return fit.quantiles(_plan(data.model), _PROBABILITIES, measurements=[_OUTCOMES - 1], seed=rng)


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    table = answer(sample, data, method, truth, rng)
    quantiles = truth["quantiles"]
    return {
        "error": np.sqrt(np.mean((table["estimate"] - quantiles) ** 2)),
        "coverage": np.mean((table["lower"] <= quantiles) & (quantiles <= table["upper"])),
    }
