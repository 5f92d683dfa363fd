"""The linear models by instruments, for errors that are correlated or that treatment reacts to."""

from collections.abc import Callable
from functools import partial

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.equations import Solved, solve
from datarich.counterfactual.dynamic.linear import Within
from datarich.panel_models.fixed_effects import unit_solver
from datarich.panel_models.lags import lagged

_LOOSEST = 0.25  # a standard error of the lags' sum, past which normal intervals mean little


def exogenous_past(design: Design, beta: Array, y: Array, impulses: Array) -> Array:
    """The regressors, with each lagged outcome replaced by the part that no error enters."""
    residuals = y - design.predict(beta)
    slopes = np.vecdot(unit_solver(design.z, 1.0 * design.used), residuals[:, None]).mean(axis=0)
    drive = design.predict(beta, design.x[: design.lag_rows.start]) + design.z[..., 1:] @ slopes[1:]
    if design.spec.unit_effects:  # A unit's level would only add a ramp to its path.
        counts = design.used.sum(axis=1, keepdims=True).clip(min=1)
        drive = (drive - drive.sum(axis=1, keepdims=True) / counts) * design.used
    instruments = design.x.copy()
    path = drive @ impulses.T
    for lag, row in enumerate(design.lag_rows, 1):
        instruments[row] = np.nan_to_num(lagged(path, lag)) * design.used
    return instruments


def less_earlier(cells: Array, used: Array) -> Array:
    """Each used cell less the mean of its unit's earlier ones, and zero if there are none."""
    cells = cells * used
    counts = np.cumsum(used, axis=-1) - used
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


def fit_instrumented(design: Design, free: Array) -> Solved:
    """Solve sum_t instruments_t e_t = 0, with e the errors less the unit's own terms."""
    within = Within.of(design)
    demeaned: Callable[[Array], Array]
    if design.spec.allow == "feedback":
        instruments = own_past(design)
        demeaned = partial(less_later, used=design.used)
    else:
        start = within.least_squares(design.gram(1.0 * design.used), free)
        instruments = exogenous_past(design, start, within.y, within.impulses(start))
        demeaned = within.demeaned
    weak = (
        f"the instruments that allow for {design.spec.allow.replace('-', ' ')} are too weak: "
        "earlier values say too little about the regressors"
    )
    found = solve(
        lambda beta: design.collect(instruments * demeaned(within.y - design.predict(beta))),
        lambda *_: np.eye(design.size),
        np.zeros(design.size),
        free,
        free,
        longest=np.inf,
        failure=weak,
    )
    persistence = (found.influence[:, design.index[design.lag_rows]] * within.lag_scale).sum(axis=1)
    if np.linalg.norm(persistence.mean(axis=1)) > _LOOSEST:
        raise EstimationError(weak)
    return within.natural(found)
