"""Outcomes and treatments of units across measurements."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align, axis_labels, first_labels
from datarich.core.arrays import Array, as_columns, as_matrix
from datarich.core.errors import InputError, listing
from datarich.data.anomalies import misspelt_units, stray_values
from datarich.data.indexes import as_index, name_of
from datarich.data.io import columns, labels
from datarich.data.io.periods import HOW_TO_ORDER, Order, read_periods, require_order_of_time
from datarich.data.observations import Observations, is_sparse

MAX_CELLS = 100_000_000  # of a table with a place for every cell
MAX_SPARSE_MEASUREMENTS = 10_000  # The equations of so many period effects take 1 GB.
_TABLES = ("outcomes", "treatments", "covariates")
_OCTOBER = (
    ". A spreadsheet saves October, 2019.10, as 2019.1, which is January too; write it as 2019-10"
)


def _axis(
    stated: Any, arguments: list[Any], axis: int, count: int, name: str
) -> tuple[pd.Index, pd.Index]:
    """The labels of an axis, and those that arguments are aligned to. The outcomes come first."""
    labels = as_index(first_labels(arguments, axis) if stated is None else stated, count, name)
    own = axis_labels(arguments[0], axis)
    return labels, labels if own is None else own


class Panel:
    """`outcomes` and `treatments` are (units, measurements), with NaN in missing cells.

    A missing cell is not an untreated one. Each of the named `covariates` has a value for each
    unit or for each cell, and must not be affected by the treatment. `clusters` labels groups of
    units whose noise may be correlated. Measurements are in order of time, unless `ordered` is
    false; `positions` numbers them in time, skipping absent periods. Data frames lend their
    labels, and are aligned by them. `notes` name what may be slips in the data. Summaries and plots
    use `outcome_name` and `treatment_name`.
    """

    def __init__(
        self,
        outcomes: ArrayLike,
        treatments: ArrayLike,
        *,
        covariates: Mapping[str, ArrayLike] | None = None,
        clusters: ArrayLike | None = None,
        units: Any = None,
        measurements: Any = None,
        ordered: bool = True,
    ) -> None:
        if not isinstance(covariates, Mapping | None):
            raise InputError("covariates must map each name to its values")
        covariates = covariates or {}
        self._rows: Observations | None = None
        self.outcomes = as_matrix(outcomes, "outcomes", allow_nan=True)
        n, m = shape = self.outcomes.shape
        arguments = [outcomes, treatments, *covariates.values(), clusters]
        self.units, rows = _axis(units, arguments, 0, n, "unit")
        self.measurements, columns = _axis(measurements, arguments, 1, m, "measurement")
        self.ordered = ordered
        self.positions = require_order_of_time(self.measurements) if ordered else np.arange(m)
        self.notes: tuple[str, ...] = ()
        self.outcome_name = name_of(outcomes, "outcome")
        self.treatment_name = name_of(treatments, "treatment")

        treatments = align(treatments, "treatments", rows, columns)
        self.treatments = as_matrix(treatments, "treatments", allow_nan=True)
        if shape != self.treatments.shape:
            raise InputError(f"outcomes have shape {shape} and treatments {self.treatments.shape}")

        self.covariate_names = list(covariates)
        self.covariates = np.empty((len(covariates), n, m))
        for layer, (name, values) in zip(self.covariates, covariates.items(), strict=True):
            if np.shape(values) not in ((n,), shape):
                raise InputError(
                    f"covariate {name} has shape {np.shape(values)}, not ({n},) or {shape}"
                )
            layer[:] = as_columns(align(values, name, rows, columns), name, allow_nan=True)

        self.clusters = None
        if clusters is not None:
            self.clusters = pd.factorize(np.ravel(align(clusters, "clusters", rows)))[0]
            if len(self.clusters) != n or self.clusters.min() < 0:
                raise InputError(f"clusters must give a label to each of the {n} units")

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        unit: str | Sequence[str],
        measurement: str,
        treatment: str,
        outcome: str,
        covariates: str | Sequence[str] = (),
        cluster: str | None = None,
        decimal: str | None = None,
        order: Order = None,
    ) -> "Panel":
        """From a long table, with a row for each cell in any order.

        An absent row is a missing cell. Measurements may be numbers, dates or labels such as
        2021-03 and FY2003, and are put in their natural order. Treatments may be numbers,
        true/false or yes/no. `decimal` is "." or ",", for numbers written as text that could be
        read either way. Where labels do not show their order, `order` is "rows" if each unit's rows
        run in order of time, or a list of the periods, or "none" if they are not periods.
        """
        keys, covariates = (
            [x] if isinstance(x, str | int) else list(x) for x in (unit, covariates)
        )
        roles = [*keys, measurement, treatment, outcome, *covariates]
        table = columns.select(frame, [*roles, *([] if cluster is None else [cluster])])
        if len({table[name].name for name in roles}) < len(roles):
            raise InputError(f"one column has two roles among {listing(roles)}")
        periods = read_periods(table[measurement], labels.owners([table[k] for k in keys]), order)
        times = periods.codes
        measurements = periods.labels
        rows, units = labels.units([table[key] for key in keys], times)
        shape = len(units), len(measurements)
        if is_sparse(shape, len(rows)) and shape[1] > MAX_SPARSE_MEASUREMENTS:
            raise InputError(
                f"{shape[1]:,} measurements, in which most units have no row, is above the "
                "limit of "
                f"{MAX_SPARSE_MEASUREMENTS:,}; are {listing(keys)} and {measurement} the right "
                "columns?"
            )
        cells = pd.Series(rows * shape[1] + times, table[measurement].index)
        if (repeated := cells.duplicated(keep=False).to_numpy()).any():
            first = repeated.argmax()
            where = columns.places(cells, cells == cells.iloc[first])
            period = str(measurements[times[first]])
            hint = _OCTOBER if re.fullmatch(r"\d{4}\.1", period) else ""
            raise InputError(
                f"unit {units[rows[first]]} has more than one row for {measurement} {period}, in "
                f"{where}; {repeated.sum():,} rows share a cell in all{hint}"
            )

        order_of_cells = np.argsort(cells.to_numpy())
        layers = [columns.numbers(table[name], decimal) for name in covariates]
        present = Observations(
            shape,
            rows,
            times,
            columns.numbers(table[outcome], decimal),
            columns.doses(table[treatment], decimal),
            np.reshape(layers, (len(layers), len(rows))),
        ).only(order_of_cells)

        panel = cls.__new__(cls)
        panel.units = as_index(units, shape[0], "unit")
        panel.measurements = as_index(measurements, shape[1], "measurement")
        panel.ordered = periods.positions is not None
        panel.positions = np.arange(shape[1]) if periods.positions is None else periods.positions
        panel.outcome_name = str(table[outcome].name)
        panel.treatment_name = str(table[treatment].name)
        panel.covariate_names = list(covariates)
        panel.clusters = None
        if cluster is not None:
            panel.clusters = pd.factorize(labels.per_unit(table[cluster], rows, units))[0]
        notes = [*periods.notes, *misspelt_units(units, present)]
        for name, values in zip(
            [outcome, *covariates], [present.outcomes, *present.covariates], strict=True
        ):
            notes += stray_values(name, values, present, units, measurements)
        panel.notes = tuple(notes)
        return panel.with_observations(present)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.units), len(self.measurements)

    def observations(self) -> Observations:
        """The cells that have an outcome or a treatment, as rows."""
        if self._rows is not None:
            return self._rows
        unit, time = np.nonzero(~(np.isnan(self.outcomes) & np.isnan(self.treatments)))
        values = (
            part[..., unit, time] for part in (self.outcomes, self.treatments, self.covariates)
        )
        return Observations(self.shape, unit, time, *values)

    def with_observations(self, rows: Observations) -> "Panel":
        """A sparse panel keeps only its rows, until a method asks for its tables."""
        panel = copy.copy(self)
        panel._rows = rows if rows.sparse else None
        for name in _TABLES:
            vars(panel).pop(name, None)
            if not rows.sparse:
                setattr(panel, name, rows.wide(getattr(rows, name)))
        return panel

    def __getattr__(self, name: str) -> Any:
        if name not in _TABLES or self._rows is None:
            raise AttributeError(name)
        if self.shape[0] * self.shape[1] > MAX_CELLS:
            raise InputError(
                f"this needs every cell of {self.shape[0]:,} units by {self.shape[1]:,} "
                f"measurements, which is above the limit of {MAX_CELLS:,}"
            )
        table = self._rows.wide(getattr(self._rows, name))
        table.flags.writeable = False  # since an edit would not reach the rows
        return vars(self).setdefault(name, table)

    @property
    def missing(self) -> Array:
        """Whether each cell lacks its outcome, its treatment or a covariate."""
        return np.isnan(self.outcomes + self.treatments) | np.isnan(self.covariates).any(axis=0)

    def require_binary(self, name: str, rows: Observations, values: Array) -> None:
        """Raise an error unless the rows' outcomes or treatments are all 0 or 1."""
        if (other := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            row = other.argmax()
            raise InputError(
                f"the {name} must be 0 or 1, but is {values[row]:g} for unit "
                f"{self.units[rows.unit[row]]} at {self.measurements[rows.time[row]]}; "
                f"{other.sum():,} cells are neither"
            )

    def gaps(self) -> pd.Index:
        """The measurements that follow a gap in time. It is an error if they have no order."""
        if not self.ordered:
            raise InputError(
                f"the measurements {listing(self.measurements, 4)} have no order in time; "
                + HOW_TO_ORDER
            )
        return self.measurements[1:][np.diff(self.positions) > 1]

    def require_even_steps(self) -> None:
        """Raise an error unless each measurement is one period after the last, as lags need."""
        if len(gaps := self.gaps()):
            raise InputError(
                f"the measurements skip ahead at {listing(gaps)}, so a lag is ambiguous; add a row "
                "with an empty outcome for each absent period or, if none is absent, number the "
                "periods 1, 2, 3"
            )

    def with_treatments(self, treatments: Array) -> "Panel":
        panel = copy.copy(self)
        panel.outcomes = self.outcomes
        panel.covariates = self.covariates
        panel.treatments = treatments
        panel._rows = None
        return panel

    def __repr__(self) -> str:
        n, m = self.shape
        treatments = self.observations().treatments
        known = treatments[~np.isnan(treatments)]
        binary = len(known) and ((known == 0) | (known == 1)).all()
        share = f", {known.mean():.0%} of cells treated" if binary else ""
        return f"Panel of {n:,} units by {m:,} measurements{share}"


def check_panel(panel: Any) -> Observations:
    """Its rows, of which some are complete."""
    if not isinstance(panel, Panel):
        raise InputError(f"panel must be a Panel, not {type(panel).__name__}; see Panel.from_frame")
    rows = panel.observations()
    if not rows.complete.any():
        parts = {"outcome": rows.outcomes, "treatment": rows.treatments}
        parts |= dict(zip(panel.covariate_names, rows.covariates, strict=True))
        empty = [name for name, values in parts.items() if np.isnan(values).all()]
        raise InputError(
            f"every cell lacks its {listing(empty) or 'outcome, treatment or a covariate'}"
        )
    return rows
