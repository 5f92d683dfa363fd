"""The treated cells of a panel, and how they are averaged into the rows of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.sandwich import MIN_CLUSTERS
from datarich.data.adoption import Adoption
from datarich.data.observations import Observations
from datarich.effects.estimates import Request, Rows, coverage_remark, few_clusters
from datarich.effects.staggered.comparison import MIN_GROUP
from datarich.panel_models.absorption import summing

NO_CELLS = "no treated cells of units that were seen untreated"
ONLY_ATT = "this estimator shows only the effect on the treated (att)"


@dataclass(frozen=True)
class Averages:
    """Each treated cell's row of the table is among the `groups`, where it has these `weights`.

    They are zero in cells that are not used, and times the doses they sum to one in each row.
    `by_unit` has their (units, rows) sums.
    """

    groups: Array
    weights: Array
    by_unit: sparse.csc_array
    refusals: Array
    remarks: Array

    def __len__(self) -> int:
        return len(self.refusals)

    @property
    def cells(self) -> Array:
        return np.bincount(self.groups[self.weights > 0], minlength=len(self))

    def of(self, values: Array) -> Array:
        """From a value for each cell, which may be NaN where it is not used."""
        return np.bincount(self.groups, self.weights * np.nan_to_num(values), len(self))

    def thin(self, clusters: Array | None) -> Array:
        """Whether each row has too few adopters to show how much they vary."""
        members = self.by_unit > 0
        return (members.sum(axis=0) < MIN_GROUP) | few_clusters(members, clusters)

    def rows(self, estimates: Estimates, shares: Array | None = None) -> Rows:
        counts = {"treated_cells": self.cells}
        return Rows(estimates, self.refusals, counts, remarks=self.remarks, shares=shares)


def controls_for_an_error(rows: Observations, weights: Any, clusters: Array | None) -> Array | int:
    """The effective number that rows of a table need, from their adopters' (units, rows) weights.

    Where groups give each adopter controls of its own, their noise shows in the adopters' spread.
    """
    if rows.groups is None:
        return MIN_CLUSTERS
    owners = np.arange(rows.shape[0]) if clusters is None else clusters
    sums = summing(owners, owners.max() + 1) @ weights
    adopters = ratio(sums.sum(axis=0) ** 2, (sums**2).sum(axis=0), empty=0)
    return np.floor(adopters).clip(2, MIN_CLUSTERS)


class TreatedCells:
    """What estimators that work from rows share. They set which of the `treated` cells are `known`.

    Units that are never seen untreated are named elsewhere, and are no part of the estimand unless
    that has `every_unit`. With no `adoption`, treatment may switch on and off.
    """

    unknown = "they lack a history, or controls"  # why cells are not known

    def __init__(
        self, rows: Observations, adoption: Adoption | None, every_unit: bool = False
    ) -> None:
        rows = rows.only(rows.complete)
        self.adoption = adoption
        self.controls = rows.only(rows.treatments == 0)
        seen = np.bincount(self.controls.unit, minlength=rows.shape[0]) > 0
        self.treated = rows.only(rows.treated & (seen[rows.unit] | every_unit))
        self.known = np.ones(len(self.treated), bool)
        self.events = self.treated.time
        if adoption is not None:
            self.events = adoption.place(adoption.starts[self.treated.unit], self.treated.time)

    def thin(self, averages: Averages, clusters: Array | None) -> Array:
        """Whether each row has too few adopters or controls to show how much they vary."""
        controls = self.effective_controls(averages, clusters)
        needed = controls_for_an_error(self.treated, averages.by_unit, clusters)
        return averages.thin(clusters) | (controls < needed)

    def effective_controls(self, averages: Averages, clusters: Array | None) -> Array:
        """Kish's number for each row, with a period's cells compared with its controls' mean."""
        treated = self.treated.by_group()
        controls = self.controls.by_group()
        own = controls.weighted(controls.complete)
        owners = controls.unit if clusters is None else clusters[controls.unit]
        shares = own / controls.by_time(own)[controls.time]
        by_period = sparse.csr_array((shares, (owners, controls.time)), controls.shape)
        cells = averages.weights, (treated.time, averages.groups)
        wanted = sparse.csc_array(cells, (treated.shape[1], len(averages)))
        squares = (wanted * ((by_period.T @ by_period) @ wanted)).sum(axis=0)
        return ratio((by_period.sum(axis=0) @ wanted) ** 2, squares, empty=0).round()

    def _groups(self, request: Request) -> tuple[Array, int]:
        """Each treated cell's row of the table, and the number of rows."""
        treated = self.treated
        adoption = self.adoption
        if request.by == "overall":
            return np.zeros(len(treated), int), 1
        if request.by == "measurement":
            return treated.time, treated.shape[1]
        if request.by == "unit":
            return treated.unit, treated.shape[0]
        assert adoption is not None
        if request.by == "cohort":
            cohorts = np.searchsorted(adoption.cohorts, adoption.starts[treated.unit])
            return cohorts, len(adoption.cohorts)
        last = request.last_event
        if last is not None:
            return adoption.event_times[self.events].clip(max=last), last + 1
        return self.events, len(adoption.event_times)

    def sums(self, request: Request) -> Array:
        """For each row of a table, the weighted sums of its cells' outcomes and of their doses, and
        the numbers of its cells that are known, and of all.
        """
        treated = self.treated
        groups, count = self._groups(request)
        wanted = request.subset(treated)
        used = wanted & self.known
        weights = treated.weighted(used)
        columns = weights * treated.outcomes, weights * treated.treatments, used, wanted
        return np.array([np.bincount(groups, values, count) for values in columns])

    def averages(self, request: Request) -> Averages:
        treated = self.treated
        groups, count = self._groups(request)
        wanted = request.subset(treated)
        used = wanted & self.known
        weights = treated.weighted(used)
        totals = np.bincount(groups, weights * treated.treatments, count)
        weights = ratio(weights, totals[groups], empty=0)
        asked = np.bincount(groups, wanted, count)
        pairs = zip(np.bincount(groups, used, count), asked, strict=True)
        notes = [coverage_remark(*pair, "treated cells", least=0) for pair in pairs]
        refusals, remarks = np.array(notes, object).reshape(-1, 2).T
        refusals[refusals != ""] = f"no treated cell has an estimate: {self.unknown}"
        partial = remarks != ""
        remarks[partial] += f"; for the others, {self.unknown}"
        refusals[asked == 0] = NO_CELLS
        if request.estimand != "att":
            refusals[:] = ONLY_ATT
        by_unit = sparse.csc_array((weights, (treated.unit, groups)), (treated.shape[0], count))
        return Averages(groups, weights, by_unit, refusals, remarks)
