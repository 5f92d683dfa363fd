"""Fitting an exponential family to samples."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import (
    as_matrix,
    check_choice,
    check_count,
    check_positive,
    listing,
)
from datarich.core.errors import InputError
from datarich.core.inference import Estimates
from datarich.core.norms import NormBall
from datarich.family import screening
from datarich.family.model import Family
from datarich.family.result import FamilyFit


def fit_family(
    x: ArrayLike,
    family: Family,
    *,
    method: Literal["screening"],
    constraint: NormBall | None = None,
    standard_errors: bool = True,
    tolerance: float = 1e-9,
    max_iterations: int = 100,
) -> FamilyFit:
    """Estimate theta from the (n, dim) sample `x`, with no partition function.

    `method="screening"` minimises eq. 2.4 within `constraint`, until the logarithm of the loss
    is certain to be within `tolerance` of its least value. It reweights the data to the uniform
    distribution, so it is imprecise on concentrated data: see `effective_sample_size`.
    """
    check_choice(method, "method", ["screening"])
    check_positive(tolerance, "tolerance")
    check_count(max_iterations, "max_iterations")
    x, basis = as_matrix(x, "x"), family.basis
    if x.shape[1] != family.support.dim:
        raise InputError(f"x has {x.shape[1]} columns, but the support has {family.support.dim}")
    outside = np.flatnonzero(~family.support.contains(x))
    if outside.size:
        raise InputError(f"x lies outside {family.support!r} in rows {listing(outside)}")
    if len(x) <= len(basis):
        raise InputError(f"x has {len(x)} rows, too few for {len(basis)} parameters")

    statistics = basis.centred(x, family.support)
    minimum = screening.minimize(statistics, basis, constraint, tolerance, max_iterations)
    theta = basis.to_theta(minimum.coordinates)
    se, note = np.full(theta.shape, np.nan), ""
    if not minimum.converged:
        note = f"not converged after {minimum.iterations} steps"
    elif constraint is not None and constraint.norm(theta) > constraint.radius * (1 - 1e-6):
        note = "no interval: the constraint binds"
    elif not standard_errors:
        note = "no interval was asked for"
    else:
        scores = screening.scores(statistics, minimum.weights)
        se = basis.to_theta(Estimates.from_scores(minimum.coordinates, scores).se)
    return FamilyFit(
        family=family,
        theta=theta,
        se=se,
        note=note,
        n=len(x),
        effective_sample_size=float(1 / (minimum.weights @ minimum.weights)),
        gap=minimum.gap,
        converged=minimum.converged,
        iterations=minimum.iterations,
    )
