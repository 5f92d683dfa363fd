"""Chapter 3's two models, with no options, on panels that break each assumption in turn.

Unless a design says otherwise, a unit's confounder c is standard normal, its treatment is c / 2
plus noise, and its outcome is c, half of the treatment, and noise. The question is the effect of a
treatment of 1 against 0 throughout the second half of the periods, averaged over that half.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, suggestion
from datarich.counterfactual.dynamic.fit import fit_dynamic_panel
from datarich.counterfactual.simultaneous.fit import fit_counterfactuals
from datarich.data.panel import Panel
from datarich.studies.engine.protocol import Arrays, Cost, require

_BURN_IN = 30  # unobserved periods, so that a panel starts in mid-course
_POPULATION = 100_000  # units, whose mean effect is the truth
_FAR = 0.25  # An answer is wrong if it is off by this share, with an interval that misses.
TRUTH = ("design", "periods")


@dataclass(frozen=True)
class Process:
    outcome: Literal["normal", "binary", "counts"] = "normal"
    slope: float = 0.5
    persistence: tuple[float, float] = (0, 0)  # the slopes on the last two outcomes
    feedback: float = 0.0  # of the last outcome, on the treatment
    walk: float = 0.0  # the step of a random walk in the confounder
    trend: float = 0.0  # the spread of the units' trends in it, per period
    factor: float = 0.0  # the size of a factor in it, whose loadings have no order
    unequal: float = 0.0  # the spread of the units' slopes
    dosing: float = 0.0  # that of the log of their doses' spreads, which follow their slopes
    serial: float = 0.0  # the noise's autocorrelation
    error: float = 0.0  # the spread of further noise, which does not carry over
    treatment: Literal["dose", "on-off", "adopted"] = "dose"
    missing: float = 0.0


DESIGNS = {
    "static": Process(),
    "persistent": Process(persistence=(0.5, 0)),
    "logit": Process("binary", 1, (1, 0)),
    "feedback": Process(slope=-0.5, persistence=(0.5, 0), feedback=0.3),
    "unit-slopes": Process(slope=1, unequal=0.5),
    "unit-trends": Process(trend=0.2),
    "counts": Process("counts", 0.3),
    "drift": Process(walk=0.5),
    "slopes-follow-dose": Process(slope=1, persistence=(0.5, 0), unequal=0.5, dosing=0.5),
    "adoption": Process(treatment="adopted"),
    "serial-errors": Process(persistence=(0.5, 0), serial=0.5),
    "noisy-outcome": Process(persistence=(0.9, 0), error=1),
    "logit-feedback": Process("binary", 1, (1, 0), feedback=1),
    "persistent-trends": Process(persistence=(0.5, 0), trend=0.2),
    "factor": Process(factor=1),
    # The estimators were not tuned on those below.
    "two-lags-feedback": Process(slope=-0.5, persistence=(0.5, 0.2), feedback=0.3),
    "on-off-feedback": Process(slope=-1, persistence=(0.5, 0), feedback=0.3, treatment="on-off"),
    "slopes-feedback-gaps": Process(
        slope=-1, persistence=(0.5, 0), feedback=0.2, unequal=0.4, missing=0.05
    ),
    "persistent-drift": Process(persistence=(0.5, 0), walk=0.5),
}


@dataclass(frozen=True)
class Data:
    design: str = "static"
    units: int = 300
    periods: int = 10


@dataclass(frozen=True)
class Method:
    model: Literal["dynamic", "simultaneous"] = "dynamic"


HIDDEN = ("effects",)


def check(data: Data, method: Method) -> None:
    require(data.design in DESIGNS, "design", suggestion(data.design, DESIGNS))
    require(data.units >= 50, "units", "must be at least 50")
    require(data.periods >= 6, "periods", "must be at least 6")
    complete = method.model == "dynamic" or not DESIGNS[data.design].missing
    require(complete, "model", "must be dynamic for a design with missing cells")


def cost(data: Data, method: Method) -> Cost:
    cells = data.units * data.periods
    return Cost(0.1 + 5e-5 * cells, 16 * cells, 4e8 + 3e3 * cells)


def _unit_effects(process: Process, hidden: Array, slopes: Array, last: Array) -> Array:
    """Each unit's true answer, from its confounders in the second half and its `last` outcome."""
    means = []
    for dose in (1, 0):
        path = [0 * last, last]
        for confounder in hidden:
            index = confounder + slopes * dose
            if process.outcome == "binary":
                after_one = expit(index + process.persistence[0])
                path.append(path[-1] * after_one + (1 - path[-1]) * expit(index))
            elif process.outcome == "counts":
                path.append(np.exp(index))
            else:
                path.append(index + np.dot(process.persistence, path[:-3:-1]))
        means.append(np.mean(path[2:], axis=0))
    return means[0] - means[1]


