"""The linear models by instruments, for correlated errors (Assumption 3.5a) and for drift."""

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.errors import EstimationError
from datarich.core.linear import whitened
from datarich.core.words import number
from datarich.counterfactual.dynamic.within import Within
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OTHER, OUTCOME, responses_by_period
from datarich.panel_models.equations import Solved
from datarich.panel_models.fixed_effects import unit_solver
from datarich.panel_models.generalised import instruments_for
from datarich.panel_models.lags import lagged

_LEAST_F = 10  # Below it, normal intervals mean little (Staiger and Stock, 1997).
_SPARE_LAGS = 2  # of the instruments beyond the model's: one is lost to differences
_TOO_FEW_IN_A_ROW = "there are too few periods in a row to allow for drift"


def exogenous_past(within: Within) -> Array:
    """The regressors, with each lagged outcome replaced by the part that no error enters."""
    design = within.design
    beta = within.least_squares
    residuals = within.y - design.predict(beta)
    slopes = np.vecdot(unit_solver(design.z, 1.0 * design.used), residuals[:, None]).mean(axis=0)
    drive = design.predict(beta, design.x[: design.lag_rows.start]) + design.z[..., 1:] @ slopes[1:]
    if design.spec.unit_effects:  # A unit's level would only add a ramp to its path.
        counts = design.used.sum(axis=1, keepdims=True).clip(min=1)
        drive = (drive - drive.sum(axis=1, keepdims=True) / counts) * design.used
    direct = within.direct(beta, 0, design.terms.lag.max())
    path = drive @ responses_by_period(np.array([0 * direct, direct]))[OUTCOME, OUTCOME].T
    instruments = design.x.copy()
    for lag, row in enumerate(design.lag_rows, 1):
        instruments[row] = np.nan_to_num(lagged(path, lag)) * design.used
    return instruments


def _first_stage_f(within: Within, instruments: Array, bread: Array) -> float:
    """The least over the lagged outcomes of Sanderson and Windmeijer's (2016) F, by unit.

    A row of the `bread` combines the instruments into one that is orthogonal to the other
    regressors, and a column gives the part of the regressor that the other instruments leave. F is
    the squared t statistic of their product.
    """
    design = within.design
    statistics = []
    for row in design.lag_rows:
        chosen = np.isin(range(design.size), design.index[row])
        combined = within.demeaned(design.predict(chosen @ bread, instruments))
        products = np.vecdot(combined, design.predict(bread @ chosen))
        statistics.append(products.sum() ** 2 / ((products - products.mean()) ** 2).sum())
    return min(statistics)


def _solve(within: Within, instruments: Array) -> tuple[Solved, Array]:
    """Solve sum_t instruments_t e_t = 0, with e the errors less the unit's own terms.

    The second result is the inverse of those equations' derivative.
    """
    design = within.design

    def scores(cells: Array) -> Array:
        return design.collect(instruments * within.demeaned(cells))

    free = np.ix_(within.free, within.free)
    products = [scores(design.predict(unit)).sum(axis=0) for unit in np.eye(design.size)]
    bread = np.zeros_like(within.gram)
    bread[free] = np.linalg.pinv(np.transpose(products)[free])
    beta = bread @ scores(within.y).sum(axis=0)
    return within.natural(beta, scores(within.y - design.predict(beta)) @ bread.T), bread


def fit_instrumented(within: Within) -> tuple[Solved, float]:
    """For a model with outcome lags. The second result is the first-stage F."""
    instruments = exogenous_past(within)
    solved, bread = _solve(within, instruments)
    strength = _first_stage_f(within, instruments, bread)
    if not strength >= _LEAST_F:
        raise EstimationError(
            f"the instruments that allow for serial correlation are too weak (first-stage F = "
            f"{number(strength, 2)}, where {_LEAST_F} is needed): earlier treatments and "
            "covariates say too little about the outcome. Leave `allow` and the lags unset, so "
            "that further lags take up the correlation"
        )
    return solved, strength


def fit_generalised(within: Within, serial: float) -> Solved:
    """Generalised least squares for a model with no outcome lags, and noise that is AR(1)."""
    design = within.design
    used = design.used
    first = int(design.spec.time_effects)
    x = design.x[first:]
    if design.spec.time_effects:
        x = x - ratio(x.sum(axis=1), used.sum(axis=0), empty=0)[:, None]
    unit, time = np.nonzero(used)
    instruments = design.x.copy()
    instruments[first:, used] = instruments_for(x[:, used].T, unit, time, design.z[used], serial).T
    return _solve(within, instruments)[0]


def fit_drifting(within: Within, panel: Panel) -> Solved:
    """Two-stage least squares in first differences, for a confounder that is a random walk.

    The change in the error is then the walk's step plus e_t - e_(t-1). Neither is related to the
    treatments up to t - 1 or the outcomes up to t - 2, so those are the instruments (Anderson and
    Hsiao, 1982). Covariates are their own.
    """
    design = within.design
    first = int(design.spec.time_effects)
    follows = design.used & (lagged(1.0 * design.used, 1) == 1)
    if not follows.any():
        raise EstimationError(_TOO_FEW_IN_A_ROW)

    def centred(layers: Array) -> Array:
        """The (cells, layers) values less their period's mean, and zero where missing."""
        known = np.ma.array(layers, mask=np.isnan(layers) | ~follows)
        means = known.mean(axis=1, keepdims=True) if first else known.mean()
        return (known - means).filled(0)[:, follows].T

    changes = np.diff(design.x[first:], prepend=np.nan)
    farthest = design.spec.longest_lag + _SPARE_LAGS
    earlier = [lagged(panel.treatments, lag) for lag in range(1, farthest + 1)]
    earlier += [lagged(panel.outcomes, lag) for lag in range(2, farthest + 1)]
    covariates = changes[design.terms.source[first:] == OTHER]
    candidates = centred(np.array([*earlier, *covariates]))
    x = centred(changes)
    basis = whitened(candidates / np.linalg.norm(candidates, axis=0).clip(min=1e-12))
    fitted = basis @ np.linalg.lstsq(basis, x)[0]
    if np.linalg.matrix_rank(fitted) < within.free[design.index[first:, 0]].sum():
        raise EstimationError(_TOO_FEW_IN_A_ROW)

    # The sum of z_t (e_t - e_(t-1)) is that of (z_t - z_(t+1)) e_t.
    weights = np.zeros_like(changes)
    weights[:, follows] = fitted.T
    instruments = design.x.copy()
    instruments[first:] = -np.diff(weights, append=0)
    return _solve(within, instruments)[0]
