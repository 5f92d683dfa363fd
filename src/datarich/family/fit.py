"""Fitting an exponential family to samples: the arguments, and which estimator runs."""

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import check_choice, check_count, check_positive
from datarich.core.errors import EstimationError, InputError
from datarich.core.seeds import Seed
from datarich.core.words import in_a_row
from datarich.distributions.norms import NormBall
from datarich.family.default import fit_default
from datarich.family.estimation import Estimator, Method, Solver, methods
from datarich.family.integrability import escape, require_curvature
from datarich.family.low_rank import Rank
from datarich.family.model import Family
from datarich.family.penalty import Penalty
from datarich.family.result import FamilyFit
from datarich.family.validation import read_sample


def fit_family(
    x: ArrayLike,
    family: Family,
    *,
    method: Method | None = None,
    constraint: NormBall | Penalty | Rank | None = None,
    seed: Seed = 0,
    tolerance: float = 1e-9,
    max_iterations: int = 100,
    solver: Solver = "newton",
) -> FamilyFit:
    """Estimate the parameter of an exponential family.

    The default is maximum likelihood, exactly on a support that can be listed and otherwise by
    quadrature. It allows for coarse rounding, and for bounds that the data stop short of. Where no
    quadrature is accurate, under a constraint, or with infinite limits, it is "stein" for
    polynomials on a continuous support, and else "pseudo-likelihood".

    Args:
        x: The (n, dim) sample. Its columns lend their names, if they have any.
        family: The support and the statistics.
        method: "screening" is the thesis's (eq. 2.4), and is imprecise on concentrated data.
        constraint: A norm ball for theta, a `Penalty`, or a `Rank`.
        seed: It splits the rows, if a `Penalty` is to be chosen.
        tolerance: At which the solver stops.
        max_iterations: The solver's limit.
        solver: The thesis's "projected-gradient" is for screening in a norm ball, and needs far
            more iterations.

    Returns:
        The fit, with its `theta` and its `table`.
    """
    allowed = methods(family)
    check_choice(method or allowed[0], "method, for this family,", allowed)
    check_positive(tolerance, "tolerance")
    check_count(max_iterations, "max_iterations")
    if not isinstance(constraint, NormBall | Penalty | Rank | None):
        raise InputError(f"constraint must be a norm ball, a Penalty or a Rank, not {constraint!r}")
    check_choice(solver, "solver", ["newton", "projected-gradient"])
    if solver != "newton" and not (method == "screening" and isinstance(constraint, NormBall)):
        raise InputError("projected gradient descent is for screening in a norm ball")
    data, variables = read_sample(x, family)
    require_curvature(family.basis, variables)
    rng = np.random.default_rng(seed)
    names = family.basis.names(variables)
    estimator = Estimator(names, constraint, rng, tolerance, max_iterations, solver)
    if method is None and constraint is None and any(family.continuous):
        fitted, notes = fit_default(estimator, data, family, variables)
    else:
        fitted = estimator(data, family, method or allowed[0])
        notes = []
    basis = fitted.family.basis
    direction = None if basis.support.bounded else escape(basis, fitted.point, data)
    if direction is not None:
        moves = (
            f"{variables[i]} {'rises' if direction[i] > 0 else 'falls'}"
            for i in np.flatnonzero(np.abs(direction) >= np.abs(direction).max() / 2)
        )
        raise EstimationError(
            f"the fitted density has no finite integral: it does not vanish as {in_a_row(moves)} "
            "without end. Give finite limits, or try a lower or an even degree"
        )
    return FamilyFit(
        family=fitted.family,
        method=fitted.method,
        theta=basis.to_theta(fitted.point),
        se=basis.to_theta(np.sqrt(np.diag(fitted.covariance))),
        notes=tuple(filter(None, [fitted.reason, *notes])),
        names=estimator.names,
        variables=variables,
        data=data,
        effective_sample_size=fitted.effective_size,
        penalty=fitted.penalty,
        gap=fitted.minimum.gap,
        converged=fitted.minimum.converged,
        iterations=fitted.minimum.iterations,
        _covariance=fitted.covariance / np.outer(basis.scale, basis.scale),
    )
