"""The performance measures of Morris, White and Crowther (2019), with Monte Carlo errors.

Trial i has the error e_i = estimate - target. For a vector target, each of e_i, e_i^2, se_i^2 and
the others is first averaged over the entries that have a number, since only trials are independent.

    bias            mean e_i
    rmse            sqrt(mean e_i^2)
    spread          sqrt(sum (e_i - bias)^2 / (n - 1)), with each entry's own bias
    se_over_spread  sqrt(mean se_i^2) / spread
    coverage        share of intervals that hold the target
    width           mean (upper - lower)
    power           share of intervals that exclude 0
    failed          share of entries, in all trials, with no estimate

Each is a smooth function of means, so its error is sd(psi_i) / sqrt(n), for its influence function
psi. That is their formula for bias, rmse and the shares. For the spreads it is theirs if the errors
are normal, and still holds if not. A paired difference has the difference of two influences.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from datarich.core.arrays import Array

EXTRA = "mean_"  # begins the name of the mean of anything else that a method returns
_PARTS = ("target", "estimate", "se", "lower", "upper")


@dataclass(frozen=True)
class Measured:
    """`influence` has a value for each trial, which is NaN if the trial has no part in it."""

    value: float
    influence: Array
    share: bool = False

    @property
    def used(self) -> Array:
        return ~np.isnan(self.influence)

    @property
    def mc_se(self) -> float:
        return float(np.nanstd(self.influence, ddof=int(not self.share)) / np.sqrt(self.used.sum()))

    @property
    def cautious_se(self) -> float:
        """With two more of each outcome (Agresti and Coull, 1998), so that luck ends no run."""
        if not self.share:
            return self.mc_se
        return Measured(0, np.r_[self.value + self.influence, 0, 0, 1, 1], True).mc_se


@dataclass(frozen=True)
class Answers:
    """One method's answers in one cell, with a row for each trial and NaN for what is lacking.

    `extras` are what else it returned, such as a p-value.
    """

    target: Array
    estimate: Array
    se: Array
    lower: Array
    upper: Array
    extras: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, results: Sequence[Mapping[str, Any]], extras: Iterable[str] = ()) -> "Answers":
        size = max(np.size(result.get("target", 0)) for result in results)
        parts = {name: np.full((len(results), size), np.nan) for name in (*_PARTS, *extras)}
        for name, part in parts.items():
            for row, result in zip(part, results, strict=True):
                row[:] = result.get(name)
        for name in ("target", "estimate"):
            parts[name][np.isinf(parts[name])] = np.nan
        lacking = np.isnan(parts["estimate"] - parts["target"])
        for name in ("se", "lower", "upper"):
            parts[name][lacking] = np.nan
        return cls._of_parts(parts)

    @classmethod
    def _of_parts(cls, parts: Mapping[str, Array]) -> "Answers":
        extras = {name: part for name, part in parts.items() if name not in _PARTS}
        return cls(**{name: parts[name] for name in _PARTS}, extras=extras)

    @property
    def parts(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _PARTS} | dict(self.extras)

    def only(self, trials: Array) -> "Answers":
        return self._of_parts({name: part[trials] for name, part in self.parts.items()})

    @property
    def errors(self) -> Array:
        return self.estimate - self.target

    def holds(self, value: Array | float) -> Array:
        """1 where the interval holds the value, 0 where not, and NaN where there is none."""
        inside = (self.lower <= value) & (value <= self.upper)
        return np.where(np.isnan(self.lower) | np.isnan(self.upper), np.nan, inside)


def _average(values: Array, axis: int) -> Array:
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def mean(values: Array, *, share: bool = False) -> Measured | None:
    """Of a number or a row for each trial. A standard error needs two trials."""
    values = _average(values, 1) if values.ndim > 1 else values
    if (~np.isnan(values)).sum() < 2:
        return None
    if np.isinf(values).any():
        return Measured(np.inf, np.where(np.isnan(values), np.nan, 0))
    return Measured(float(np.nanmean(values)), values - np.nanmean(values), share)


def _root(square: Measured | None) -> Measured | None:
    if square is None or not square.value:
        return square
    return Measured(square.value**0.5, square.influence / (2 * square.value**0.5))


def _spread(answers: Answers) -> Measured | None:
    errors = answers.errors
    counts = (~np.isnan(errors)).sum(axis=0)
    unbiased = counts / np.where(counts > 1, counts - 1, np.nan)
    return _root(mean(unbiased * (errors - _average(errors, 0)) ** 2))


def _se_over_spread(answers: Answers) -> Measured | None:
    errors = np.where(np.isnan(answers.se), np.nan, answers.estimate)
    se = _root(mean(answers.se**2))
    spread = _spread(Answers(answers.target, errors, answers.se, answers.lower, answers.upper))
    if se is None or spread is None or not spread.value or np.isinf(se.value):
        return None
    ratio = se.value / spread.value
    return Measured(ratio, (se.influence - ratio * spread.influence) / spread.value)


def _failed(answers: Answers) -> Measured | None:
    """An entry with no target is not asked for, unless the whole trial failed."""
    asked = ~np.isnan(answers.target) | np.isnan(answers.target).all(axis=1, keepdims=True)
    return mean(np.where(asked, np.isnan(answers.estimate), np.nan), share=True)


Measure = Callable[[Answers], Measured | None]  # None if fewer than two trials have what it needs

MEASURES: dict[str, Measure] = {
    "bias": lambda answers: mean(answers.errors),
    "rmse": lambda answers: _root(mean(answers.errors**2)),
    "coverage": lambda answers: mean(answers.holds(answers.target), share=True),
    "spread": _spread,
    "se_over_spread": _se_over_spread,
    "width": lambda answers: mean(answers.upper - answers.lower),
    "power": lambda answers: mean(1 - answers.holds(0), share=True),
    "failed": _failed,
}


def of_extra(name: str) -> Measure:
    return lambda answers: mean(answers.extras[name])


def of_each_trial(function: Callable[[dict[str, Any]], Any]) -> Measure:
    """The mean of a user's function of each trial that has an estimate."""

    def measure(answers: Answers) -> Measured | None:
        values = np.full(answers.target.shape, np.nan)
        parts = answers.parts
        for trial in np.flatnonzero(~np.isnan(answers.errors).all(axis=1)):
            found = function({name: part[trial].squeeze()[()] for name, part in parts.items()})
            values[trial] = found
        return mean(values, share=bool(np.isin(np.nan_to_num(values), (0, 1)).all()))

    return measure


def difference(measure: Measure, first: Answers, second: Answers) -> Measured | None:
    """The first's measure less the second's, on the trials in which both have it."""
    shared = np.arange(min(len(first.target), len(second.target)))
    for _ in range(2):  # to find those trials, and then on them
        one, other = (measure(answers.only(shared)) for answers in (first, second))
        if one is None or other is None or np.isinf([one.value, other.value]).any():
            return None
        both = one.used & other.used
        if both.all():
            break
        shared = shared[both]
    assert one is not None and other is not None
    return Measured(one.value - other.value, one.influence - other.influence, one.share)
