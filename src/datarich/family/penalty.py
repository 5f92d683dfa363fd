"""The penalised form of eq. 2.15, found along the path of constrained fits.

The fit in a ball is the penalised fit whose weight is the dual norm of the gradient there.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, check_positive
from datarich.core.errors import InputError
from datarich.core.linear import inverse
from datarich.distributions.basis import Basis
from datarich.distributions.norms import NormBall
from datarich.family.proximal_newton import Loss, Minimum, minimize

FOLDS = 5
_RADII = 20  # that cross-validation compares; the held-out loss is flat on a finer scale
_BISECTIONS = 24  # which find a weight's radius to seven digits
_WIDEST_STEPS = 10  # first Newton steps: the largest ball tried, if there is no free minimiser


@dataclass(frozen=True)
class Penalty:
    """A multiple of a norm, which is added to the mean loss.

    Args:
        norm: A kind of ball, such as `L1NormBall`.
        weight: The multiple. By default five-fold cross-validation chooses it.
    """

    norm: type[NormBall]
    weight: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.norm, type) and issubclass(self.norm, NormBall)):
            raise InputError(f"norm must be a class such as L1NormBall, not {self.norm!r}")
        if self.weight is not None:
            check_positive(self.weight, "weight")


def _path(
    loss: Loss,
    basis: Basis,
    norm: type[NormBall],
    radii: Iterable[float],
    start: Array | None = None,
) -> Iterator[Minimum]:
    for radius in radii:
        minimum = minimize(loss, basis, norm(radius), 1e-6, start=start)
        assert minimum is not None
        start = minimum.coordinates
        yield minimum


def choose_ball(
    make_loss: Callable[[Array], Loss],
    x: Array,
    loss: Loss,
    basis: Basis,
    penalty: Penalty,
    rng: np.random.Generator,
) -> NormBall:
    """The ball whose fit is the penalised one. `make_loss` builds comparable losses on any rows."""
    gradient = loss.evaluate(np.zeros(len(basis)))[1]
    first_step = inverse(loss.hessian()) @ gradient
    free = minimize(loss, basis, None, 1e-5, 30)
    farthest = free.coordinates if free and free.converged else first_step * _WIDEST_STEPS
    widest = max(penalty.norm.norm(basis.to_theta(farthest)), 1e-100)
    if penalty.weight is not None:
        low = 0.0
        high = widest
        start = None
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            (minimum,) = _path(loss, basis, penalty.norm, [middle], start)
            steep = penalty.norm.dual_norm(basis.to_theta(minimum.gradient)) > penalty.weight
            # A fit in a smaller ball lies inside every ball that is still to be tried.
            low, high, start = (
                (middle, high, minimum.coordinates) if steep else (low, middle, start)
            )
        return penalty.norm(high)
    radii = widest * np.linspace(1 / _RADII, 1, _RADII)
    folds = rng.permutation(len(x)) % FOLDS
    held_out = np.zeros(len(radii))
    for fold in range(FOLDS):
        path = _path(make_loss(x[folds != fold]), basis, penalty.norm, radii)
        test = make_loss(x[folds == fold])
        held_out += [test.evaluate(minimum.coordinates)[0] for minimum in path]
    return penalty.norm(float(radii[held_out.argmin()]))
