"""Fitting an exponential family to samples."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import (
    Array,
    check_choice,
    check_count,
    check_positive,
)
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import effective_size
from datarich.core.seeds import Seed
from datarich.distributions.norms import NormBall
from datarich.distributions.supports import Region
from datarich.family.losses.likelihood import Likelihood
from datarich.family.losses.pseudo_likelihood import PseudoLikelihood
from datarich.family.losses.screening import Screening
from datarich.family.losses.stein import Stein
from datarich.family.model import Family
from datarich.family.penalty import Penalty, choose_ball
from datarich.family.proximal_newton import Loss, Minimum, minimize
from datarich.family.result import FamilyFit
from datarich.family.standardisation import standardise
from datarich.family.validation import ROWS_TO_SPAN, check_statistics, read_sample

Method = Literal["likelihood", "stein", "pseudo-likelihood", "score-matching", "screening"]
MAX_SCALE_RATIO = 1e5  # of the largest statistic to the smallest, under a norm
ROWS_PER_PARAMETER = 5  # for intervals, which rest on a normal approximation


def _continuous(family: Family) -> list[bool]:
    return [isinstance(part, Region) for _, part in family.support.blocks()]


def _methods(family: Family) -> list[Method]:
    """Those that the family allows, the best first."""
    methods: list[Method] = ["likelihood"] if family.points is not None else []
    if all(_continuous(family)) and family.basis.exponents is not None:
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
    data, variables = read_sample(x, family)
    names = family.basis.names(variables)
    rng = np.random.default_rng(seed)
    # A norm is of theta in the data's own units, so only a free fit may change them.
    fitted, points, back = (
        standardise(family, data) if constraint is None else (family, data, np.eye(len(names)))
    )
    basis = fitted.basis
    # A constraint gives an estimate even if some combinations of values never occur.
    if spare := constraint is not None and not any(_continuous(family)):
        check_statistics(
            basis,
            np.vstack([family.support.uniform(ROWS_TO_SPAN * len(basis), rng), points]),
            names,
        )
    else:
        check_statistics(basis, points, names)

    loss = _loss(fitted, method, points)
    ball = None if constraint is None else _ball(constraint, loss, family, method, data, rng)
    solve = partial(minimize, loss, basis, ball, tolerance, max_iterations)
    minimum = loss.refined(solve, ball is None) if isinstance(loss, PseudoLikelihood) else solve()
    if minimum is None:
        raise EstimationError(
            f"the {method} loss has no minimiser: the data are too few or too concentrated, or one "
            "variable is perfectly predictable; a constraint or a penalty gives one"
        )
    theta = family.basis.to_theta(back @ minimum.coordinates)
    weight = None
    if isinstance(constraint, Penalty):
        weight = constraint.weight or constraint.norm.dual_norm(basis.to_theta(minimum.gradient))
    binds = ball is not None and ball.norm(theta) > ball.radius * (1 - 1e-6)
    se = np.full(theta.shape, np.nan)
    if not (reason := _no_interval(minimum, len(data), binds, weight is not None)):
        if spare:
            check_statistics(basis, points, names)
        se = family.basis.to_theta(np.sqrt(np.vecdot(back @ loss.covariance(), back)))
    return FamilyFit(
        family=family,
        method=method,
        theta=theta,
        se=se,
        notes=(reason,) if reason else (),
        names=names,
        variables=variables,
        data=data,
        effective_sample_size=float(effective_size(loss.weights))
        if type(loss) is Screening
        else len(data),
        penalty=weight,
        gap=minimum.gap,
        converged=minimum.converged,
        iterations=minimum.iterations,
    )


def _no_interval(minimum: Minimum, rows: int, binds: bool, penalised: bool) -> str:
    """Why the normal approximation fails, if it does."""
    if not minimum.converged:
        return f"not converged after {minimum.iterations} steps"
    if binds or penalised:
        return f"no interval: the {'penalty shrinks' if penalised else 'constraint binds'}"
    if rows < ROWS_PER_PARAMETER * len(minimum.coordinates):
        return f"no interval: that needs {ROWS_PER_PARAMETER} rows a parameter"
    return ""


def _ball(
    constraint: NormBall | Penalty,
    loss: Loss,
    family: Family,
    method: Method,
    x: Array,
    rng: np.random.Generator,
) -> NormBall:
    spread = np.abs(family.basis.values(x[:100])).max(axis=1)
    if spread.max() > MAX_SCALE_RATIO * spread[spread > 0].min(initial=np.inf):
        raise InputError(
            "a norm of theta means little when the statistics differ this much in size; put the "
            "columns on one scale, such as -1 to 1, to use a constraint or a penalty"
        )
    if isinstance(constraint, NormBall):
        return constraint
    # Weights estimated on a fold would make held-out losses incomparable.
    on_rows = partial(_loss, family, "score-matching" if method == "stein" else method)
    return choose_ball(on_rows, x, loss, family.basis, constraint, rng)
