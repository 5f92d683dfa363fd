"""Fitting an exponential family by one stated method."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import effective_size
from datarich.distributions.norms import NormBall
from datarich.family import quadrature
from datarich.family.gradient_descent import descend
from datarich.family.losses.likelihood import Likelihood
from datarich.family.losses.pseudo_likelihood import PseudoLikelihood
from datarich.family.losses.screening import Screening
from datarich.family.losses.stein import Stein
from datarich.family.low_rank import LowRank, Rank
from datarich.family.model import Family
from datarich.family.penalty import Penalty, choose_ball
from datarich.family.proximal_newton import Loss, Minimum, minimize
from datarich.family.rounding import unrounded_moments
from datarich.family.standardisation import standardise
from datarich.family.validation import ROWS_TO_SPAN, check_statistics

Method = Literal["likelihood", "stein", "pseudo-likelihood", "score-matching", "screening"]
Solver = Literal["newton", "projected-gradient"]
MAX_SCALE_RATIO = 1e5  # of the largest statistic to the smallest, under a norm
ROWS_PER_PARAMETER = 5  # for intervals, which rest on a normal approximation
_MOST_INTEGRATED = 500  # statistics, whose values at the nodes take 130 MB


def methods(family: Family) -> list[Method]:
    """Those that the family allows. The first needs no quadrature, and is otherwise the best.

    With a base function, only the likelihood and screening are written, in that order.
    """
    bounded = family.support.bounded
    if family.log_base and not bounded:
        raise InputError("a family with a log_base needs finite limits")
    smooth = all(family.continuous) and family.basis.exponents is not None
    few = quadrature.coordinates(family.support) <= quadrature.MAX_COORDINATES
    integrable = any(family.continuous) and few and len(family.basis) <= _MOST_INTEGRATED
    allowed: dict[Method, Any] = {
        "stein": smooth and not family.log_base,
        "score-matching": smooth and not family.log_base,
        "pseudo-likelihood": not family.log_base,
        "screening": bounded,
    }
    found = [name for name, holds in allowed.items() if holds]
    if family.points is not None or (family.log_base and integrable):
        return ["likelihood", *found]
    return [*found, "likelihood"] if integrable and bounded else found


def _loss(family: Family, method: Method, x: Array, steps: Array | None = None) -> Loss:
    basis = family.basis
    if method == "screening":
        return Screening(basis.centred(x), -basis.log_base(x) if basis.has_base else 0.0)
    if method == "pseudo-likelihood":
        return PseudoLikelihood(x, basis)
    if method != "likelihood":
        return Stein(x, basis, efficient=method == "stein")
    moments = basis.moments(x) if steps is None else unrounded_moments(basis, x, steps)
    if family.points is not None:
        points = family.points
        return Likelihood(basis.values(points), *moments, len(x), None, basis.log_base(points))
    if steps is not None:  # The nodes follow a histogram, which ties would make spiky.
        x = x + steps * np.random.default_rng(0).uniform(-0.5, 0.5, x.shape)
    nodes = quadrature.nodes(family.support, x.clip(family.support.lower, family.support.upper))
    if len(nodes.points) < ROWS_TO_SPAN * len(basis):
        raise EstimationError("the support is too small a part of its box to be integrated over")
    points = nodes.points
    return Likelihood(basis.values(points), *moments, len(x), nodes, basis.log_base(points))


@dataclass(frozen=True)
class Estimated:
    """`point` and `covariance` are in the basis's coordinates. `reason` says why the latter is NaN.

    `integration_se` is the part of each standard error that is due to a quadrature.
    """

    family: Family
    method: Method
    point: Array
    covariance: Array
    integration_se: Array
    reason: str
    effective_size: float
    penalty: float | None
    minimum: Minimum


@dataclass(frozen=True)
class Estimator:
    """All of a fit's settings but its family and method."""

    names: list[str]
    constraint: NormBall | Penalty | Rank | None
    rng: np.random.Generator
    tolerance: float
    max_iterations: int
    solver: Solver = "newton"

    def __call__(
        self, data: Array, family: Family, method: Method, steps: Array | None = None
    ) -> Estimated:
        """A polynomial's likelihood can allow for the `steps` that the data were rounded to."""
        constraint = self.constraint
        k = len(self.names)
        # A norm is of theta in the data's own units, so only a free fit may change them.
        fitted, points, back = (
            standardise(family, data) if constraint is None else (family, data, np.eye(k))
        )
        basis = fitted.basis
        # A constraint gives an estimate even if some combinations of values never occur.
        spare = constraint is not None and not any(family.continuous)
        if spare:
            others = family.support.uniform(ROWS_TO_SPAN * k, self.rng)
            check_statistics(basis, np.vstack([others, points]), self.names)
        else:
            check_statistics(basis, points, self.names)

        if steps is not None:
            steps = steps * points.std(axis=0) / data.std(axis=0).clip(min=1e-300)
        loss = _loss(fitted, method, points, steps)
        ball = None
        if isinstance(constraint, NormBall | Penalty):
            ball = _ball(constraint, loss, family, method, data, self.rng)
        solver: Any = minimize if self.solver == "newton" else descend
        solve = partial(solver, loss, basis, ball, self.tolerance, self.max_iterations)
        low_rank = LowRank(loss, basis, constraint.rank) if isinstance(constraint, Rank) else None
        if low_rank:
            solve = partial(_of_rank, low_rank, self.tolerance, self.max_iterations)
        minimum = (
            loss.refined(solve, ball is None) if isinstance(loss, PseudoLikelihood) else solve()
        )
        if minimum is None:
            raise EstimationError(
                f"the {method} loss has no minimiser: the data are too few or too concentrated, or "
                "one variable is perfectly predictable; a constraint or a penalty gives one"
            )
        point = back @ minimum.coordinates
        weight = None
        if isinstance(constraint, Penalty):
            weight = constraint.weight or constraint.norm.dual_norm(
                basis.to_theta(minimum.gradient)
            )
        binds = ball is not None and ball.norm(family.basis.to_theta(point)) > ball.radius * (
            1 - 1e-6
        )
        covariance = np.full((k, k), np.nan)
        integration = np.zeros(k)
        reason = _no_interval(minimum, len(data), binds, weight is not None)
        if not reason:
            if spare:
                check_statistics(basis, points, self.names)
            own = low_rank.covariance(point) if low_rank else loss.covariance()
            covariance = back @ own @ back.T
            if isinstance(loss, Likelihood):
                integration = np.sqrt(np.vecdot(back @ loss.integration_error(), back))
        size = float(effective_size(loss.weights)) if type(loss) is Screening else len(data)
        return Estimated(
            family, method, point, covariance, integration, reason, size, weight, minimum
        )


def _of_rank(
    low_rank: LowRank, tolerance: float, max_iterations: int, start: Array | None = None
) -> Minimum | None:
    """It takes no `start`, as it has two of its own."""
    return low_rank.minimize(tolerance, max_iterations)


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
    kind = constraint if isinstance(constraint, NormBall) else constraint.norm
    if not kind.keeps_symmetry and len(family.basis) < np.prod(family.basis.shape):
        raise InputError(
            "this norm treats rows and columns differently, and theta is symmetric; choose another "
            "norm, or give the statistics as a matrix of Monomials"
        )
    if isinstance(constraint, NormBall):
        return constraint
    # Weights estimated on a fold would make held-out losses incomparable.
    on_rows = partial(_loss, family, "score-matching" if method == "stein" else method)
    return choose_ball(on_rows, x, loss, family.basis, constraint, rng)
