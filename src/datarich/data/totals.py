"""Finding a unit that is the total, or the mean, of others, whatever it is called.

Such a unit holds the treated ones' effect, so as a control it would take that effect away.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.errors import InputError
from datarich.data.observations import Observations

_CHANCE = 1e-6  # that some ordinary unit would match so well
_LEAST_PARTS = 2
# A total may hold units that the file withholds. No unit of its own is so near the sum of many
# others in each of several periods.
_WITHHELD = 1.2
_MANY = 10
_SEVERAL = 4
_MOST_DECIMALS = 6
_SINGLE_PRECISION = 2e-7  # in which Stata keeps its numbers


def _last_digit(values: Array) -> float:
    """What they are rounded to, as 0.01 is for 3.14."""
    some = values[:: 1 + len(values) // 1000]
    for decimals in range(_MOST_DECIMALS):
        if np.allclose(some, some.round(decimals), _SINGLE_PRECISION, 0):
            return 10.0**-decimals
    return 0.0


@dataclass(frozen=True)
class _Cells:
    """One variable's rows, each in a `cell`: a period of a part of the units."""

    unit: Array
    cell: Array
    values: Array
    units: int

    def of_others(self, values: Array) -> Array:
        return np.bincount(self.cell, values)[self.cell] - values

    def by_unit(self, values: Array) -> Array:
        return np.bincount(self.unit, values, self.units)

    def matching(self, aggregate: Array, tolerances: Array, level: bool = True) -> Array:
        """The units that are mostly within the `tolerances` of it, beyond what chance allows.

        The chance is the product of the tolerance over the cell's mean miss, for a unit's `level`
        and then for each of its changes. A unit that is merely steady matches only once. Nor is
        a match rarer than among the others in its cell, as where nearly all have a zero.
        """
        misses = self.values - aggregate
        within = np.abs(misses) <= tolerances
        mostly = 2 * self.by_unit(within) > np.bincount(self.unit, minlength=self.units)
        if not mostly.any():
            return mostly
        first = np.diff(self.unit, prepend=-1) != 0
        news = np.abs(np.where(first, misses, np.diff(misses, prepend=0)))
        kind = 2 * self.cell + first
        typical = ratio(np.bincount(kind, news), np.bincount(kind))[kind]
        if not level:  # A multiple that was fitted leaves a quiet unit close by chance too.
            typical = np.minimum(typical, np.abs(np.diff(self.values, prepend=0))) * ~first
        alike = ratio(self.of_others(1.0 * within), self.of_others(np.ones(len(within))), empty=0)
        chances = np.maximum(ratio(tolerances, typical, empty=1), alike)
        chances = np.where(within, chances.clip(1e-300, 1), 1)
        return mostly & (self.by_unit(np.log(chances)) < np.log(_CHANCE / self.units))


def _aggregates(
    rows: Observations, values: Array, parts: Array, outcome: bool
) -> Iterator[tuple[Array, str]]:
    """Whether each unit is an aggregate of the others in its part, with the words for it."""
    seen = np.flatnonzero(~np.isnan(values) & rows.complete)
    cell = pd.factorize(parts[rows.unit[seen]].astype(int) * rows.shape[1] + rows.time[seen])[0]
    enough = np.bincount(cell)[cell] > _LEAST_PARTS
    seen = seen[enough]
    values = values[seen]
    cells = _Cells(rows.unit[seen], cell[enough], values, rows.shape[0])
    count = cells.of_others(np.ones(len(values)))
    rest = cells.of_others(values)
    digit = _last_digit(values)

    def tolerances(share: Array | float) -> Array:
        return digit * (0.5 + np.sqrt(count) * np.abs(share)) + _SINGLE_PRECISION * np.abs(values)

    yield cells.matching(rest, tolerances(1)), "the total"
    yield cells.matching(rest / count, tolerances(1 / count)), "the mean"
    if not outcome:
        return
    for weights in (rows.weights, rows.exposure):
        if weights is not None:
            mean = ratio(cells.of_others(weights[seen] * values), cells.of_others(weights[seen]))
            yield cells.matching(np.nan_to_num(mean), tolerances(0) + digit), "the weighted mean"
    if len(np.unique(values)) <= _MANY:  # Among so few values, a fitted multiple matches by chance.
        return
    # Beside subtotals or a mean, a total is some other multiple of the rest.
    share = ratio(cells.by_unit(values), cells.by_unit(rest), empty=0)[cells.unit]
    yield cells.matching(share * rest, tolerances(share), level=False), "a multiple of the total"
    nearly = (rest <= values) & (values <= _WITHHELD * rest) & (count >= _MANY) & (rest > 0)
    # Among many small parts, some would have so large a unit by chance.
    if (values >= 0).all() and not parts.any():
        periods = np.bincount(cells.unit, minlength=cells.units)
        yield (cells.by_unit(nearly) == periods) & (periods >= _SEVERAL), "just above the total"


def refuse_totals(
    rows: Observations,
    units: pd.Index,
    variables: Mapping[str, Array],
    partitions: Mapping[str, Array],
) -> None:
    """A total may show in any of the `variables`, and be of all units or of a partition's part.

    The first variable is the outcome.
    """
    wholes = {"": np.zeros(len(units), int)}
    wholes |= {f" in its {name}": parts for name, parts in partitions.items()}
    for where, parts in wholes.items():
        for number, (name, values) in enumerate(variables.items()):
            for found, words in _aggregates(rows, values, parts, outcome=not number):
                if 0 < 2 * found.sum() < len(units):  # If most match, they only move together.
                    raise InputError(
                        f"unit {units[found][0]} is no unit of its own: its {name} is {words} of "
                        f"the others{where}. Remove its rows or, if that is chance, pass --as-is "
                        f"'{units.names[0]}'"
                    )
