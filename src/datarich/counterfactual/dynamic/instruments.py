"""The linear models by instruments, for errors that are correlated or that treatment reacts to."""

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.design import Design
from datarich.panel_models.fixed_effects import unit_solver
from datarich.panel_models.lags import lagged


def exogenous_past(design: Design, beta: Array, y: Array, impulses: Array) -> Array:
    """The regressors, with each lagged outcome replaced by the part that no error enters."""
    residuals = y - design.predict(beta)
    slopes = np.vecdot(unit_solver(design.z, 1.0 * design.used), residuals[:, None]).mean(axis=0)
    drive = design.predict(beta, design.x[: design.lag_rows.start]) + design.z[..., 1:] @ slopes[1:]
    if design.spec.unit_effects:  # A unit's level would only add a ramp to its path.
        counts = design.used.sum(axis=1, keepdims=True).clip(min=1)
        drive = (drive - drive.sum(axis=1, keepdims=True) / counts) * design.used
    instruments, path = design.x.copy(), drive @ impulses.T
    for lag, row in enumerate(design.lag_rows, 1):
        instruments[row] = np.nan_to_num(lagged(path, lag)) * design.used
    return instruments


def less_earlier(cells: Array, used: Array) -> Array:
    """Each used cell less the mean of its unit's earlier ones, and zero if there are none."""
    cells, counts = cells * used, np.cumsum(used, axis=-1) - used
    return (cells - (np.cumsum(cells, axis=-1) - cells) / counts.clip(min=1)) * (
        used & (counts > 0)
    )


def less_later(cells: Array, used: Array) -> Array:
    return less_earlier(cells[..., ::-1], used[..., ::-1])[..., ::-1]


def own_past(design: Design) -> Array:
    """The regressors less their earlier means, which no later error enters (Hayakawa, 2009)."""
    instruments = less_earlier(design.x, design.used)
    instruments[: int(design.spec.time_effects)] = design.used
    return instruments
