"""Finding a unit that is the total, or the mean, of others, whatever it is called.

Such a unit holds the treated ones' effect, so as a control it would take that effect away.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.errors import InputError
from datarich.data.observations import Observations

_CHANCE = 1e-6  # that some ordinary unit would match so well
_LEAST_PARTS = 2
_MOST_DECIMALS = 6
_SINGLE_PRECISION = 2e-7  # in which Stata keeps its numbers


def _last_digit(values: Array) -> float:
    """What they are rounded to, as 0.01 is for 3.14."""
    some = values[:: 1 + len(values) // 1000]
    for decimals in range(_MOST_DECIMALS):
        if np.allclose(some, some.round(decimals), _SINGLE_PRECISION, 0):
            return 10.0**-decimals
    return 0.0


def _matching(unit: Array, cell: Array, misses: Array, tolerances: Array, units: int) -> Array:
    """The units whose `misses` are mostly within the `tolerances`, beyond what chance allows.

    The chance is the product of the tolerance over the cell's mean miss, for a unit's level and
    then for each of its changes. A unit that is merely steady matches only once.
    """
    within = np.abs(misses) <= tolerances
    mostly = 2 * np.bincount(unit, within, units) > np.bincount(unit, minlength=units)
    if not mostly.any():
        return np.zeros(0, int)
    first = np.diff(unit, prepend=-1) != 0
    news = np.abs(np.where(first, misses, np.diff(misses, prepend=0)))
    kind = 2 * cell + first
    typical = ratio(np.bincount(kind, news), np.bincount(kind))[kind]
    chances = np.where(within, ratio(tolerances, typical, empty=1).clip(1e-300, 1), 1)
    logs = np.bincount(unit, np.log(chances), units)
    return np.flatnonzero(mostly & (logs < np.log(_CHANCE / units)))


def _aggregates(rows: Observations, values: Array, parts: Array) -> Iterator[tuple[int, str]]:
    """Units that are an aggregate of the others in their part, with the word for it."""
    seen = ~np.isnan(values) & rows.complete
    unit = rows.unit[seen]
    cell = pd.factorize(parts[unit].astype(int) * rows.shape[1] + rows.time[seen])[0]
    enough = np.bincount(cell)[cell] > _LEAST_PARTS
    unit, cell, values = unit[enough], cell[enough], values[seen][enough]
    count = np.bincount(cell)[cell] - 1
    rest = np.bincount(cell, values)[cell] - values
    digit = _last_digit(values)
    # Beside subtotals, the others add up to twice the total.
    for word, divisor in (("total", 1), ("mean", count), ("total", 2)):
        tolerances = digit * (0.5 + np.sqrt(count) / divisor) + _SINGLE_PRECISION * np.abs(values)
        for found in _matching(unit, cell, values - rest / divisor, tolerances, rows.shape[0]):
            yield found, word


def refuse_totals(
    rows: Observations,
    units: pd.Index,
    variables: Mapping[str, Array],
    partitions: Mapping[str, Array],
) -> None:
    """A total may show in any of the `variables`, and be of all units or of a partition's part."""
    wholes = {"": np.zeros(len(units), int)}
    wholes |= {f" in its {name}": parts for name, parts in partitions.items()}
    for where, parts in wholes.items():
        for name, values in variables.items():
            for unit, word in _aggregates(rows, values, parts):
                raise InputError(
                    f"unit {units[unit]} is no unit of its own: its {name} is the {word} of the "
                    f"others{where}. Remove its rows or, if that is chance, pass --as-is "
                    f"'{units.names[0]}'"
                )
