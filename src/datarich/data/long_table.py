"""Reading a long table, with a row or several for each cell, into a panel's parts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.data.anomalies import misspelt_units, stray_values, unexposed, unexposed_note
from datarich.data.averaging import Sampling, adjusted, averaged, sampled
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
    group_names: list[str]
    exposure_name: str
    row_covariates: list[str]
    sampling: Sampling | None
    subgroups: pd.Series | None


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


def _subgroups(column: pd.Series, unit: Array, units: pd.Index) -> pd.Series:
    """Each unit's label, as the first unit that has it spells it."""
    numbers = labels.per_unit(column, unit, units)
    rows = np.unique(numbers[unit], return_index=True)[1]
    spellings = labels.text(column.iloc[rows]).to_numpy()
    numeric = pd.to_numeric(spellings, errors="coerce")
    spellings = spellings if np.isnan(numeric).any() else numeric
    return pd.Series(spellings[np.unique(numbers, return_inverse=True)[1]], name=column.name)


def _name(table: Mapping[Any, pd.Series], role: str | None, otherwise: str) -> str:
    return otherwise if role is None else str(table[role].name)


def read_long(frame: Any, roles: Layout, by: str | None = None) -> LongTable:
    """The column `by` has each unit's subgroup, and must be among those that are used."""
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
    owners = None  # each row's sampling unit, if those lie within cells
    if roles.cluster is not None and roles.average_rows:
        owners = labels.fold(*labels.distinct(table[roles.cluster]))[0]
        owners = owners if len(np.unique(cell * len(cell) + owners)) > cell.max() + 1 else None
    parts = {
        role: pd.factorize(labels.per_unit(table[role], unit, units))[0]
        for role in (roles.cluster if owners is None else None, *roles.group)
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
    ).grouped([parts[name] for name in roles.group])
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
    sampling = None
    of_rows: list[str] = []
    if cell.max() + 1 < len(cell):
        if layers and exposure is None:
            names = [str(name).partition(": ")[0] for name in layers]
            rows, own = adjusted(rows, cell, names)
            of_rows = list(dict.fromkeys(np.array(names)[own].tolist()))
            layers = {
                name: layers[name] for name, used in zip(layers, own, strict=True) if not used
            }
        by_cell = averaged(rows, cell, table.get(roles.treatment, times))
        if owners is not None:
            sampling = sampled(rows, cell, owners)
            by_cell = replace(by_cell, variances=(sampling.deviations**2).sum(axis=1))
            notes.append(sampling.note(str(roles.cluster)))
        notes.append(f"{len(rows):,} rows are averaged into {len(by_cell):,} cells.")
        notes += [f"They are first adjusted for {listing(of_rows)}."] * bool(of_rows)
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
        group_names=[_name(table, name, "") for name in roles.group],
        exposure_name=_name(table, roles.exposure, ""),
        row_covariates=of_rows,
        sampling=sampling,
        subgroups=None if by is None else _subgroups(table[by], unit, units),
    )
