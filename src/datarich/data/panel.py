"""Outcomes and treatments of units across measurements."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align, axis_labels, first_labels
from datarich.core.arrays import Array, as_columns, as_matrix
from datarich.core.errors import InputError, listing
from datarich.core.words import counted
from datarich.data.anomalies import unexposed, unexposed_note
from datarich.data.averaging import Sampling
from datarich.data.indexes import as_index, name_of
from datarich.data.io.arms import read_arms
from datarich.data.io.periods import HOW_TO_ORDER, require_order_of_time
from datarich.data.long_table import LongTable, read_long
from datarich.data.observations import OPTIONAL, Observations, largest_first
from datarich.data.options import Layout, taking

MAX_CELLS = 100_000_000  # of a table with a place for every cell
_TABLES = ("outcomes", "treatments", "covariates", *OPTIONAL)


def _axis(
    stated: Any, arguments: list[Any], axis: int, count: int, name: str
) -> tuple[pd.Index, pd.Index]:
    """The labels of an axis, and those that arguments are aligned to. The outcomes come first."""
    labels = as_index(first_labels(arguments, axis) if stated is None else stated, count, name)
    own = axis_labels(arguments[0], axis)
    return labels, labels if own is None else own


def _numbered(labels: ArrayLike | None, name: str, units: pd.Index) -> Array | None:
    if labels is None:
        return None
    numbers = pd.factorize(np.ravel(align(labels, name, units)))[0]
    if len(numbers) != len(units) or numbers.min() < 0:
        raise InputError(f"{name} must give a label to each of the {len(units)} units")
    return numbers


def _groupings(groups: Any) -> list[Any]:
    if groups is None or np.ndim(groups) < 2:
        return [groups] * (groups is not None)
    if isinstance(groups, pd.DataFrame):
        return [column for _, column in groups.items()]
    return list(np.transpose(groups))


def _renumbered(numbers: Array | None, kept: Array) -> Array | None:
    return None if numbers is None else np.unique(numbers[kept], return_inverse=True)[1]


class Panel:
    """Outcomes and treatments of units across measurements.

    Data frames lend their labels, and are aligned by them. A panel's `positions` number its
    measurements in time, skipping absent periods, and its `notes` name what may be slips in the
    data. Summaries and plots use its `outcome_name` and `treatment_name`.

    Args:
        outcomes: (units, measurements), with NaN in missing cells.
        treatments: Likewise. A missing cell is not an untreated one.
        covariates: By name, each with a value for each unit or for each cell. They must not be
            affected by the treatment.
        clusters: A label for each unit, for groups whose noise may be correlated.
        weights: For each unit or cell. They define the population whose effects are averaged.
        units: The rows' labels.
        measurements: The columns' labels.
        ordered: Whether the measurements are in order of time.
        groups: A label for each unit, or a column of them for each way to group the units. Each
            group has its own period effects.
        exposure: For counts, the time or the population behind each unit or cell.
        control: If the treatments are the names of arms, that of the control.
    """

    def __init__(
        self,
        outcomes: ArrayLike,
        treatments: ArrayLike,
        *,
        covariates: Mapping[str, ArrayLike] | None = None,
        clusters: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        units: Any = None,
        measurements: Any = None,
        ordered: bool = True,
        groups: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        control: Any = None,
    ) -> None:
        if not isinstance(covariates, Mapping | None):
            raise InputError("covariates must map each name to its values")
        covariates = covariates or {}
        self._rows: Observations | None = None
        # Copies, since a fit computes some tables later, when the caller's arrays may have changed.
        self.outcomes = as_matrix(outcomes, "outcomes", allow_nan=True).copy()
        n, m = shape = self.outcomes.shape
        arguments = [
            outcomes,
            treatments,
            *covariates.values(),
            clusters,
            weights,
            *_groupings(groups),
            exposure,
        ]
        self.units, rows = _axis(units, arguments, 0, n, "unit")
        self.measurements, columns = _axis(measurements, arguments, 1, m, "measurement")
        self.ordered = ordered
        self.positions = require_order_of_time(self.measurements) if ordered else np.arange(m)
        self.notes: tuple[str, ...] = ()
        self.outcome_name = name_of(outcomes, "outcome")
        self.treatment_name = name_of(treatments, "treatment")
        self.treatment_symbol = ""  # the % or the currency that they were written with
        self.cluster_name = name_of(clusters, "cluster")
        self.weight_name = name_of(weights, "the given weights")

        treatments = align(treatments, "treatments", rows, columns)
        self.arms: Array | None = None
        self.arm_names: list[str] = []
        if control is not None:
            named = pd.Series(np.ravel(np.asarray(treatments, object)), name=self.treatment_name)
            codes, self.arm_names = read_arms(named, control)
            self.arms = codes.reshape(np.shape(treatments))
            treatments = np.sign(self.arms)
        self.treatments = as_matrix(treatments, "treatments", allow_nan=True).copy()
        if shape != self.treatments.shape:
            raise InputError(f"outcomes have shape {shape} and treatments {self.treatments.shape}")

        def table(values: Any, name: str) -> Array:
            if np.shape(values) not in ((n,), shape):
                raise InputError(f"{name} has shape {np.shape(values)}, not ({n},) or {shape}")
            aligned = as_columns(align(values, name, rows, columns), name, allow_nan=True)
            return np.broadcast_to(aligned, shape)

        self.covariate_names = list(covariates)
        self.covariates = np.empty((len(covariates), n, m))
        for layer, (name, values) in zip(self.covariates, covariates.items(), strict=True):
            layer[:] = table(values, f"covariate {name}")

        self.weights = None if weights is None else table(weights, "weights")
        if self.weights is not None:
            bad = ~(self.weights >= 0) & ~self.missing
            if bad.any():
                unit, period = np.argwhere(bad)[0]
                raise InputError(
                    f"the weight of unit {self.units[unit]} at {self.measurements[period]} is "
                    "negative or missing"
                )
            self.weights = np.where(self.missing, 0, self.weights)

        self.variances: Array | None = None
        self.row_covariates: list[str] = []  # for which rows were adjusted, before averaging
        self.sampling: Sampling | None = None
        self.exposure_name = name_of(exposure, "the given one")
        self.exposure = None if exposure is None else table(exposure, "exposure").copy()
        if self.exposure is not None:
            empty = unexposed(self.outcomes, self.exposure)
            self.outcomes[empty] = np.nan
            self.notes += tuple(unexposed_note(empty))
            used = ~self.missing if self.weights is None else self.weights > 0
            lacking = np.argwhere(~(self.exposure > 0) & used & ~empty)
            if len(lacking):
                raise InputError(
                    "the exposure must be above zero in every cell that has an outcome, but is not "
                    f"for unit {self.units[lacking[0, 0]]} at {self.measurements[lacking[0, 1]]}"
                )
        self.clusters = _numbered(clusters, "clusters", rows)
        groupings = _groupings(groups)
        numbers: Any = [_numbered(each, "groups", rows) for each in groupings]
        self.groups, self.crossed = largest_first(numbers)
        self.group_names = [name_of(each, "group") for each in groupings]

    @classmethod
    @taking(Layout)
    def from_frame(cls, frame: Any, **options: Any) -> "Panel":
        """Read a long table, with a row for each cell in any order. An absent row is a missing
        cell.

        Args:
            frame: A pandas, polars or Arrow table.
            **options:

        Returns:
            The panel.
        """
        layout = Layout(**options)
        if layout.treatment is None and layout.adopted is None:
            raise InputError("name either the column of treatments or that of adoption")
        return cls.of_table(read_long(frame, layout))

    @classmethod
    def of_table(cls, table: LongTable) -> "Panel":
        """From a long table that has been read."""
        n, m = table.rows.shape
        positions = table.periods.positions
        panel = cls.__new__(cls)
        panel.units = as_index(table.units, n, "unit")
        panel.measurements = as_index(table.periods.labels, m, "measurement")
        panel.ordered = positions is not None
        panel.positions = np.arange(m) if positions is None else positions
        panel.outcome_name = table.outcome_name
        panel.treatment_name = table.treatment_name
        panel.treatment_symbol = table.treatment_symbol
        panel.cluster_name = table.cluster_name
        panel.weight_name = table.weight_name
        panel.covariate_names = table.covariate_names
        panel.clusters = table.clusters
        panel.notes = table.notes
        panel.arm_names = table.arm_names
        panel.exposure_name = table.exposure_name
        panel.group_names = table.group_names
        panel.row_covariates = table.row_covariates
        panel.sampling = table.sampling
        return panel.with_observations(table.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.units), len(self.measurements)

    @property
    def group_name(self) -> str:
        return " and each ".join(self.group_names)

    @property
    def covariate_columns(self) -> list[str]:
        # A category has a covariate for each of its levels, named as "region: west" is.
        return [str(name).partition(": ")[0] for name in self.covariate_names]

    def observations(self) -> Observations:
        """The cells that have an outcome or a treatment, as rows."""
        if self._rows is not None:
            return self._rows
        present = ~(np.isnan(self.outcomes) & np.isnan(self.treatments))
        unit, time = np.indices(self.shape).reshape(2, -1) if present.all() else np.nonzero(present)
        cells = slice(None) if present.all() else present.ravel()  # A slice makes no copy.
        values: Any = (
            None if table is None else table.reshape(*table.shape[:-2], present.size)[..., cells]
            for table in (getattr(self, name) for name in _TABLES)
        )
        return Observations(self.shape, unit, time, *values, self.groups, self.crossed)  # type: ignore[call-arg]

    def with_observations(self, rows: Observations) -> "Panel":
        """A sparse panel keeps only its rows, until a method asks for its tables."""
        panel = copy.copy(self)
        panel._rows = rows if rows.sparse else None
        panel.groups = rows.groups
        panel.crossed = rows.crossed
        for name in _TABLES:
            vars(panel).pop(name, None)
            if getattr(rows, name) is None:
                setattr(panel, name, None)
            elif not rows.sparse:
                setattr(panel, name, rows.wide(getattr(rows, name), OPTIONAL.get(name, np.nan)))
        return panel

    def subset(self, units: Array, measurements: Array) -> "Panel":
        """With the marked units and measurements alone."""
        panel = self.with_observations(self.observations().subset(units, measurements))
        panel.units = self.units[units]
        panel.measurements = self.measurements[measurements]
        panel.positions = self.positions[measurements]
        panel.clusters = _renumbered(self.clusters, units)
        panel.sampling = self.sampling and self.sampling.subset(units, measurements)
        return panel

    def __getattr__(self, name: str) -> Any:
        if name not in _TABLES or self._rows is None:
            raise AttributeError(name)
        if self.shape[0] * self.shape[1] > MAX_CELLS:
            raise InputError(
                f"this needs every cell of {self.shape[0]:,} units by {self.shape[1]:,} "
                f"measurements, which is above the limit of {MAX_CELLS:,}"
            )
        table = self._rows.wide(getattr(self._rows, name), OPTIONAL.get(name, np.nan))
        table.flags.writeable = False  # since an edit would not reach the rows
        return vars(self).setdefault(name, table)

    @property
    def missing(self) -> Array:
        """Whether each cell lacks its outcome, its treatment or a covariate."""
        return np.isnan(self.outcomes + self.treatments) | np.isnan(self.covariates).any(axis=0)

    def require_binary(self, name: str, rows: Observations, values: Array) -> None:
        """Raise an error unless the rows' outcomes or treatments are all 0 or 1."""
        other = (values != 0) & (values != 1) & ~np.isnan(values)
        if other.any():
            row = other.argmax()
            dates = name == "treatment" and values[row] in self.measurements and values[row] > 1
            hint = ""
            if dates:
                hint = ". If it holds the period of adoption, name it as `adopted` (--adopted)"
            raise InputError(
                f"the {name} must be 0 or 1, but is {values[row]:g} for unit "
                f"{self.units[rows.unit[row]]} at {self.measurements[rows.time[row]]}; "
                f"it is neither in {counted(other.sum(), 'cell')}" + hint
            )

    def gaps(self) -> pd.Index:
        """Find where periods are absent. It is an error if the measurements have no order.

        Returns:
            The measurements that follow a gap in time.
        """
        if not self.ordered:
            raise InputError(
                f"the measurements {listing(self.measurements, 4)} have no order in time; "
                + HOW_TO_ORDER
            )
        return self.measurements[1:][np.diff(self.positions) > 1]

    def require_even_steps(self) -> None:
        """Raise an error unless each measurement is one period after the last, as lags need."""
        gaps = self.gaps()
        if len(gaps):
            raise InputError(
                f"the measurements skip ahead at {listing(gaps)}, so a lag is ambiguous; add a row "
                "with an empty outcome for each absent period or, if none is absent, number the "
                "periods 1, 2, 3"
            )

    def with_treatments(self, treatments: Array) -> "Panel":
        """Replace the treatments.

        Args:
            treatments: (units, measurements), in this panel's order.

        Returns:
            A panel that is otherwise the same.
        """
        panel = copy.copy(self)
        for name in _TABLES:
            setattr(panel, name, getattr(self, name))
        panel.treatments = treatments
        panel._rows = None
        return panel

    def __repr__(self) -> str:
        n, m = self.shape
        treatments = self.observations().treatments
        known = treatments[~np.isnan(treatments)]
        binary = len(known) and ((known == 0) | (known == 1)).all()
        share = f", with {counted(int(known.sum()), 'treated cell')}" if binary else ""
        return f"Panel of {counted(n, 'unit')} by {counted(m, 'measurement')}{share}"


def check_panel(panel: Any) -> Observations:
    """Its rows, of which some are complete."""
    if not isinstance(panel, Panel):
        raise InputError(f"panel must be a Panel, not {type(panel).__name__}; see Panel.from_frame")
    rows = panel.observations()
    if rows.recorded.any() and not rows.complete.any():
        raise InputError("every weight is zero")
    if not rows.recorded.any():
        parts = {"outcome": rows.outcomes, "treatment": rows.treatments}
        parts |= dict(zip(panel.covariate_names, rows.covariates, strict=True))
        empty = [name for name, values in parts.items() if np.isnan(values).all()]
        raise InputError(
            f"every cell lacks its {listing(empty) or 'outcome, treatment or a covariate'}"
        )
    return rows
