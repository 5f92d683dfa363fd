"""Fitting an exponential family to samples: the arguments, and which estimator runs."""

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import check_choice, check_count, check_positive
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.distributions.norms import NormBall
from datarich.family.default import fit_default
from datarich.family.estimation import Estimator, Method, Solver, methods
from datarich.family.model import Family
from datarich.family.penalty import Penalty
from datarich.family.result import FamilyFit
from datarich.family.validation import read_sample


def fit_family(
    x: ArrayLike,
    family: Family,
    *,
    method: Method | None = None,
    constraint: NormBall | Penalty | None = None,
    seed: Seed = 0,
    tolerance: float = 1e-9,
    max_iterations: int = 100,
    solver: Solver = "newton",
) -> FamilyFit:
    """Estimate theta from the (n, dim) sample `x`, whose columns lend their names if they have any.

    The default is maximum likelihood, exactly on a support that can be listed and otherwise by
    quadrature. It allows for coarse rounding, and for bounds that the data stop short of. Where no
    quadrature is accurate, or under a constraint, it is "stein" for polynomials on a continuous
    support, and else "pseudo-likelihood". "screening" is the thesis's (eq. 2.4), and is imprecise
    on concentrated data. `seed` splits the rows if a `Penalty` is to be chosen. The thesis's
    `solver`, "projected-gradient", is for screening in a norm ball, and needs far more iterations.
    """
    allowed = methods(family)
    check_choice(method or allowed[0], "method, for this family,", allowed)
    check_positive(tolerance, "tolerance")
    check_count(max_iterations, "max_iterations")
    if not isinstance(constraint, NormBall | Penalty | None):
        raise InputError(f"constraint must be a norm ball or a Penalty, not {constraint!r}")
    check_choice(solver, "solver", ["newton", "projected-gradient"])
    if solver != "newton" and not (method == "screening" and isinstance(constraint, NormBall)):
        raise InputError("projected gradient descent is for screening in a norm ball")
    data, variables = read_sample(x, family)
    rng = np.random.default_rng(seed)
    names = family.basis.names(variables)
    estimator = Estimator(names, constraint, rng, tolerance, max_iterations, solver)
    if method is None and constraint is None and any(family.continuous):
        found, notes = fit_default(estimator, data, family, variables)
    else:
        found = estimator(data, family, method or allowed[0])
        notes = []
    basis = found.family.basis
    return FamilyFit(
        family=found.family,
        method=found.method,
        theta=basis.to_theta(found.point),
        se=basis.to_theta(np.sqrt(np.diag(found.covariance))),
        notes=tuple(filter(None, [found.reason, *notes])),
        names=estimator.names,
        variables=variables,
        data=data,
        effective_sample_size=found.effective_size,
        penalty=found.penalty,
        gap=found.minimum.gap,
        converged=found.minimum.converged,
        iterations=found.minimum.iterations,
        _covariance=found.covariance / np.outer(basis.scale, basis.scale),
    )
