"""Reading a long table, with a row or several for each cell, into a panel's parts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.errors import InputError, listing
from datarich.data.anomalies import misspelt_units, stray_values, unexposed, unexposed_note
from datarich.data.io import columns, labels, values
from datarich.data.io.adopted import adoption_starts, by_stata_labels, with_adoption_rows
from datarich.data.io.arms import read_arms
from datarich.data.io.codes import Stated, as_is
from datarich.data.io.covariates import read_covariate
from datarich.data.io.periods import Periods, read_periods
from datarich.data.observations import Observations, is_sparse
from datarich.data.options import Layout
from datarich.data.totals import refuse_totals

MAX_SPARSE_MEASUREMENTS = 10_000  # The equations of so many period effects take 1 GB.
ROW_COUNTS = "the number of rows"  # the name of the weights that averaging gives, if none is stated
_OCTOBER = (
    ". A spreadsheet saves October, 2019.10, as 2019.1, which is January too; write it as 2019-10"
)


def _select(frame: Any, roles: Layout) -> dict[Any, pd.Series]:
    if roles.treatment is not None and roles.adopted is not None:
        raise InputError("name either the column of treatments or that of adoption, not both")
    if roles.control is not None and roles.treatment is None:
        raise InputError("a control arm needs the column of treatments")
    table = columns.select(frame, roles.used_columns)
    distinct = roles.distinct_columns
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
    layers = np.nan_to_num([rows.outcomes, *rows.covariates])
    means = np.array([np.bincount(cell, weights * layer) for layer in layers])
    means = means / np.where(totals > 0, totals, np.nan)
    counts = np.bincount(cell, rows.complete)
    squares = np.bincount(cell, np.nan_to_num(weights * (layers[0] - means[0, cell])) ** 2)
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


def _cells(
    roles: Layout, times: pd.Series, unit: Array, units: pd.Index, periods: Periods
) -> Array:
    """The number of each row's cell, in order of unit and then of time."""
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
    if repeated.any() and not roles.average_rows:
        first = repeated.argmax()
        period = str(periods.labels[periods.codes[first]])
        hint = "; to take their means, pass average_rows (--average-rows)"
        raise InputError(
            f"unit {units[unit[first]]} has more than one row for {roles.measurement} {period}, in "
            f"{columns.places(times, cell == cell[first])}; {repeated.sum():,} rows share a cell "
            "in all" + (_OCTOBER if re.fullmatch(r"\d{4}\.1", period) else hint)
        )
    return cell


def _check_sizes(table: Mapping[Any, pd.Series], roles: Layout, rows: Observations) -> Observations:
    """Every row that counts has a weight, and any count above zero has an exposure."""
    if rows.weights is not None:
        columns.reject(table[roles.weights], rows.weights < 0, "is negative")
        lacking = np.isnan(rows.weights) & rows.recorded
        columns.reject(table[roles.weights], lacking, "has no weight")
        rows = replace(rows, weights=np.nan_to_num(rows.weights))
    if rows.exposure is not None:
        lacking = ~(rows.exposure > 0) & rows.complete & ~unexposed(rows.outcomes, rows.exposure)
        columns.reject(table[roles.exposure], lacking, "is not above zero")
    return rows


def _name(table: Mapping[Any, pd.Series], role: str | None, otherwise: str) -> str:
    return otherwise if role is None else str(table[role].name)


