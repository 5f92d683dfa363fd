"""The default: the maximum likelihood estimate, for the data as they were before rounding and
within the limits that truly confine them.

If the family is right, every method estimates the same theta. If not, only the likelihood gives
the density whose statistics have the data's means, and the others may be far from it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.core.words import number
from datarich.family.conditionals import abrupt_ends, misfit
from datarich.family.estimation import Estimated, Estimator, methods
from datarich.family.model import Family
from datarich.family.rounding import CORRECTABLE, coarse_rounding, rounding_steps

FALSE_ALARMS = 0.01  # of the check of fit
_ACCURATE = 0.25  # of a standard error, for a quadrature's: 6% of the variance, as Stein's may add
_APART = 4  # standard errors of the quadrature, by which another method then clearly differs


def _likelihood(
    estimator: Estimator, x: Array, family: Family, steps: Array | None
) -> Estimated | None:
    if "likelihood" in methods(family):
        with suppress(EstimationError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            fitted = estimator(x, family, "likelihood", steps)
            return fitted if fitted.minimum.converged else None
    return None


def _reached(family: Family, x: Array) -> Array:
    """(2, dim): the range of the data before any rounding. Even a fine one matters at an end."""
    support = family.support
    half = rounding_steps(support, x) / 2
    return np.array([x.min(axis=0) - half, x.max(axis=0) + half]).clip(support.lower, support.upper)


def _closest(estimator: Estimator, x: Array, family: Family) -> Estimated:
    """The likelihood if its quadrature is accurate, or if the exact methods are clearly off it."""
    integrated = _likelihood(estimator, x, family, None)
    if integrated:
        se = np.sqrt(np.diag(integrated.covariance))
        if (integrated.integration_se <= _ACCURATE * se).all():
            return integrated
    exact = estimator(x, family, methods(family)[0])
    if not family.support.bounded or family.log_base:
        return exact
    if exact.reason or misfit(family.basis, exact.point, x)[0] >= FALSE_ALARMS:
        return exact
    if (
        integrated
        and (abs(exact.point - integrated.point) > _APART * integrated.integration_se).any()
    ):
        return integrated
    # It sees nothing beyond the data, where a wrong family may then put most of its mass.
    return estimator(x, family.within(*_reached(family, x)), "pseudo-likelihood")


def fit_default(
    estimator: Estimator, x: Array, family: Family, variables: list[str]
) -> tuple[Estimated, list[str]]:
    """For a free fit with some continuous coordinates. The second result holds notes."""
    steps, shares = coarse_rounding(family.support, x)
    correctable = family.basis.exponents is not None and 0 < shares.max() < CORRECTABLE

    def fit(family: Family) -> tuple[Estimated, bool]:
        corrected = _likelihood(estimator, x, family, steps) if correctable else None
        return corrected or _closest(estimator, x, family), corrected is not None

    fitted, corrected = fit(family)
    notes = []
    if fitted.family is not family:
        family = fitted.family
        notes.append("The family fits badly, so it is confined to the range of the data.")
    stated = np.array([family.support.lower, family.support.upper])
    reached = _reached(family, x)
    ends = abrupt_ends(family.basis, fitted.point, x) & np.isfinite(stated)
    if ends.any():
        limits = np.where(ends, reached, stated)
        fitted, corrected = fit(family.within(*limits))
        for i in np.flatnonzero(ends.any(axis=0)):
            notes.append(
                f"{variables[i]} stops abruptly short of its bounds, so it is fitted between "
                f"{number(limits[0, i], 4)} and {number(limits[1, i], 4)}."
            )
    if not steps.any():
        return fitted, notes
    which = listing(f"{variables[i]} to {steps[i]:g}" for i in np.flatnonzero(steps))
    if corrected:
        return fitted, [*notes, f"The fit allows for rounding: {which}."]
    reason = (
        f"no interval: rounding ({which}) adds {shares.max():.0%} to a variance and cannot be "
        "undone here; a FiniteSet models the rounded values themselves"
    )
    return replace(fitted, covariance=fitted.covariance * np.nan, reason=reason), notes
