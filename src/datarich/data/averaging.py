"""Several rows in a cell, as in repeated cross-sections: their adjustment, mean and error."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from datarich.core.arrays import Array, ratio
from datarich.data.io import columns
from datarich.data.observations import Observations

# Of a covariate's variation within units. With less within the cells, their rows say too little.
_WITHIN_CELLS = 0.25


@dataclass(frozen=True)
class Sampling:
    """A survey's sampling units. Each has its `deviations`, which are its shares of the error in
    each cell's mean. Those cells are numbered by unit, and then among so many `periods`.
    """

    deviations: sparse.csr_array
    cells: Array
    periods: int
    spans_units: bool

    def shares(self, unit: Array, time: Array, weights: Array) -> Array:
        """Those in the errors of (cells, k) weighted sums of these cells."""
        return self.deviations[np.searchsorted(self.cells, unit * self.periods + time)].T @ weights

    def note(self, column: str) -> str:
        if self.spans_units:
            return (
                f"Rows with the same {column} are one sampling unit, even in different units. If "
                "each unit numbers its own, give them distinct labels."
            )
        return f"Each {column} lies within one unit, so errors that are by unit allow for it too."

    def subset(self, units: Array, measurements: Array) -> "Sampling":
        """Of the marked units and measurements alone."""
        unit, time = np.divmod(self.cells, self.periods)
        kept = units[unit] & measurements[time]
        periods = int(measurements.sum())
        cells = (np.cumsum(units)[unit] - 1) * periods + np.cumsum(measurements)[time] - 1
        return Sampling(self.deviations[kept], cells[kept], periods, self.spans_units)


def _less_means(values: Array, groups: Array, weights: Array) -> Array:
    totals = np.bincount(groups, weights)
    means = [ratio(np.bincount(groups, weights * layer), totals, empty=0) for layer in values]
    return values - np.array(means)[:, groups]


def adjusted(rows: Observations, cell: Array, names: list[str]) -> tuple[Observations, Array]:
    """Less the effect of the covariates that differ within cells, and whether each is one of them.

    Their slopes are those within cells, so no cell's own effect enters them. `names` are those of
    their columns, of which each is taken whole.
    """
    weights = rows.weighted(rows.complete)
    values = np.nan_to_num([*rows.covariates, rows.outcomes])
    within = _less_means(values, cell, weights)
    spreads = [
        each[:-1] ** 2 @ weights for each in (within, _less_means(values, rows.unit, weights))
    ]
    column = pd.factorize(pd.Series(names))[0]
    in_cells, in_units = (np.bincount(column, spread)[column] for spread in spreads)
    rounding = 1e-18 * np.bincount(column, values[:-1] ** 2 @ weights)[column]
    own = in_cells > np.maximum(_WITHIN_CELLS * in_units, rounding)
    if not own.any():
        return rows, own
    sizes = np.sqrt(spreads[0][own]).clip(min=1e-300)
    root = np.sqrt(weights)
    slopes = np.linalg.lstsq((within[:-1][own] * root).T / sizes, within[-1] * root)[0] / sizes
    centred = rows.covariates[own] - (values[:-1][own] @ weights / weights.sum())[:, None]
    return replace(
        rows, outcomes=rows.outcomes - slopes @ centred, covariates=rows.covariates[~own]
    ), own


def sampled(rows: Observations, cell: Array, owners: Array) -> Sampling:
    """From each row's sampling unit. A cell with G of them has the factor G / (G - 1)."""
    weights = rows.weighted(rows.complete)
    shares = ratio(weights, np.bincount(cell, weights)[cell], empty=0)
    errors = shares * _less_means(np.nan_to_num([rows.outcomes]), cell, weights)[0]
    size = owners.max() + 1
    counts = np.bincount(
        np.unique((cell * size + owners)[weights > 0]) // size, minlength=cell.max() + 1
    )
    errors *= np.sqrt(ratio(counts, counts - 1).clip(min=0))[cell]
    cells = np.unique(rows.unit * rows.shape[1] + rows.time)
    spans = len(np.unique(rows.unit * size + owners)) > size
    return Sampling(sparse.csr_array((errors, (cell, owners))), cells, rows.shape[1], spans)


def averaged(rows: Observations, cell: Array, treatments: pd.Series) -> Observations:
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
