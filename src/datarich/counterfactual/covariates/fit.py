"""Recovering covariates that are measured with error (section 3.7)."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align, axis_labels, first_labels
from datarich.core.arrays import Array, as_matrix, check_choice, check_positive
from datarich.core.errors import EstimationError, InputError, listing
from datarich.counterfactual.covariates.imputer import Imputer
from datarich.counterfactual.covariates.result import Imputation, Observed
from datarich.counterfactual.covariates.two_stage import fit_shared, fit_units
from datarich.data.indexes import as_index
from datarich.distributions.supports import Box


def impute_covariates(
    y: ArrayLike,
    a: ArrayLike,
    v: ArrayLike,
    *,
    clean: ArrayLike,
    bounds: tuple[float, float] | None = None,
    method: Literal["calibration", "two-stage"] = "calibration",
    ignore_checks: bool = False,
    alpha: float = 6.0,
    beta: float = 4.0,
    error_bound: float | None = None,
    tolerance: float = 1e-6,
) -> Imputation:
    """Estimate the errors in the covariates of the units that are not clean.

    Both methods also fill in NaN. The default, "calibration", takes the clean units to be a random
    sample, and the errors to be independent of all else. To use the covariates in an analysis, see
    `Imputation.pool`.

    A binary covariate must be NaN in the units that are not clean. If it was recorded with errors,
    pass that record, for all units, among `a`.

    Args:
        y: The (units, coordinates) outcomes.
        a: The interventions, likewise.
        v: The covariates as recorded. The others are aligned to their labels.
        clean: Whether each unit's covariates are exact.
        bounds: The outcomes' (lower, upper), if they have any.
        method: "two-stage" is the thesis's estimator. It fits eq. 3.11 to the clean units, then
            each other unit's error with those parameters fixed.
        ignore_checks: Whether to impute though the clean units visibly differ from the rest.
        alpha: For "two-stage", the bound on every parameter and error, with the outcomes measured
            from the middle of `bounds`.
        beta: Its bound on the l1 norm of each outcome's interactions.
        error_bound: A bound for the errors alone. Without it, on the thesis's own simulation,
            "two-stage" is less accurate than leaving `v` as it is.
        tolerance: At which its solver stops.

    Returns:
        The imputation, in the order of `v`.
    """
    check_choice(method, "method", ["calibration", "two-stage"])
    error_bound = alpha if error_bound is None else error_bound
    limits = {"alpha": alpha, "beta": beta, "error_bound": error_bound, "tolerance": tolerance}
    for name, value in limits.items():
        check_positive(value, name)
    rows = first_labels((v, y, a, clean), 0)
    columns = axis_labels(v, 1)
    intervention_labels = axis_labels(a, 1)
    y = as_matrix(align(y, "y", rows), "y")
    a = as_matrix(align(a, "a", rows), "a")
    v = as_matrix(align(v, "v", rows), "v", allow_nan=True)
    clean = np.asarray(align(clean, "clean", rows))
    _check(y, a, v, clean, bounds)
    labels = as_index(rows, len(v), "unit"), as_index(columns, v.shape[1], "covariate")
    if method == "calibration":
        imputer = Imputer.of(np.hstack([y, a]), v, clean)
        _refuse_misclassified(imputer.binary, v[~clean], labels[1])
        balance = imputer.calibration.balance()
        if not balance.passed and not ignore_checks:
            raise EstimationError(balance.warning)
        covariates, se = imputer.best()
        return Imputation(covariates, v - covariates, clean, se, *labels, _imputer=imputer)

    if bounds is None or not np.isfinite(bounds).all():
        raise InputError("the two-stage method needs the outcomes' bounds, which must be finite")
    p_y = y.shape[1]
    p_v = v.shape[1]
    if p_y <= p_v:
        raise EstimationError(f"{p_y} outcomes are too few to identify errors in {p_v} covariates")
    recorded = np.where(np.isnan(v), v[clean].mean(axis=0), v)  # A missing value is one far off.
    x = np.hstack([y - np.mean(bounds), a, recorded])
    x_max = (bounds[1] - bounds[0]) / 2

    shared = fit_shared(x[clean], p_y, x_max, alpha, beta, tolerance)
    interactions = shared.point[:, :-1]
    field = shared.point[:, -1]
    interactions[:, :p_y] = (interactions[:, :p_y] + interactions[:, :p_y].T) / 2

    binds = bool(np.isclose(np.abs(field), alpha).any())

    # With observed = true + error, the error enters with a minus sign; eq. 3.35 prints a plus.
    directions = -2 * interactions[:, -p_v:]
    units = fit_units(
        x[~clean], field, directions, interactions, x_max, alpha, tolerance, error_bound
    )
    errors = np.zeros_like(v)
    errors[~clean] = units.point
    return Imputation(
        covariates=recorded - errors,
        errors=np.where(np.isnan(v), np.nan, errors),
        fields=field + errors @ directions.T,
        interactions=interactions,
        clean=clean,
        se=np.where(clean[:, None], np.zeros_like(v), np.nan),
        units=labels[0],
        names=labels[1],
        gap=float(max(shared.gap.max(), units.gap.max())),
        converged=bool(shared.converged.all() and units.converged.all()),
        _observed=Observed(x, bounds, a.shape[1], intervention_labels, binds),
    )


def _refuse_misclassified(binary: Array, records: Array, names: Any) -> None:
    """Its error depends on its true value, and only units with both values can show how."""
    recorded = binary & ~np.isnan(records).all(axis=0)
    if recorded.any():
        raise EstimationError(
            f"covariate {listing(names[recorded])} is binary, and these data cannot show how often "
            "its record is wrong. Set it to NaN in v for the units that are not clean, and add "
            "its record, for the clean units too, as a column of a. It is then imputed by logistic "
            "regression. If it has no errors, it belongs in a alone"
        )


def _check(y: Array, a: Array, v: Array, clean: Array, bounds: Any) -> None:
    if not len(y) == len(a) == len(v):
        raise InputError(
            f"y, a and v must have a row a unit, but have {len(y)}, {len(a)}, {len(v)}"
        )
    if clean.dtype != bool or clean.shape != (len(y),):
        raise InputError(f"clean must be True or False for each of the {len(y)} units")
    if clean.all() or not clean.any():
        raise InputError("clean must mark some of the units, but neither all nor none")
    lacking = np.flatnonzero(clean & np.isnan(v).any(axis=1))
    if lacking.size:
        raise InputError(f"v is missing for units marked clean, in rows {listing(lacking)}")
    if bounds is None:
        return
    if np.shape(bounds) != (2,):
        raise InputError(f"bounds must be (lower, upper), not {bounds!r}")
    outside = np.flatnonzero(~Box(bounds[0], bounds[1], dim=y.shape[1]).contains(y))
    if outside.size:
        raise InputError(f"y lies outside the bounds {bounds} in rows {listing(outside)}")
