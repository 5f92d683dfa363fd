"""Reading a long table, with a row or several for each cell, into a panel's parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.errors import InputError, listing
from datarich.data.anomalies import misspelt_units, stray_values
from datarich.data.io import columns, labels
from datarich.data.io.adopted import adoption_starts, with_adoption_rows
from datarich.data.io.arms import read_arms
from datarich.data.io.covariates import read_covariate
from datarich.data.io.periods import Order, Periods, read_periods
from datarich.data.observations import Observations, is_sparse

MAX_SPARSE_MEASUREMENTS = 10_000  # The equations of so many period effects take 1 GB.
_OCTOBER = (
    ". A spreadsheet saves October, 2019.10, as 2019.1, which is January too; write it as 2019-10"
)


@dataclass(frozen=True)
class Roles:
    """The columns' names. With neither `treatment` nor `adopted`, no cell is treated.

    `control` is no column, but the name of the control arm among the treatments.
    """

    unit: Sequence[str]
    measurement: str
    outcome: str
    treatment: str | None
    adopted: str | None
    covariates: Sequence[str]
    cluster: str | None
    weights: str | None
    group: str | None = None
    exposure: str | None = None
    control: Any = None

    def select(self, frame: Any) -> dict[Any, pd.Series]:
        if self.treatment is not None and self.adopted is not None:
            raise InputError("name either the column of treatments or that of adoption, not both")
        given = [name for name in (self.treatment, self.adopted) if name is not None]
        distinct = [*self.unit, self.measurement, *given, self.outcome, *self.covariates]
        if self.control is not None and self.treatment is None:
            raise InputError("a control arm needs the column of treatments")
        optional = self.cluster, self.weights, self.group, self.exposure
        others = [name for name in optional if name is not None]
        table = columns.select(frame, [*distinct, *others])
        if len({table[name].name for name in distinct}) < len(distinct):
            raise InputError(f"one column has two roles among {listing(distinct)}")
        return table


@dataclass(frozen=True)
class LongTable:
    rows: Observations
    units: pd.Index
    periods: Periods
    clusters: Array | None
    outcome_name: str
    treatment_name: str
    treatment_symbol: str
    cluster_name: str
    weight_name: str
    covariate_names: list[str]
    notes: tuple[str, ...]
    arm_names: list[str]
    group_name: str


def _weights(column: pd.Series, decimal: str | None, rows: Observations) -> Array:
    weights = columns.numbers(column, decimal)
    columns.reject(column, weights < 0, "is negative")
    columns.reject(column, np.isnan(weights) & rows.recorded, "has no weight")
    return np.nan_to_num(weights)


def _averaged(rows: Observations, cell: Array, treatments: pd.Series) -> Observations:
    """Each cell's complete rows as one, with their weighted means and the sum of their weights.

    The variance of a mean of n rows with shares w is n / (n - 1) sum w^2 (y - mean)^2.
    """
    first = np.unique(cell, return_index=True)[1]
    lowest, highest = np.full((2, len(first)), np.nan)
    given = rows.treatments if rows.arms is None else rows.arms
    np.fmin.at(lowest, cell, given)
    np.fmax.at(highest, cell, given)
    mixed = cell == (lowest < highest).argmax()
    columns.reject(treatments, mixed & (lowest < highest).any(), "differs within one cell,")
    weights = rows.weighted(rows.complete)
    totals = np.bincount(cell, weights)
    values = np.nan_to_num([rows.outcomes, *rows.covariates])
    means = np.array([np.bincount(cell, weights * v) for v in values])
    means = means / np.where(totals > 0, totals, np.nan)
    counts = np.bincount(cell, rows.complete)
    squares = np.bincount(cell, np.nan_to_num(weights * (values[0] - means[0, cell])) ** 2)
    merged = replace(
        rows.only(first),
        outcomes=means[0],
        treatments=lowest,
        covariates=means[1:],
        weights=totals,
        variances=ratio(squares * counts, totals**2 * (counts - 1)),
    )
    if rows.exposure is not None:
        exposure = np.bincount(cell, weights * np.nan_to_num(rows.exposure))
        merged = replace(merged, exposure=ratio(exposure, totals))
    if rows.arms is not None:
        merged = replace(merged, treatments=np.sign(lowest), arms=lowest)
    return merged


def read_long(
    frame: Any, roles: Roles, decimal: str | None, order: Order, average: bool
) -> LongTable:
    table = roles.select(frame)
    keys = [table[key] for key in roles.unit]
    times = table[roles.measurement]
    periods = read_periods(times, labels.owners(keys), order)
    unit, units, notes = labels.units(keys, periods.codes, average)
    shape = len(units), len(periods.labels)
    if is_sparse(shape, len(unit)) and shape[1] > MAX_SPARSE_MEASUREMENTS:
        raise InputError(
            f"{shape[1]:,} measurements, in which most units have no row, is above the limit of "
            f"{MAX_SPARSE_MEASUREMENTS:,}; are {listing(roles.unit)} and {roles.measurement} the "
            "right columns?"
        )
    _, cell, counts = np.unique(
        unit * shape[1] + periods.codes, return_inverse=True, return_counts=True
    )
    repeated = counts[cell] > 1
    if repeated.any() and not average:
        first = repeated.argmax()
        period = str(periods.labels[periods.codes[first]])
        hint = "; to take their means, pass average_rows (--average-rows)"
        raise InputError(
            f"unit {units[unit[first]]} has more than one row for {roles.measurement} {period}, in "
            f"{columns.places(times, cell == cell[first])}; {repeated.sum():,} rows share a cell "
            "in all" + (_OCTOBER if re.fullmatch(r"\d{4}\.1", period) else hint)
        )

    notes += periods.notes
    treatments: Array = np.zeros(len(unit))
    arms = None
    arm_names: list[str] = []
    if roles.control is not None:
        arms, arm_names = read_arms(table[roles.treatment], roles.control)
        treatments = np.sign(arms)
    elif roles.treatment is not None:
        treatments = columns.doses(table[roles.treatment], decimal)
    elif roles.adopted is not None:
        starts, remarks = adoption_starts(table[roles.adopted], periods, unit, units)
        treatments = 1.0 * (periods.codes >= starts[unit])
        notes += remarks
    layers: dict[str, Array] = {}
    for name in roles.covariates:
        found, remarks = read_covariate(table[name], decimal)
        layers |= {name: found.popitem()[1]} if str(table[name].name) in found else found
        notes += remarks
    outcomes = columns.numbers(table[roles.outcome], decimal)
    covariates = np.reshape(list(layers.values()), (len(layers), len(unit)))
    rows = Observations(shape, unit, periods.codes, outcomes, treatments, covariates, arms=arms)
    if roles.weights is not None:
        rows = replace(rows, weights=_weights(table[roles.weights], decimal, rows))
    if roles.exposure is not None:
        exposure = columns.numbers(table[roles.exposure], decimal)
        columns.reject(table[roles.exposure], ~(exposure > 0) & rows.recorded, "is not above zero")
        rows = replace(rows, exposure=exposure)
    if roles.group is not None:
        groups = pd.factorize(labels.per_unit(table[roles.group], unit, units))[0]
        rows = replace(rows, groups=groups)
    by_cell = rows.only(np.argsort(cell, kind="stable"))
    for name, values in zip(
        [roles.outcome, *layers], [by_cell.outcomes, *by_cell.covariates], strict=True
    ):
        notes += stray_values(name, values, by_cell, units, periods.labels)
    if repeated.any():
        by_cell = _averaged(rows, cell, table.get(roles.treatment, times))
        notes.append(
            f"{len(rows):,} rows are averaged into {len(by_cell):,} cells. A cell's weight is that "
            "of its complete rows."
        )
    notes += misspelt_units(units, by_cell)
    if roles.adopted is not None:
        by_cell = with_adoption_rows(by_cell, starts)
    clusters = None
    if roles.cluster is not None:
        clusters = pd.factorize(labels.per_unit(table[roles.cluster], unit, units))[0]
    names = (
        str(table[roles.outcome].name),
        "adoption" if roles.treatment is None else str(table[roles.treatment].name),
        "" if roles.treatment is None else columns.symbol(table[roles.treatment]),
        "cluster" if roles.cluster is None else str(table[roles.cluster].name),
        "the number of rows" if roles.weights is None else str(table[roles.weights].name),
    )
    group_name = "group" if roles.group is None else str(table[roles.group].name)
    return LongTable(
        by_cell, units, periods, clusters, *names, list(layers), tuple(notes), arm_names, group_name
    )
