"""Outcomes, interventions and covariates in standard units, and where the outcomes lie."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing

MAX_LEVELS = 8  # of an outcome that is taken as discrete unless `levels` says otherwise
# Rounding puts a few units, and a small share of them, exactly on a bound.
_CHANCE_ON_BOUND = 5
_ROUNDED_TO_BOUND = 0.01


@dataclass(frozen=True)
class Range:
    """Where one outcome lies: an interval, which may be endless, or some `levels`."""

    lower: float
    upper: float
    levels: tuple[float, ...] = ()

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower))

    def standardized(self, centre: float, scale: float) -> "Range":
        lower, upper, *levels = (np.r_[self.lower, self.upper, self.levels] - centre) / scale
        return Range(lower, upper, tuple(levels))


@dataclass(frozen=True)
class Variables:
    """`values` has a column a unit. Its rows are y, a and v less `centre` over `scale`, then ones.

    `ranges` are in the same units. `kinds` numbers each outcome's set among the natural `levels`,
    with 0 for continuous.
    """

    values: Array
    centre: Array
    scale: Array
    ranges: tuple[Range, ...]
    kinds: Array
    levels: list[tuple[float, ...]]
    p_a: int
    names: tuple[str, ...]

    @classmethod
    def natural(
        cls, x: Array, ranges: list[Range], p_a: int, names: tuple[str, ...] = ()
    ) -> "Variables":
        """From the (units, p) table of y, a and v, left in its own units."""
        values = np.vstack([x.T, np.ones(len(x))])
        p = x.shape[1]
        sets = list(dict.fromkeys([(), *(where.levels for where in ranges)]))
        kinds = np.array([sets.index(where.levels) for where in ranges])
        return cls(values, np.zeros(p), np.ones(p), tuple(ranges), kinds, sets, p_a, names)

    @property
    def p_y(self) -> int:
        return len(self.ranges)

    @property
    def n(self) -> int:
        return self.values.shape[1]

    @property
    def interventions(self) -> slice:
        return slice(self.p_y, self.p_y + self.p_a)

    def shifted(self, centre: Array, scale: Array) -> "Variables":
        """The present values less `centre`, over `scale`."""
        values = self.values.copy()
        values[:-1] = (values[:-1] - centre[:, None]) / scale[:, None]
        return replace(
            self,
            values=values,
            centre=self.centre + self.scale * centre,
            scale=self.scale * scale,
            ranges=tuple(map(Range.standardized, self.ranges, centre, scale)),
        )

    def standardized(self) -> "Variables":
        rows = self.values[:-1]
        constant = np.ptp(rows, axis=1) == 0
        centre = np.where(constant, rows[:, 0], rows.mean(axis=1))
        return self.shifted(centre, np.where(constant, 1, rows.std(axis=1)))

    def natural_outcomes(self, y: Array) -> Array:
        """(units, p_y) in natural units from (p_y, units), with levels exactly as given."""
        values = self.centre[: self.p_y] + y.T * self.scale[: self.p_y]
        for t, where in enumerate(self.ranges):
            levels = self.levels[self.kinds[t]]
            if levels:
                steps = np.array(where.levels)
                values[:, t] = np.take(levels, np.searchsorted((steps[1:] + steps[:-1]) / 2, y[t]))
        return values

    def highest_powers(self) -> Array:
        """For each row, the highest power up to 3 that is no combination of the lower ones."""
        return np.array([min(len(np.unique(row)) - 1, 3) for row in self.values[:-1]])


def outcome_ranges(
    y: Array, bounds: Any, levels: Any, names: tuple[str, ...], units: Any
) -> list[Range]:
    """Each outcome's range, from the arguments of `fit_counterfactuals`."""
    p = y.shape[1]
    try:
        lower, upper = (np.broadcast_to(np.asarray(end, float), p) for end in bounds)
        ordered = bool((lower < upper).all())
    except (TypeError, ValueError):
        ordered = False
    if not ordered:
        raise InputError(f"bounds must be (lower, upper), each a number or {p}, not {bounds!r}")
    flat = [names[t] for t in np.flatnonzero(np.ptp(y, axis=0) == 0)]
    if flat:
        raise InputError(f"every unit has the same value of {listing(flat)}; leave that out")
    sets = _found_levels(y) if levels is None else _stated_levels(levels, p)
    ranges = []
    for column, low, high, allowed, name in zip(y.T, lower, upper, sets, names, strict=False):
        outside = (column < low) | (column > high)
        if allowed:
            outside |= ~np.isin(column, allowed)
        rows = np.flatnonzero(outside)
        if rows.size:
            where = f"the bounds ({low:g}, {high:g})" + (" or its levels" if allowed else "")
            raise InputError(
                f"{name} lies outside {where} for units {listing(units[rows])}, such as "
                f"{column[rows[0]]:g}"
            )
        piled = np.isin(column, (low, high)).sum()
        if not allowed and piled > _CHANCE_ON_BOUND + _ROUNDED_TO_BOUND * len(column):
            raise InputError(
                f"{name} is exactly on a bound for {piled:,} units, which no density allows; "
                "leave out the bounds, or give its levels"
            )
        ranges.append(Range(allowed[0], allowed[-1], allowed) if allowed else Range(low, high))
    return ranges


def _found_levels(y: Array) -> list[tuple[float, ...]]:
    """The values seen, or those of another outcome which takes all of these and more."""
    seen = [set(np.unique(column)[: MAX_LEVELS + 1]) for column in y.T]
    few = [values for values in seen if len(values) <= MAX_LEVELS]
    fullest = (max((s for s in few if s >= values), key=len, default=()) for values in seen)
    return [tuple(sorted(values)) for values in fullest]


def _stated_levels(levels: Any, p: int) -> list[tuple[float, ...]]:
    try:
        each = [levels] * p if all(map(np.isscalar, levels)) else list(levels)
        sets = [() if one is None else tuple(np.unique(np.asarray(one, float))) for one in each]
    except (TypeError, ValueError):
        sets = []
    if len(sets) != p or not all(np.isfinite(one).all() for one in sets):
        raise InputError(f"levels must be a list of numbers, or {p} such lists or None")
    return sets
