"""The linear models: least squares within units, less the bias that lagged outcomes bring.

A lagged outcome holds earlier errors, and so does a residual once the unit's own terms are taken
out (Nickell, 1981). Their expected product follows from the lags' coefficients, and is subtracted
from the normal equations (Breitung, Kripfganz and Hayakawa, 2022).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.equations import Solved, solve
from datarich.counterfactual.dynamic.instruments import exogenous_past, less_later, own_past
from datarich.panel_models.fixed_effects import orthonormal
from datarich.panel_models.lags import impulse_responses

_LOOSEST = 0.25  # a standard error of the lags' sum, past which normal intervals mean little


def _instrumented(
    design: Design,
    instruments: Array,
    demeaned: Callable[[Array], Array],
    y: Array,
    free: Array,
    slopes: Array,
) -> Solved:
    """`slopes` takes the lagged outcomes' coefficients to natural units."""
    weak = (
        f"the instruments that allow for {design.spec.allow.replace('-', ' ')} are too weak: "
        "earlier values say too little about the regressors"
    )
    found = solve(
        lambda beta: design.collect(instruments * demeaned(y - design.predict(beta))),
        lambda *_: np.eye(design.size),
        np.zeros(design.size),
        free,
        free,
        longest=np.inf,
        failure=weak,
    )
    persistence = (found.influence[:, design.index[design.lag_rows]] * slopes).sum(axis=1)
    if np.linalg.norm(persistence.mean(axis=1)) > _LOOSEST:
        raise EstimationError(weak)
    return found


def fit_linear(design: Design, free: Array) -> Solved:
    own, used, lag_rows = orthonormal(design.z), design.used, design.lag_rows
    size = design.y[used].std() or 1.0
    y = np.where(used, design.y - design.y[used].mean() * design.spec.unit_effects, 0) / size

    def within(cells: Array) -> Array:
        return cells - np.einsum("itr,ir->it", own, np.einsum("itr,it->ir", own, cells))

    # A cell's error variance is its squared residual, mixed with the unit's mean square so as to be
    # unbiased; with unit effects alone that holds however the variances differ.
    count, leverage = used.sum(axis=1, keepdims=True), (own**2).sum(axis=2)
    rank = leverage.sum(axis=1, keepdims=True).round()
    direct = np.where(count > 2 * rank, count / (count - 2 * rank).clip(min=1), 0)
    pooled = used * (1 - direct * (1 - leverage)) / (count - rank).clip(min=1)
    biased = bool(lag_rows) and design.spec.unit_effects

    slopes = size / design.scale[lag_rows, None]

    def scores(beta: Array) -> Array:
        residuals = within(y - design.predict(beta))
        cells = design.x * residuals
        if biased:
            variances = direct * residuals**2 + pooled * (residuals**2).sum(axis=1, keepdims=True)
            impulses = impulse_responses(beta[design.index[lag_rows]] * slopes)
            for column in np.moveaxis(own, -1, 0):
                held = (column * variances) @ impulses.T
                for lag, row in enumerate(lag_rows, 1):
                    cells[row, :, lag:] += slopes[lag - 1] * column[:, lag:] * held[:, :-lag]
        return design.collect(cells)

    gram, start = design.gram(1.0 * used), np.zeros(design.size)
    plain = design.collect(design.x * within(y)).sum(axis=0)
    start[free] = np.linalg.solve(gram[np.ix_(free, free)], plain[free])
    if design.spec.allow == "serial-correlation" and lag_rows:
        impulses = impulse_responses(start[design.index[lag_rows]] * slopes)
        found = _instrumented(
            design, exogenous_past(design, start, y, impulses), within, y, free, slopes
        )
    elif design.spec.allow == "feedback" and design.spec.unit_effects:
        found = _instrumented(
            design, own_past(design), partial(less_later, used=used), y, free, slopes
        )
    else:
        found = solve(
            scores,
            lambda *_: gram,
            start,
            free,
            np.isin(range(design.size), design.index[lag_rows]) & biased,
            longest=0.1 if biased else np.inf,
            failure="the lags cannot be told from the unit effects: either treatment reacts to "
            "outcomes (allow for feedback), or outcomes are too persistent for so few periods "
            "(take differences, or use time effects alone)",
        )
    return Solved(found.beta * size, free, found.influence * size)
