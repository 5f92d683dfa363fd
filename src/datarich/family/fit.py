"""Fitting an exponential family to samples."""

from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import (
    Array,
    as_matrix,
    check_choice,
    check_count,
    check_positive,
    listing,
)
from datarich.core.basis import Basis
from datarich.core.errors import EstimationError, InputError
from datarich.core.norms import NormBall
from datarich.core.seeds import Seed
from datarich.core.supports import Region
from datarich.family.conditionals import PseudoLikelihood
from datarich.family.model import Family
from datarich.family.newton import Loss, inverse, minimize
from datarich.family.penalty import Penalty, choose_ball
from datarich.family.result import FamilyFit
from datarich.family.screening import Likelihood, Screening
from datarich.family.stein import Stein

Method = Literal["likelihood", "stein", "pseudo-likelihood", "score-matching", "screening"]
ROWS_PER_PARAMETER = 5  # for intervals, which rest on a normal approximation


def _methods(family: Family) -> list[Method]:
    """Those that the family allows, the best first."""
    continuous = all(isinstance(part, Region) for _, part in family.support.blocks())
    methods: list[Method] = ["likelihood"] if family.points is not None else []
    if continuous and family.basis.exponents is not None:
        methods += ["stein", "score-matching"]
    return [*methods, "pseudo-likelihood", "screening"]


def _loss(family: Family, method: Method, x: Array) -> Loss:
    basis = family.basis
    if method == "screening":
        return Screening(basis.centred(x))
    if method == "pseudo-likelihood":
        return PseudoLikelihood(x, basis)
    if method == "likelihood" and family.points is not None:
        return Likelihood(basis.values(family.points), *basis.moments(x), len(x))
    return Stein(x, basis, efficient=method == "stein")


def fit_family(
    x: ArrayLike,
    family: Family,
    *,
    method: Method | None = None,
    constraint: NormBall | Penalty | None = None,
    seed: Seed = 0,
    tolerance: float = 1e-9,
    max_iterations: int = 100,
) -> FamilyFit:
    """Estimate theta from the (n, dim) sample `x`, whose columns lend their names if they have any.

    The default method is the likelihood on a support that can be listed, "stein" for polynomials
    on a continuous one, and else "pseudo-likelihood". "screening" is the thesis's (eq. 2.4), and is
    imprecise on concentrated data. `seed` splits the rows if a `Penalty` is to be chosen.
    """
    methods = _methods(family)
    method = methods[0] if method is None else method
    check_choice(method, "method, for this family,", methods)
    check_positive(tolerance, "tolerance")
    check_count(max_iterations, "max_iterations")
    if not isinstance(constraint, NormBall | Penalty | None):
        raise InputError(f"constraint must be a norm ball or a Penalty, not {constraint!r}")
    x, variables, basis = _checked(x, family)

    loss, weight = _loss(family, method, x), None
    ball = None if isinstance(constraint, Penalty) else constraint
    if isinstance(constraint, Penalty):
        # Weights estimated on a fold would make held-out losses incomparable.
        on_rows = partial(_loss, family, "score-matching" if method == "stein" else method)
        ball = choose_ball(on_rows, x, loss, basis, constraint, np.random.default_rng(seed))
    loss.evaluate(np.zeros(len(basis)))
    curvature = np.diag(loss.hessian()) if ball is None else None
    minimum = minimize(loss, basis, ball, tolerance, max_iterations)
    # On the way to infinity the gradient vanishes too, and so does the curvature.
    if minimum is None or (
        method in ("likelihood", "pseudo-likelihood") and _flat(loss, curvature)
    ):
        raise EstimationError(
            f"the {method} loss has no minimiser: the data are too few or too concentrated, or one "
            "variable is perfectly predictable; a constraint or a penalty gives one"
        )
    theta = basis.to_theta(minimum.coordinates)
    if isinstance(constraint, Penalty):
        weight = constraint.norm.dual_norm(basis.to_theta(minimum.gradient))

    se, note = np.full(theta.shape, np.nan), ""
    if not minimum.converged:
        note = f"not converged after {minimum.iterations} steps"
    elif ball is not None and (weight is not None or ball.norm(theta) > ball.radius * (1 - 1e-6)):
        note = "no interval: the " + ("constraint binds" if weight is None else "penalty shrinks")
    elif len(x) < ROWS_PER_PARAMETER * len(basis):
        note = f"no interval: that needs {ROWS_PER_PARAMETER} rows a parameter"
    else:
        se = basis.to_theta(np.sqrt(np.diag(loss.covariance())))
    return FamilyFit(
        family=family,
        method=method,
        theta=theta,
        se=se,
        note=note,
        names=basis.names,
        variables=variables,
        data=x,
        effective_sample_size=1 / (loss.weights @ loss.weights)
        if type(loss) is Screening
        else len(x),
        penalty=weight,
        gap=minimum.gap,
        converged=minimum.converged,
        iterations=minimum.iterations,
    )


def _flat(loss: Loss, first: Array | None) -> bool:
    """Whether some direction has lost nearly all of the curvature that the loss began with."""
    return first is not None and bool((np.diag(inverse(loss.hessian())) * first).max() > 1e12)


def _checked(data: Any, family: Family) -> tuple[Array, list[str], Basis]:
    x, support = (
        as_matrix(data if np.ndim(data) != 1 else np.reshape(data, (-1, 1)), "x"),
        family.support,
    )
    if x.shape[1] != support.dim:
        raise InputError(f"x has {x.shape[1]} columns, but the support has {support.dim}")
    variables = [str(name) for name in getattr(data, "columns", ())]
    basis = Basis(family.statistics, support, variables) if variables else family.basis
    variables = variables or [f"x{i}" for i in range(support.dim)]
    for at, part in support.blocks():
        if (outside := np.flatnonzero(~part.contains(x[:, at]))).size:
            rows = (
                np.asarray(getattr(data, "index", ()))[outside]
                if hasattr(data, "iloc")
                else outside
            )
            raise InputError(f"{listing(variables[at])}: outside {part!r} in rows {listing(rows)}")
    if len(x) <= len(basis):
        raise InputError(f"x has {len(x)} rows, too few for {len(basis)} parameters")
    # Independence in some of the rows implies it in all, and is quicker to see.
    try:
        basis.check_independent(basis.moments(x[: 20 * len(basis)])[1])
    except EstimationError:
        basis.check_independent(basis.moments(x)[1])
    return x, variables, basis
