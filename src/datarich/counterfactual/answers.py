"""What Chapter 3's fitted models answer: outcomes and effects under plans, with intervals."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_rows, check_choice
from datarich.core.errors import InputError
from datarich.core.inference import Estimates
from datarich.core.results import Fit
from datarich.core.sandwich import Clustering, standard_errors
from datarich.data.indexes import cell_labels, mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

By = Literal["cell", "unit", "measurement", "overall"]
_DIRECTIONS = 32  # random ones, for the shared parameters' small part in a unit's interval
_AVERAGED = 3e6  # cells times directions, for their part in an average
_LEAST_AVERAGED = 200  # units from which that part is taken
_BLOCK = 100_000  # cells at a time, to bound the memory


@dataclass(frozen=True)
class Paths:
    """Expected outcomes, (units, measurements), with NaN where there is none.

    The squares of the `own` deviations add up to the variance from a unit's own parameters.
    `shifts(changes, rows)` gives, for each change in the shared parameters, that in some rows.
    """

    mean: Array
    own: Array
    shifts: Callable[[Array, Array], Iterable[Array]]
    shrunk: bool = True  # whether the units' estimates vary less than their truths

    def __sub__(self, other: "Paths") -> "Paths":
        def shifts(changes: Array, rows: Array) -> Iterable[Array]:
            return map(np.subtract, self.shifts(changes, rows), other.shifts(changes, rows))

        return Paths(self.mean - other.mean, self.own - other.own, shifts, self.shrunk)


@dataclass(frozen=True)
class SharedError:
    """The rows of `root` are changes in the shared parameters whose outer products add up to their
    covariance. If that is a sandwich, `clustering` made it, and the clusters' totals are `loadings`
    times the first rows of `root`.
    """

    root: Array
    clustering: Clustering | None = None
    loadings: Array | None = None

    def estimates(self, estimate: Array, variance: Array) -> Estimates:
        df = None if self.clustering is None else np.full(len(estimate), self.clustering.df)
        return Estimates(estimate, np.sqrt(variance), df)

    def variance(self, shifts: Array, scores: Array, rows: Array) -> Array:
        """Of averages with these (directions, k) `shifts`, and these `scores` for some units."""
        if self.clustering is None or self.loadings is None:
            return standard_errors(np.vstack([shifts, scores])) ** 2
        sampled, others = np.split(shifts, [self.loadings.shape[1]])
        totals = self.loadings @ sampled + self.clustering.totals(scores, rows)
        return standard_errors(np.vstack([totals, others])) ** 2


def _mean(values: Array, known: Array, axis: int) -> Array:
    return np.where(known, values, 0).sum(axis=axis) / known.sum(axis=axis).clip(min=1)


class Answers(Fit):
    """The questions that every fitted model takes, from its paths and their uncertainty."""

    if TYPE_CHECKING:  # Each is as observed, with a row for each unit.

        @property
        def outcomes(self) -> pd.DataFrame: ...

        @property
        def interventions(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def outcome_name(self) -> str: ...

    @abstractmethod
    def _paths(self, plan: Array, rows: Array) -> Paths:
        """For the units numbered `rows`, under their rows of the plan."""

    @abstractmethod
    def _shared_error(self) -> SharedError: ...

    @abstractmethod
    def _gaps(self) -> Array | str:
        """For each cell or for all, the reason if there should be no answer or no interval."""

    def _plan(self, plan: ArrayLike | None, name: str = "plan") -> Array:
        observed = self.interventions.to_numpy()
        if isinstance(plan, pd.Series):
            given = align(plan, name, self.interventions.columns, partial=True)
        else:
            given = align(np.nan if plan is None else plan, name, *self.interventions.axes)
        values = as_rows(given, name, allow_nan=True)
        if values.shape not in ((1, 1), (1, observed.shape[1]), observed.shape):
            raise InputError(
                f"{name} must be a number, a row of {observed.shape[1]} or a table of shape "
                f"{observed.shape}, not {np.shape(given)}"
            )
        return np.where(np.isnan(values), observed, values)

    def rows(self, units: Iterable[Any] | None) -> Array:
        """The numbers of some units, given by label or as True and False, in the data's order."""
        marks = mark(self.outcomes.index, units, "units")
        return np.arange(len(self.outcomes)) if marks is None else np.flatnonzero(marks)

    def expected_outcomes(
        self, plan: ArrayLike | None = None, *, units: Iterable[Any] | None = None
    ) -> Array:
        """Each unit's expected outcomes under the plan (eq. 3.14), as (units, outcomes).

        A plan is one number, one row for all units, or a row for each unit. NaN keeps the
        intervention observed. A data frame is aligned by its labels, and so is a Series, which is
        one row for all units.
        """
        rows = self.rows(units)
        return self._paths(self._plan(plan)[rows], rows).mean.copy()

    def what_if(
        self,
        plan: ArrayLike | None = None,
        by: By = "cell",
        *,
        level: float = 0.95,
        units: Iterable[Any] | None = None,
    ) -> pd.DataFrame:
        """Expected outcomes under the plan with intervals, for each cell or averaged.

        By "measurement" and "overall", they are the population's averages (section 3.9).
        """
        rows = self.rows(units)
        return self._tabulate(self._paths(self._plan(plan)[rows], rows), rows, by, level)

    def effects(
        self,
        plan: ArrayLike,
        against: ArrayLike | None = None,
        by: By = "cell",
        *,
        level: float = 0.95,
        units: Iterable[Any] | None = None,
    ) -> pd.DataFrame:
        """Expected outcomes under one plan less those under another, by default that observed."""
        rows = self.rows(units)
        plans = self._plan(plan)[rows], self._plan(against, "against")[rows]
        paths = self._paths(plans[0], rows) - self._paths(plans[1], rows)
        same: Any = np.isclose(*plans, rtol=0, atol=0, equal_nan=True).all(axis=1)
        paths.mean[same] *= 0  # and not Monte Carlo error
        paths.own[:, same] *= 0
        return self._tabulate(paths, rows, by, level, ~same)

    def plot(self, plan: ArrayLike | None = None, units: Iterable[Any] | None = None) -> "Figure":
        """Observed outcomes against those expected under the plan, for a few units."""
        from datarich.counterfactual.plots import unit_paths

        return unit_paths(self, plan, units)

    def _tabulate(
        self, paths: Paths, rows: Array, by: By, level: float, moving: Array | None = None
    ) -> pd.DataFrame:
        """`moving` marks the rows that depend on the parameters at all."""
        check_choice(by, "by", ["cell", "unit", "measurement", "overall"])
        known = ~np.isnan(paths.mean)
        error = self._shared_error()
        active = np.arange(len(rows)) if moving is None else np.flatnonzero(moving)
        units = self.outcomes.index[rows]
        measurements = self.outcomes.columns
        if by in ("cell", "unit"):
            estimates = _individual(paths, error, active, by == "unit")
            counts = known.sum(axis=1) if by == "unit" else known.ravel()
            labels = units if by == "unit" else cell_labels(units, measurements)
        else:
            estimates = _average(paths, error, rows, active, by == "overall")
            counts = known.sum(axis=0) if by == "measurement" else known.sum(keepdims=True)[0]
            labels = measurements if by == "measurement" else pd.Index(["overall"], name="average")
        table = estimates.only(counts > 0).interval(level)
        if by != "cell":
            table["cells"] = counts
        reasons = np.broadcast_to(np.asarray(self._gaps(), object), self.outcomes.shape)[rows]
        reason = {"cell": reasons.ravel(), "unit": reasons[:, -1], "measurement": reasons[0]}
        notes = np.where(np.isnan(table["se"]), reason.get(by, reasons[0, -1]), "")
        if by != "cell":
            left = known.size // len(counts) - counts
            remarks = [f"leaves out {n:,} cells that have no answer" * bool(n) for n in left]
            notes = np.where(notes == "", remarks, notes)
        return pd.DataFrame(table, labels).assign(note=notes)