def read_long(frame: Any, roles: Layout) -> LongTable:
    written = _select(frame, roles)
    table = Stated.of(roles).applied(written)
    decimal = roles.decimal
    keys = [table[key] for key in roles.unit]
    times = table[roles.measurement]
    periods = read_periods(times, labels.owners(keys), roles.order)
    unit, units, notes = labels.units(keys, periods.codes, roles.average_rows)
    cell = _cells(roles, times, unit, units, periods)
    notes += periods.notes

    weights = None if roles.weights is None else values.quantities(table[roles.weights], decimal)
    used = np.ones(len(unit), bool) if weights is None else weights != 0
    outcomes = values.quantities(table[roles.outcome], decimal, used)
    used &= ~np.isnan(outcomes)
    treatments: Array = np.zeros(len(unit))
    arms = None
    arm_names: list[str] = []
    if roles.control is not None:
        arms, arm_names = read_arms(table[roles.treatment], roles.control, used)
        treatments = np.sign(arms)
    elif roles.treatment is not None:
        treatments = values.doses(table[roles.treatment], decimal)
    elif roles.adopted is not None:
        dates = by_stata_labels(table[roles.adopted], times, periods.labels)
        starts, periods, remarks = adoption_starts(dates, periods, unit, units)
        # An empty date is never, but one that is stated to be missing is unknown.
        emptied = (written[roles.adopted].notna() & table[roles.adopted].isna()).to_numpy()
        unknown = (np.bincount(unit, emptied) > 0) & (starts == len(periods.labels))
        treatments = np.where(unknown[unit], np.nan, periods.codes >= starts[unit])
        notes += remarks
    layers: dict[str, Array] = {}
    for name in roles.covariates:
        found = read_covariate(table[name], decimal, used)
        layers |= {name: found.popitem()[1]} if str(table[name].name) in found else found
    covariates = np.reshape(list(layers.values()), (len(layers), len(unit)))
    exposure = None
    if roles.exposure is not None:
        exposure = values.quantities(table[roles.exposure], decimal, used)
    parts = {
        role: pd.factorize(labels.per_unit(table[role], unit, units))[0]
        for role in (roles.cluster, roles.group)
        if role is not None
    }
    shape = len(units), len(periods.labels)
    rows = Observations(
        shape,
        unit,
        periods.codes,
        outcomes,
        treatments,
        covariates,
        weights=weights,
        arms=arms,
        exposure=exposure,
        groups=parts.get(roles.group or ""),
    )
    rows = _check_sizes(table, roles, rows)
    if exposure is not None:
        empty = unexposed(outcomes, exposure)
        rows = replace(rows, outcomes=np.where(empty, np.nan, outcomes))
        notes += unexposed_note(empty)

    def variables(rows: Observations) -> dict[Any, Array]:
        found: dict[Any, Array | None] = {
            roles.outcome: rows.outcomes,
            **dict(zip(layers, rows.covariates, strict=True)),
            roles.weights: rows.weights,
            roles.exposure: rows.exposure,
        }
        return {name: each for name, each in found.items() if name is not None and each is not None}

    by_cell = rows.only(np.argsort(cell, kind="stable"))
    counted = by_cell.only(by_cell.weights > 0) if by_cell.weights is not None else by_cell
    for name, layer in [*variables(counted).items(), (str(roles.treatment), counted.treatments)]:
        notes += stray_values(name, layer, counted, units, periods.labels)
    if cell.max() + 1 < len(cell):
        by_cell = _averaged(rows, cell, table.get(roles.treatment, times))
        notes.append(f"{len(rows):,} rows are averaged into {len(by_cell):,} cells.")
    if not any(map(as_is, keys)):
        several = isinstance(units, pd.MultiIndex)
        nested = dict(zip(roles.unit, units.codes, strict=True)) if several else {}
        refuse_totals(by_cell, units, variables(by_cell), nested | parts)
    notes += misspelt_units(units, by_cell)
    if roles.adopted is not None:
        by_cell = with_adoption_rows(by_cell, starts)
    return LongTable(
        by_cell,
        units,
        periods,
        clusters=parts.get(roles.cluster or ""),
        outcome_name=_name(table, roles.outcome, ""),
        treatment_name=_name(table, roles.treatment, "adoption"),
        treatment_symbol="" if roles.treatment is None else columns.symbol(table[roles.treatment]),
        cluster_name=_name(table, roles.cluster, "cluster"),
        weight_name=_name(table, roles.weights, ROW_COUNTS),
        covariate_names=list(layers),
        notes=tuple(notes),
        arm_names=arm_names,
        group_name=_name(table, roles.group, "group"),
    )