def _simulate(process: Process, units: int, periods: int, rng: np.random.Generator) -> Arrays:
    levels, trends, scores, traits = rng.standard_normal((4, units))
    shape = _BURN_IN + periods, units
    hidden = levels + process.factor * rng.standard_normal((shape[0], 1)) * scores
    hidden[_BURN_IN:] += process.trend * np.arange(periods)[:, None] * trends
    hidden[_BURN_IN:] += process.walk * rng.standard_normal((periods, units)).cumsum(axis=0)
    slopes = process.slope + process.unequal * traits
    starts = _BURN_IN + rng.integers(2, 3 * periods // 2, units)
    y, a, noise = np.zeros((3, *shape))
    for t in range(shape[0]):
        a[t] = hidden[t] / 2 + process.feedback * y[t - 1]
        a[t] += np.exp(process.dosing * traits) * rng.standard_normal(units)
        if process.treatment != "dose":
            a[t] = a[t] > 0 if process.treatment == "on-off" else t >= starts
        growth = 1 + (t - starts) * (process.treatment == "adopted")
        index = hidden[t] + slopes * growth * a[t] + np.dot(process.persistence, y[[t - 1, t - 2]])
        noise[t] = process.serial * noise[t - 1] + rng.standard_normal(units)
        if process.outcome == "binary":
            y[t] = index + rng.logistic(size=units) > 0
        else:
            y[t] = rng.poisson(np.exp(index)) if process.outcome == "counts" else index + noise[t]
    middle = _BURN_IN + periods // 2
    effects = _unit_effects(process, hidden[middle:], slopes, y[middle - 1])
    if process.treatment == "adopted":
        effects *= (1 + len(hidden[middle:])) / 2
    y += process.error * rng.standard_normal(shape)
    y[rng.random(shape) < process.missing] = np.nan
    return {"outcomes": y[_BURN_IN:].T, "treatments": a[_BURN_IN:].T, "effects": effects}


def draw_truth(rng: np.random.Generator, design: str, periods: int) -> Arrays:
    return {"effect": _simulate(DESIGNS[design], _POPULATION, periods, rng)["effects"].mean()}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """With each unit's true answer, which the estimator does not see."""
    return _simulate(DESIGNS[data.design], data.units, data.periods, rng)


def _effects(sample: Arrays, data: Data, method: Method) -> Callable[[str], Any]:
    """The table of effects "overall", or by "unit"."""
    panel = Panel(sample["outcomes"], sample["treatments"])
    late = np.arange(data.periods) >= data.periods // 2
    plans = np.where(late, 1, np.nan), np.where(late, 0, np.nan)
    fit: Any
    dynamic = method.model == "dynamic"
    if dynamic:
        fit = fit_dynamic_panel(panel)
    else:
        fit = fit_counterfactuals(panel.outcomes, panel.treatments, ordered=True)
    return partial(fit.effects, *plans, measurements=late, from_history=dynamic)


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The answer to the question, in the population."""
    return truth["effect"]


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return _effects(sample, data, method)("overall")


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    names = "average_coverage", "average_bias", "average_width", "unit_coverage"
    refused = {"average_right": 0.0, "average_refused": 1.0, "average_wrong": 0.0}
    refused |= dict.fromkeys(names, np.nan)
    try:
        effects = _effects(sample, data, method)
        row = effects("overall").iloc[0]
        units = effects("unit")
    except EstimationError:
        return refused
    if np.isnan(row["se"]):
        return refused
    effect = float(truth["effect"])
    covers = float(row["lower"] <= effect <= row["upper"])
    error = row["estimate"] / effect - 1
    covered = (units["lower"] <= sample["effects"]) & (sample["effects"] <= units["upper"])
    return {
        "average_right": covers,
        "average_refused": 0.0,
        "average_wrong": (1 - covers) * (abs(error) > _FAR),
        "average_coverage": covers,
        "average_bias": error,
        "average_width": row["upper"] - row["lower"],
        "unit_coverage": covered[units["se"].notna()].mean(),
    }
