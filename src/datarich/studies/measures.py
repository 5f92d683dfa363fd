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

Any other function of a cell's trials, such as a median, has the error of a bootstrap over trials.
A paired difference resamples the same trials of both methods.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import DatarichError, suggestion
from datarich.studies.answers import Answers, Block

EXTRA = "mean_"  # begins the name of the mean of anything else that a method returns
_RESAMPLES = 200  # which give a standard error to 5%


@dataclass(frozen=True)
class Measured:
    """`influence` has a value for each trial, which is NaN if the trial has no part in it.

    A bootstrap has `replicates`, which then give the error.
    """

    value: float
    influence: Array
    share: bool = False
    replicates: Array | None = None

    @property
    def used(self) -> Array:
        return ~np.isnan(self.influence)

    @property
    def mc_se(self) -> float:
        if self.replicates is not None:
            with np.errstate(invalid="ignore"):
                return float(np.std(self.replicates, ddof=1))
        return float(np.nanstd(self.influence, ddof=int(not self.share)) / np.sqrt(self.used.sum()))

    @property
    def cautious_se(self) -> float:
        """With two more of each outcome (Agresti and Coull, 1998), so that luck ends no run."""
        if not self.share:
            return self.mc_se
        return Measured(0, np.r_[self.value + self.influence, 0, 0, 1, 1], True).mc_se


def mean(values: Array, *, share: bool = False) -> Measured | None:
    """Of a number for each trial. A standard error needs two trials."""
    if (~np.isnan(values)).sum() < 2:
        return None
    if np.isinf(values).any():
        return Measured(np.inf, np.where(np.isnan(values), np.nan, 0))
    value = float(np.nanmean(values))
    return Measured(value, values - value, share)


def _root(square: Measured | None) -> Measured | None:
    if square is None or not square.value:
        return square
    return Measured(square.value**0.5, square.influence / (2 * square.value**0.5))


def _spread(answers: Answers, errors: Callable[[Block], Array]) -> Measured | None:
    counts: Any = 0
    sums: Any = 0
    for values in map(errors, answers):
        counts = counts + (~np.isnan(values)).sum(axis=0)
        sums = sums + np.nansum(values, axis=0)
    counts = np.where(counts > 1, counts, np.nan)
    return _root(mean(answers.each(lambda b: (errors(b) - sums / counts) ** 2 / (1 - 1 / counts))))


def _se_over_spread(answers: Answers) -> Measured | None:
    se = _root(mean(answers.each(lambda block: block["se"] ** 2)))
    spread = _spread(answers, lambda block: np.where(np.isnan(block["se"]), np.nan, block.errors))
    if se is None or spread is None or not spread.value or np.isinf(se.value):
        return None
    ratio = se.value / spread.value
    return Measured(ratio, (se.influence - ratio * spread.influence) / spread.value)


def _failed(block: Block) -> Array:
    """An entry with no target is not asked for, unless the whole trial failed."""
    no_target = np.isnan(block["target"])
    asked = ~no_target | no_target.all(axis=1, keepdims=True)
    return np.where(asked, np.isnan(block["estimate"]), np.nan)


Measure = Callable[[Answers], Measured | None]  # None if fewer than two trials have what it needs


def _mean_of(function: Callable[[Block], Array], *, share: bool = False) -> Measure:
    return lambda answers: mean(answers.each(function), share=share)


MEASURES: dict[str, Measure] = {
    "bias": _mean_of(lambda block: block.errors),
    "rmse": lambda answers: _root(mean(answers.each(lambda block: block.errors**2))),
    "coverage": _mean_of(lambda block: block.holds(block["target"]), share=True),
    "spread": lambda answers: _spread(answers, lambda block: block.errors),
    "se_over_spread": _se_over_spread,
    "width": _mean_of(lambda block: block["upper"] - block["lower"]),
    "power": _mean_of(lambda block: 1 - block.holds(0), share=True),
    "failed": _mean_of(_failed, share=True),
}


def of_extra(name: str) -> Measure:
    return _mean_of(lambda block: block[name])


class _Given(dict[str, Any]):
    """What a user's function gets."""

    def __missing__(self, name: str) -> Any:
        raise DatarichError(f"a measure asks for the result {name!r}; {suggestion(name, self)}")


def of_each_trial(function: Callable[[dict[str, Any]], Any]) -> Measure:
    """The mean of a user's function of each trial that has an estimate."""

    def measure(answers: Answers) -> Measured | None:
        shares = []

        def values(block: Block) -> Array:
            found = np.full(block["target"].shape, np.nan)
            parts = [(name, block[name]) for name in answers.names]
            for row in np.flatnonzero(block.answered):
                found[row] = function(_Given({n: part[row].squeeze()[()] for n, part in parts}))
            shares.append(np.isin(np.nan_to_num(found), (0, 1)).all())
            return found

        each = answers.each(values)
        return mean(each, share=all(shares))

    return measure


def bootstrap(function: Callable[[Any], Any], trials: Mapping[str, Array]) -> Measured | None:
    """A user's function of arrays that have a row for each trial."""
    count = min(map(len, trials.values()), default=0)
    if count < 2:
        return None

    def value(rows: Array) -> float:
        found = np.asarray(function(_Given({name: v[rows] for name, v in trials.items()})))
        if found.size != 1 or found.dtype.kind not in "biuf":
            raise DatarichError(f"{function.__name__} must return one number, not {found!r:.60}")
        return float(found.item())

    whole = value(np.arange(count))
    if np.isnan(whole):
        return None
    rng = np.random.default_rng(0)
    replicates = [value(rng.integers(count, size=count)) for _ in range(_RESAMPLES)]
    return Measured(whole, np.zeros(count), replicates=np.array(replicates))


def of_cell(statistic: Callable[[dict[str, Array]], Measured | None]) -> Measure:
    """A `bootstrap` of the trials that have an estimate, which are all held in memory."""

    def measure(answers: Answers) -> Measured | None:
        used = answers.each(lambda block: block.answered[:, None]).astype(bool)
        blocks = [block for block in answers.only(used) if len(block.numbers)]
        names = answers.names if blocks else []
        parts = {name: np.concatenate([block[name] for block in blocks]) for name in names}
        found = statistic({n: v[:, 0] if v.shape[1] == 1 else v for n, v in parts.items()})
        return found and Measured(found.value, np.where(used, 0, np.nan), False, found.replicates)

    return measure


def difference(
    measure: Measure, pair: tuple[Answers, Answers], found: tuple[Measured | None, Measured | None]
) -> Measured | None:
    """The first's measure less the second's, on the trials in which both have it.

    `found` has the measure of each on all of its own trials.
    """
    one, other = found
    if one is None or other is None:
        return None
    first, second = pair[0].numbers[one.used], pair[1].numbers[other.used]
    if not np.array_equal(first, second):
        both = first[np.isin(first, second)]
        one, other = (measure(each.only(np.isin(each.numbers, both))) for each in pair)
    elif not np.array_equal(pair[0].numbers, pair[1].numbers):
        one, other = (replace(each, influence=each.influence[each.used]) for each in (one, other))
    if one is None or other is None or np.isinf([one.value, other.value]).any():
        return None
    replicates = None
    if one.replicates is not None and other.replicates is not None:
        replicates = one.replicates - other.replicates
    return Measured(one.value - other.value, one.influence - other.influence, one.share, replicates)