def _individual(paths: Paths, error: SharedError, active: Array, averaged: bool) -> Estimates:
    known = ~np.isnan(paths.mean)
    root = error.root

    def reduced(values: Array, rows: Array | slice = slice(None)) -> Array:
        return _mean(values, known[rows], -1) if averaged else values

    if len(root) > (count := max(_DIRECTIONS, int(_AVERAGED / known.size))):
        root = np.random.default_rng(0).choice([-1, 1], (count, len(root))) @ root / np.sqrt(count)
    variance = (reduced(paths.own) ** 2).sum(axis=0)
    for rows in np.array_split(active, 1 + len(active) * known.shape[1] // _BLOCK):
        for shift in paths.shifts(root, rows) if len(rows) else ():
            variance[rows] += reduced(shift, rows) ** 2
    return error.estimates(reduced(paths.mean).ravel(), variance.ravel())


def _average(
    paths: Paths, error: SharedError, units: Array, active: Array, overall: bool
) -> Estimates:
    known = ~np.isnan(paths.mean)
    root = error.root
    shares = known / known.sum(axis=None if overall else 0).clip(min=1)

    def parts(values: Array, rows: Array | slice = slice(None)) -> Array:
        """Each unit's share of each average."""
        weighted = np.where(known[rows], values, 0) * shares[rows]
        return weighted.sum(axis=-1, keepdims=True) if overall else weighted

    estimate = parts(paths.mean).sum(axis=0)
    variance = (parts(paths.own) ** 2).sum(axis=(0, 1)) * paths.shrunk
    count = max(int(_AVERAGED / (len(root) * known.shape[1])), _LEAST_AVERAGED)
    rows = np.sort(np.random.default_rng(0).permutation(active)[:count])
    shifts = np.zeros((len(root), len(estimate)))
    if len(rows):
        ones = np.ones(known.shape[1])
        sampled = parts(ones, active).sum(axis=0) / parts(ones, rows).sum(axis=0).clip(min=1e-300)
        for total, shift in zip(shifts, paths.shifts(root, rows), strict=False):
            total[:] = sampled * parts(shift, rows).sum(axis=0)
    variance += error.variance(shifts, parts(paths.mean - estimate), units)
    return error.estimates(estimate, variance)
