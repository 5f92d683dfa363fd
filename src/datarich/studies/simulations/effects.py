"""Average effects under latent factor confounding (section 4.6 and appendix 4.H)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from datarich.core.arrays import Array, row_blocks
from datarich.core.inference import Estimates
from datarich.effects.cells import Cells
from datarich.effects.thesis.crossfit import CrossFittedSVD
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances, true_standard_errors
from datarich.studies.engine.answers import LEVEL, PARTS
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive
from datarich.studies.simulations.designs import thesis_design


@dataclass(frozen=True)
class Data:
    units: int = 500
    measurements: int = 500
    rank_propensity: int = 3
    rank_outcome: int = 3
    overlap: float = 0.05  # lambda: propensities lie between it and 1 - it
    control_scale: float = 1.0  # c(0)
    treated_scale: float = 2.0  # c(1)
    noise: float = 1.0  # the noise's standard deviation over that of the mean outcomes
    noise_df: float | None = (
        None  # Student's t with so many degrees of freedom, in place of a normal
    )
    noise_ratio: float = 1.0  # the noisiest unit's standard deviation over the quietest one's


@dataclass(frozen=True)
class Method:
    estimator: Literal["cross-fitted-svd", "oracle", "default"] = "cross-fitted-svd"
    fit_rank_propensity: int | None = None  # unset: the ranks of Proposition 4.4
    fit_rank_control: int | None = None
    fit_rank_treated: int | None = None
    clip: float = 0.05
    precision: Literal["double", "single"] = "single"


ADDED = ("noise_df", "noise_ratio")
ANY_METHOD = {"estimator": "default"}
TRUTH = (
    "units",
    "measurements",
    "rank_propensity",
    "rank_outcome",
    "overlap",
    "control_scale",
    "treated_scale",
)


def _ranks(data: Data, method: Method) -> tuple[int, int, int]:
    return (
        method.fit_rank_propensity or data.rank_propensity,
        method.fit_rank_control or data.rank_outcome * (data.rank_propensity + 1),
        method.fit_rank_treated or data.rank_outcome * data.rank_propensity,
    )


def check(data: Data, method: Method) -> None:
    given = "fit_rank_propensity", "fit_rank_control", "fit_rank_treated"
    require_positive(data, *TRUTH, "noise")
    require_positive(method, *given)
    require((data.noise_df or 0) > 2 or data.noise_df is None, "noise_df", "must be above 2")
    require(data.noise_ratio >= 1, "noise_ratio", "must be at least 1")
    require(data.overlap < 0.5, "overlap", "must be below 0.5")
    require(0 < method.clip <= 0.5, "clip", "must be above 0 and at most 0.5")
    for name in given if method.estimator == "default" else ():
        require(getattr(method, name) is None, name, "is not a setting of the default estimator")
    block = min(data.units, data.measurements) // 2
    larger = "rank_propensity" if data.rank_propensity > data.rank_outcome else "rank_outcome"
    for name, rank in zip(given, _ranks(data, method), strict=True):
        require(
            rank <= block or method.estimator == "default",
            name if getattr(method, name) else larger,
            f"needs a completion of rank {rank}, but with {data.units} units and "
            f"{data.measurements} measurements a block's shorter side is {block}",
        )
    require(getattr(data, larger) <= 2 * block, larger, "must not exceed the panel's shorter side")


def cost(data: Data, method: Method) -> Cost:
    cells = data.units * data.measurements
    seconds = 0.005 + cells * (1e-7 + 3e-11 * min(data.units, data.measurements))
    if method.estimator == "default":
        seconds = 0.02 + 5e-7 * cells * data.rank_outcome
    return Cost(seconds, 9 * cells, 160 * cells, result_bytes=20 * data.measurements)


def draw_truth(
    rng: np.random.Generator,
    units: int,
    measurements: int,
    rank_propensity: int,
    rank_outcome: int,
    overlap: float,
    control_scale: float,
    treated_scale: float,
) -> Arrays:
    scales = control_scale, treated_scale
    truth = thesis_design(rng, units, measurements, rank_propensity, rank_outcome, overlap, scales)
    truth |= {f"{arm}_sd": truth[arm].std() for arm in ("control", "treated")}
    truth["effect"] = (truth["treated"] - truth["control"]).mean(axis=0)
    truth["se"] = true_standard_errors(
        truth["propensity"], truth["control_sd"], truth["treated_sd"]
    )
    return truth


def _unit_noise(data: Data) -> Array:
    """A column of factors with a mean square of 1, whose logarithms are evenly spread.

    Steps of the golden ratio scatter them, so that both halves of the panel have all sizes.
    """
    places = np.argsort(np.argsort(np.arange(data.units) * (5**0.5 - 1) / 2 % 1))
    factors = np.geomspace(1, data.noise_ratio, data.units)[places, None]
    return factors / np.sqrt(np.mean(factors**2))


def _true_se(data: Data, truth: Arrays) -> Array:
    if data.noise_ratio == 1:
        return data.noise * truth["se"]
    spreads = (data.noise * _unit_noise(data) * truth[f"{a}_sd"] for a in ("control", "treated"))
    return true_standard_errors(truth["propensity"], *spreads)


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """Steps 5 and 6. Each cell shows one potential outcome, so one draw of noise serves both."""
    shape = truth["propensity"].shape
    treatments = np.empty(shape, bool)
    outcomes = np.empty(shape)
    for rows in row_blocks(shape):
        chances = truth["propensity"][rows]
        treatments[rows] = rng.random(chances.shape) < chances
    spreads = data.noise * np.array([truth["control_sd"], truth["treated_sd"]])
    factors = _unit_noise(data)
    for rows in row_blocks(shape):
        block = rng.standard_normal(out=outcomes[rows])
        if data.noise_df:  # with a variance of 1
            block *= np.sqrt((data.noise_df - 2) / rng.chisquare(data.noise_df, block.shape))
        if data.noise_ratio > 1:
            block *= factors[rows]
        # Products with the treatments take half the time of np.where, which branches at random.
        a = treatments[rows].astype(float)
        block *= spreads[0] + (spreads[1] - spreads[0]) * a
        control = truth["control"][rows]
        block += control + (truth["treated"][rows] - control) * a
    return {"outcomes": outcomes, "treatments": treatments}


def _columns(sample: Arrays, data: Data, method: Method, truth: Arrays) -> Arrays:
    """Each measurement's doubly robust `estimate`, `se`, `lower` and `upper`, `oi` and `ipw`."""
    if method.estimator == "default":
        # Imported here, so that a change to the default repeats none of the thesis's trials.
        from datarich.data.panel import Panel
        from datarich.effects.fit import treatment_effects

        table = treatment_effects(Panel(**sample)).table("measurement", "ate")
        return {name: table[name].to_numpy() for name in (*PARTS, "df", "oi", "ipw")}
    dtype = np.float32 if method.precision == "single" else np.float64
    cells = Cells.of(sample["outcomes"].astype(dtype), sample["treatments"])
    if method.estimator == "oracle":
        nuisances = Nuisances(truth["propensity"], truth["control"], truth["treated"])
    else:
        svd = CrossFittedSVD(_ranks(data, method), method.clip, precision=method.precision)
        nuisances = svd.nuisances(cells)
    effects = DoublyRobust(cells, nuisances).effects("ate", None)
    dr = Estimates.from_scores(effects.means[1] - effects.means[0], effects.scores)
    return dr.interval(LEVEL) | effects.details


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """Each measurement's ATE."""
    return truth["effect"]


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    columns = _columns(sample, data, method, truth)
    return {name: columns[name] for name in (*PARTS, "df")}


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    columns = _columns(sample, data, method, truth)
    effect = truth["effect"]
    estimates = {"dr": columns["estimate"], "oi": columns["oi"], "ipw": columns["ipw"]}
    errors = {name: value - effect for name, value in estimates.items()}
    return {
        **{f"rmse_{name}": np.sqrt(np.mean(error**2)) for name, error in errors.items()},
        "coverage": np.mean((columns["lower"] <= effect) & (effect <= columns["upper"])),
        **{f"errors_{name}": error.astype(np.float32) for name, error in errors.items()},
        "se": columns["se"].astype(np.float32),
        "true_se": _true_se(data, truth).astype(np.float32),
    }
