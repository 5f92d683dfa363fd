"""A known effect, planted in a user's own outcomes under a chosen pattern of treatment."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

from datarich.core.arrays import Array
from datarich.core.errors import ConfigError, InputError
from datarich.data.panel import Panel
from datarich.data.source import PanelSource
from datarich.studies.engine.protocol import Arrays, require
from datarich.studies.estimators import att_of_panel
from datarich.studies.simulations.scoring import judge

_FACTORS = 3  # of the outcomes, which confound
_SHORTEST = 4  # units or periods


@dataclass(frozen=True)
class Data:
    """The first four name a long table and its columns, as `datarich effects` takes them."""

    file: str
    unit: str
    measurement: str
    outcome: str
    treatment: str | None = None  # a real one. Units that ever have it are left out.
    pattern: Literal["cells", "spells", "staggered", "block"] = "spells"
    share: float = 0.4  # of cells that are treated, or of units that adopt
    keep: float = 0.9  # the chance that a spell goes on without a new draw
    confounding: float = 0.0  # log odds of treatment, for each sd of the outcomes' factors
    effect: float = 0.2  # in standard deviations of the outcome
    # The rest say how to read the file, as those options of `datarich effects` do.
    adopted: str | None = None
    average_rows: bool = False
    order: str | None = None  # "rows", "none", or the periods with commas between them
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None


ADDED = ("adopted", "average_rows", "order", "sheet", "encoding", "decimal")


@dataclass(frozen=True)
class Method:
    estimator: Literal["default", "difference", "two-way-fixed-effects", "imputation"] = "default"


_ADOPTIONS = ("staggered", "block")


@dataclass(frozen=True)
class _Untreated:
    """`outcomes` are units by periods, with a mean of 0 and a standard deviation of 1."""

    outcomes: Array
    panel: Panel


@cache
def _read(source: PanelSource) -> _Untreated:
    panel = source.panel()
    y = panel.outcomes[~(np.nan_to_num(panel.treatments) != 0).any(axis=1)]
    y = y[~np.isnan(y).all(axis=1)]
    if min(y.shape) < _SHORTEST or not np.nanstd(y):
        raise InputError(
            f"it needs outcomes that vary, in {_SHORTEST} or more untreated units and periods; "
            f"there are {y.shape[0]} and {y.shape[1]}"
        )
    return _Untreated((y - np.nanmean(y)) / np.nanstd(y), panel)


def _untreated(data: Data) -> _Untreated:
    source = PanelSource(
        file=data.file,
        unit=(data.unit,),
        measurement=data.measurement,
        outcome=data.outcome,
        treatment=data.treatment,
        adopted=data.adopted,
        average_rows=data.average_rows,
        order=() if data.order is None else (data.order,),
        sheet=data.sheet,
        encoding=data.encoding,
        decimal=data.decimal,
    )
    return _read(source)


def outcomes(data: Data) -> Array:
    return _untreated(data).outcomes


def notes(data: Data) -> list[str]:
    return [f"{data.file}: {note}" for note in _untreated(data).panel.notes]


def check(data: Data, method: Method) -> None:
    require(0 < data.share < 1, "share", "must lie between 0 and 1")
    require(0 <= data.keep < 1, "keep", "must be from 0 to below 1")
    try:
        panel = _untreated(data).panel
        if data.pattern != "cells":
            panel.gaps()  # which is an error if the periods have no order
    except InputError as error:
        raise ConfigError("file", str(error)) from None


def files(data: Data, method: Method) -> list[str]:
    return [data.file]


def _factors(y: Array) -> Array:
    """The leading principal components of the outcomes less each period's mean, with an sd of 1."""
    masked = np.ma.masked_invalid(y)
    centred = masked - masked.mean(axis=0)
    left, values, right = np.linalg.svd(centred.filled(0), full_matrices=False)
    hidden = left[:, :_FACTORS] * values[:_FACTORS] @ right[:_FACTORS]
    return hidden / (hidden.std() or 1)


def assign(y: Array, data: Data, rng: np.random.Generator) -> Array:
    """A fixed number adopt: in the second half, or together for the last quarter."""
    units, periods = y.shape
    log_odds = np.full(y.shape, logit(data.share))
    if data.confounding:
        log_odds += data.confounding * _factors(y)
    if data.pattern in _ADOPTIONS:
        keenness = log_odds[:, periods // 2 :].mean(axis=1) + rng.logistic(size=units)
        adopts = keenness.argsort().argsort() >= np.clip(
            round(units * (1 - data.share)), 1, units - 1
        )
        start = rng.integers(periods // 2, periods, units)
        if data.pattern == "block":
            start[:] = periods - periods // 4
        return adopts[:, None] & (np.arange(periods) >= start[:, None])
    treated = rng.random(y.shape) < expit(log_odds)
    for t in range(1, periods if data.pattern == "spells" else 0):
        treated[:, t] = np.where(rng.random(units) < data.keep, treated[:, t - 1], treated[:, t])
    return treated


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    treated = assign(outcomes(data), data, rng)
    return {"outcomes": outcomes(data) + data.effect * treated, "treatments": treated}


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The effect, which is the same in every cell."""
    return data.effect


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    read = _untreated(data).panel
    panel = Panel(**sample, measurements=read.positions, ordered=read.ordered)
    return att_of_panel(panel, method.estimator)


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    return judge("att", answer(sample, data, method, truth, rng), data.effect)
