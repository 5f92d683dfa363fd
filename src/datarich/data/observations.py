"""A panel's rows, which take memory for the cells that are present and for no others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from datarich.core.arrays import Array

# A table is sparse with more cells than this for each row, unless it is small in any case.
_CELLS_PER_ROW = 10
_SMALL_TABLE = 100_000
# The values that rows may have or lack altogether, and what each is in an absent cell.
OPTIONAL = {"weights": 0.0, "arms": np.nan, "exposure": np.nan, "variances": np.nan}


def is_sparse(shape: tuple[int, int], rows: int) -> bool:
    return shape[0] * shape[1] > max(_CELLS_PER_ROW * rows, _SMALL_TABLE)


def largest_first(groupings: Sequence[Array]) -> tuple[Array | None, tuple[Array, ...]]:
    """The grouping that has the most groups, and the others, each numbered from 0."""
    numbered = [np.unique(each, return_inverse=True)[1] for each in groupings]
    numbered.sort(key=lambda each: -each.max())
    return numbered[0] if numbered else None, tuple(numbered[1:])


@dataclass(frozen=True)
class Observations:
    """Rows in order of `unit` and then of `time`, which number those of a panel of this `shape`.

    `covariates` is (k, rows). A value that a row lacks is NaN. Averages follow any `weights`.

    A row may have the number of its named treatment among the `arms`, the `exposure` behind its
    count, and the `variances` of an outcome that is a mean. Units in different `groups` have
    different period effects, to which each of the further groupings that are `crossed` with them
    adds its own. The (units, k) `traits` have a slope in each period. Any `factors` are known ones:
    the (units, r) scores and the (periods, r) loadings.
    """

    shape: tuple[int, int]
    unit: Array
    time: Array
    outcomes: Array
    treatments: Array
    covariates: Array
    weights: Array | None = None
    arms: Array | None = None
    exposure: Array | None = None
    variances: Array | None = None
    groups: Array | None = None
    crossed: tuple[Array, ...] = ()
    traits: Array | None = None
    factors: tuple[Array, Array] | None = None

    @classmethod
    def of_table(cls, outcomes: Array) -> "Observations":
        """The cells of a table that are not NaN, as untreated rows."""
        unit, time = np.nonzero(~np.isnan(outcomes))
        zeros = np.zeros(len(unit))
        return cls(
            outcomes.shape, unit, time, outcomes[unit, time], zeros, np.zeros((0, len(unit)))
        )

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def sparse(self) -> bool:
        return is_sparse(self.shape, len(self))

    @cached_property
    def recorded(self) -> Array:
        """Whether each row has all of its values."""
        lacking = np.isnan(self.outcomes) | np.isnan(self.treatments)
        return ~(lacking | np.isnan(self.covariates).any(axis=0))

    @property
    def treated(self) -> Array:
        """Whether each row has a treatment other than zero."""
        return np.abs(self.treatments) > 0

    @property
    def on_off(self) -> bool:
        """Whether every treatment is 0 or 1."""
        return not (self.treated & (self.treatments != 1)).any()

    @property
    def changing(self) -> Array:
        """Whether each unit is seen under more than one treatment."""
        given = self.treatments if self.arms is None else self.arms
        return self.by_unit(np.abs(given - self.of_units(given)[self.unit]) > 0) > 0

    @property
    def complete(self) -> Array:
        """Whether each row has all of its values and, if there are weights, one above zero."""
        return self.recorded if self.weights is None else self.recorded & (self.weights > 0)

    @property
    def typical_periods(self) -> float:
        """The number of rows that the median row's unit has."""
        counts = np.sort(np.bincount(self.unit))
        middle = np.searchsorted(counts.cumsum(), [(len(self) + 1) // 2, len(self) // 2 + 1])
        return float(counts[middle].mean())

    def without_weightless(self) -> "Observations":
        """With only the treatment of a cell whose weight is zero, so that no lag reads the rest."""
        unused = np.where(self.recorded & ~self.complete, np.nan, 0)
        return replace(self, outcomes=self.outcomes + unused, covariates=self.covariates + unused)

    def only(self, rows: Array) -> "Observations":
        """Those that are marked, or those of these numbers."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(
            self,
            unit=self.unit[rows],
            time=self.time[rows],
            outcomes=self.outcomes[rows],
            treatments=self.treatments[rows],
            covariates=self.covariates[:, rows],
            **{name: values[rows] for name, values in self.optional().items()},
        )

    def of_units(self, values: Array) -> Array:
        """Each unit's first value that is not NaN, from those of the rows."""
        found = np.full(self.shape[0], np.nan)
        known = np.flatnonzero(~np.isnan(values))[::-1]
        found[self.unit[known]] = values[known]
        return found

    def fixed_covariates(self) -> Array:
        """Whether each differs between units, and never within one."""
        fixed = np.zeros(len(self.covariates), bool)
        for number, values in enumerate(self.covariates):
            own = self.of_units(values)
            changes = np.abs(values - own[self.unit]) > 1e-9 * np.abs(values)
            fixed[number] = not changes.any() and len(np.unique(own[~np.isnan(own)])) > 1
        return fixed

    def among(self, others: "Observations") -> Array:
        """Whether each row's cell is one of theirs."""
        periods = self.shape[1]
        return np.isin(self.unit * periods + self.time, others.unit * periods + others.time)

    def optional(self) -> dict[str, Any]:
        """Those of the `OPTIONAL` values that the rows have."""
        return {name: getattr(self, name) for name in OPTIONAL if getattr(self, name) is not None}

    def by_group(self) -> "Observations":
        """With each period of each group as a period of its own."""
        if self.groups is None:
            return self
        units, periods = self.shape
        shape = units, periods * (int(self.groups.max()) + 1)
        time = self.groups[self.unit] * periods + self.time
        return replace(self, shape=shape, time=time, groups=None, crossed=())

    def grouped(self, groupings: Sequence[Array]) -> "Observations":
        groups, crossed = largest_first(groupings)
        return replace(self, groups=groups, crossed=crossed)

    @property
    def groupings(self) -> tuple[Array, ...]:
        return () if self.groups is None else (self.groups, *self.crossed)

    def subset(self, units: Array, periods: Array) -> "Observations":
        """With the marked units and periods alone, numbered afresh."""
        rows = self.only(units[self.unit] & periods[self.time])
        return replace(
            rows,
            shape=(int(units.sum()), int(periods.sum())),
            unit=np.cumsum(units)[rows.unit] - 1,
            time=np.cumsum(periods)[rows.time] - 1,
            traits=None if self.traits is None else self.traits[units],
        ).grouped([each[units] for each in self.groupings])

    def weighted(self, marks: Array) -> Array:
        """The weights of the marked rows, and zero for the others."""
        return np.where(marks, 1.0 if self.weights is None else self.weights, 0.0)

    def wide(self, values: Array, absent: float = np.nan) -> Array:
        """A value for each row, or layers of them, as (units, measurements)."""
        layers = values.shape[:-1]
        matrix = np.full((*layers, self.shape[0] * self.shape[1]), absent, float)
        matrix[..., self.unit * self.shape[1] + self.time] = values
        return matrix.reshape(*layers, *self.shape)

    def by_unit(self, values: Array) -> Array:
        return np.bincount(self.unit, values, self.shape[0])

    def by_time(self, values: Array) -> Array:
        return np.bincount(self.time, values, self.shape[1])

    def earlier(self, positions: Array, lag: int) -> Array:
        """The number of the same unit's row `lag` periods before each, or -1 if it has none."""
        ranks = np.searchsorted(positions, positions - lag).clip(max=len(positions) - 1)
        exists = (positions[ranks] == positions - lag)[self.time]
        cells = self.unit * self.shape[1] + self.time
        wanted = self.unit * self.shape[1] + ranks[self.time]
        if len(cells) == self.shape[0] * self.shape[1]:  # A cell's number is then its row's.
            return np.where(exists, wanted, -1)
        places = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
        return np.where(exists & (cells[places] == wanted), places, -1)
