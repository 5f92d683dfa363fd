"""A known effect, planted in a user's own outcomes under a chosen pattern of treatment."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

from datarich.core.arrays import Array, ratio
from datarich.core.errors import ConfigError, InputError
from datarich.data.panel import Panel
from datarich.data.source import PanelSource
from datarich.effects.design import recognise
from datarich.studies.engine.protocol import Arrays, require
from datarich.studies.estimators import Name, att_of_panel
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
    effect: float = 0.2  # in the outcome's units, or standard deviations if it is standardized
    # The rest say how to read the file, as those options of `datarich effects` do.
    adopted: str | None = None
    average_rows: bool = False
    order: str | None = None  # "rows", "none", or the periods with commas between them
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    missing: str | None = None  # COLUMN=VALUE, with commas between several
    as_is: str | None = None  # columns, likewise
    # A planned test, as `datarich power` takes it. Each takes the place of a setting above.
    treated_units: int | None = None  # of `share`
    duration: int | None = None  # of `pattern`: units adopt together, for so many last periods
    lift: float | None = None  # of `effect`: a percentage of each treated cell's outcome
    standardize: bool | None = None  # By default outcomes keep their units only in a planned test.

    @property
    def planned(self) -> bool:
        return (self.treated_units, self.duration, self.lift) != (None, None, None)

    @property
    def adoption(self) -> str | None:
        """How units adopt the treatment, if they do."""
        if self.duration is None and self.pattern in ("staggered", "block"):
            return self.pattern
        return None if (self.duration, self.treated_units) == (None, None) else "block"


ADDED = (
    "adopted",
    "average_rows",
    "order",
    "sheet",
    "encoding",
    "decimal",
    "missing",
    "as_is",
    "treated_units",
    "duration",
    "lift",
    "standardize",
)


@dataclass(frozen=True)
class Method:
    estimator: Name = "default"


@dataclass(frozen=True)
class Untreated:
    """A panel's units that are never treated or never change, with all their columns."""

    panel: Panel

    @classmethod
    def of(cls, panel: Panel) -> "Untreated":
        change = recognise(panel)[1]
        rows = panel.observations() if change is None else change.rows
        kept = rows.by_unit(rows.treated) == 0
        panel = panel.subset(
            kept & ~np.isnan(panel.outcomes).all(axis=1), np.ones(panel.shape[1], bool)
        )
        y = panel.outcomes
        if min(y.shape) < _SHORTEST or not np.nanstd(y):
            raise InputError(
                f"it needs outcomes that vary, in {_SHORTEST} or more untreated units and periods; "
                f"there are {y.shape[0]} and {y.shape[1]}"
            )
        return cls(panel)

    @property
    def outcomes(self) -> Array:
        return self.panel.outcomes

    def until(self, end: int) -> "Untreated":
        """With only the periods before that."""
        units, periods = self.panel.shape
        return Untreated(self.panel.subset(np.ones(units, bool), np.arange(periods) < end))

    def panel_of(self, outcomes: Array, treatments: Array) -> Panel:
        rows = self.panel.observations()
        cells = rows.unit, rows.time
        planted = replace(rows, outcomes=outcomes[cells], treatments=1.0 * treatments[cells])
        return self.panel.with_observations(planted)


@cache
def _read(source: PanelSource, standardize: bool) -> Untreated:
    untreated = Untreated.of(source.panel())
    if not standardize:
        return untreated
    rows = untreated.panel.observations()
    sd = np.nanstd(rows.outcomes)
    rows = replace(rows, outcomes=(rows.outcomes - np.nanmean(rows.outcomes)) / sd)
    if rows.variances is not None:
        rows = replace(rows, variances=rows.variances / sd**2)
    return Untreated(untreated.panel.with_observations(rows))


def _untreated(data: Data) -> Untreated:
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
        missing=tuple(data.missing.split(",")) if data.missing else (),
        as_is=tuple(data.as_is.split(",")) if data.as_is else (),
    )
    return _read(source, not data.planned if data.standardize is None else data.standardize)


def outcomes(data: Data) -> Array:
    return _untreated(data).outcomes


def notes(data: Data) -> list[str]:
    return [f"{data.file}: {note}" for note in _untreated(data).panel.notes]


def problems(untreated: Untreated, data: Data) -> dict[str, str]:
    """What is wrong with each setting of a planned test."""
    units, periods = untreated.outcomes.shape
    problems = {}
    if data.treated_units is not None and not 0 < data.treated_units < units - 1:
        problems["treated_units"] = f"must be from 1 to {units - 2}, to leave two controls"
    if data.duration is not None and not 0 < data.duration < periods - 1:
        problems["duration"] = f"must be from 1 to {periods - 2}, to leave two earlier periods"
    if data.lift is not None and np.nanmin(untreated.outcomes) < 0:
        problems["lift"] = "is a percentage, so it needs outcomes that are never negative"
    return problems


def check(data: Data, method: Method) -> None:
    require(0 < data.share < 1, "share", "must lie between 0 and 1")
    require(0 <= data.keep < 1, "keep", "must be from 0 to below 1")
    try:
        untreated = _untreated(data)
        if data.pattern != "cells" or data.adoption:
            untreated.panel.gaps()  # which is an error if the periods have no order
    except InputError as error:
        raise ConfigError("file", str(error)) from None
    for name, problem in problems(untreated, data).items():
        raise ConfigError(name, problem)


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
    if data.adoption:
        keenness = log_odds[:, periods // 2 :].mean(axis=1) + rng.logistic(size=units)
        controls = np.clip(round(units * (1 - data.share)), 1, units - 1)
        if data.treated_units is not None:
            controls = units - data.treated_units
        adopts = keenness.argsort().argsort() >= controls
        start = rng.integers(periods // 2, periods, units)
        if data.adoption == "block":
            start[:] = periods - (data.duration or periods // 4)
        return adopts[:, None] & (np.arange(periods) >= start[:, None])
    treated = rng.random(y.shape) < expit(log_odds)
    for t in range(1, periods if data.pattern == "spells" else 0):
        treated[:, t] = np.where(rng.random(units) < data.keep, treated[:, t - 1], treated[:, t])
    return treated


def effects(untreated: Untreated, data: Data, treated: Array) -> Array:
    """What treatment adds to each cell."""
    return treated * (data.effect if data.lift is None else untreated.outcomes * data.lift / 100)


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    untreated = _untreated(data)
    treated = assign(untreated.outcomes, data, rng)
    return {
        "outcomes": untreated.outcomes + effects(untreated, data, treated),
        "treatments": treated,
    }


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """The mean effect in the treated cells."""
    if data.lift is None:
        return data.effect
    treated = sample["treatments"]
    untreated = _untreated(data)
    rows = untreated.panel_of(effects(untreated, data, treated), treated).observations()
    weights = rows.weighted(rows.complete & rows.treated)
    return ratio(weights @ np.nan_to_num(rows.outcomes), weights.sum()).item()


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return att_of_panel(_untreated(data).panel_of(**sample), method.estimator)


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    return judge("att", answer(sample, data, method, truth, rng), target(sample, data, truth))
