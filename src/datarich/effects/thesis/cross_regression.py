"""Cross-Fitted-Regression, the thesis's estimator for staggered adoption (appendix 4.J)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from datarich.core.arrays import Array, check_choice, check_count
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.effects.cells import Cells
from datarich.effects.thesis.doubly_robust import Nuisances, Settings, check_clip
from datarich.panel_models.regression import logistic
from datarich.panel_models.svd import leading_singular

Link = Callable[[Array, Array], Array]


def _by_link(link: Link, factors: Array, treated: Array, rows: Array) -> Array:
    """Step 4, from v = 0. The vectors are scaled to a mean square of one."""
    from scipy.optimize import least_squares

    factors = factors * np.sqrt(len(factors)) * np.where(factors.sum(axis=0) < 0, -1, 1)
    start = np.zeros(factors.shape[1])
    chances = np.asarray(link(factors, start), float)
    if chances.shape != treated.shape or not np.isfinite(chances).all():
        raise InputError(f"at v = 0, the link must give each of the {len(factors)} units a chance")
    best = least_squares(lambda v: link(factors[rows], v) - treated[rows], start)
    return link(factors, best.x)


def _geometric(factor: Array, treated: Array, rows: Array, periods: int) -> Array:
    """1 - (1 - s u)^periods, with the s of least squares, since an SVD gives u only up to scale."""
    from scipy.optimize import minimize_scalar

    unit = factor / factor.mean()

    def chances(scale: float) -> Array:
        return 1 - (1 - (scale * unit).clip(0, 1)) ** periods

    best = minimize_scalar(lambda s: np.sum((treated - chances(s))[rows] ** 2), bounds=(0, 1))
    return chances(best.x)


@dataclass(frozen=True)
class CrossFittedRegression(Settings):
    """Regress on the leading singular vectors of the periods before the first adoption.

    Noise in the vectors biases the estimate unless that pre-period is long.

    Args:
        rank: The number of vectors. By default it is chosen from the data.
        link: The thesis's g: a logistic regression with an intercept and a unit ridge, the inner
            product, or at rank 1 the "geometric" 1 - (1 - p)^periods of Example 4.2. It may also
            be a function g(U, v) of the (units, rank) vectors and one period's, fitted by least
            squares.
        clip: Propensities are clipped to [clip, 1 - clip].
        constant: Whether the treated outcomes' regression has one, as it does when the method is
            named. The thesis's has none, and then takes a common effect for noise.
    """

    estimator = "cross-fitted-regression"
    rank: int | None = None
    link: Literal["linear", "logistic", "geometric"] | Link = "logistic"
    clip: float = 0.05
    constant: bool = False

    def __post_init__(self) -> None:
        check_count(1 if self.rank is None else self.rank, "rank")
        if not callable(self.link):
            check_choice(self.link, "link", ["linear", "logistic", "geometric"])
        if self.link == "geometric" and self.rank not in (1, None):
            raise InputError("the geometric link needs rank 1")
        check_clip(self.clip)

    def nuisances(self, cells: Cells, seed: Seed) -> Nuisances:
        assert self.rank is not None
        y = cells.outcomes
        rng = np.random.default_rng(seed)
        start = int(cells.treated.any(axis=0).argmax())
        factors = leading_singular(y[:, :start].T, self.rank)[1]
        propensity = np.full(y.shape, 0.5)
        outcomes = np.zeros((2, *y.shape))

        bases = factors, np.c_[factors, np.ones((len(y), int(self.constant)))]

        def regress(values: Array, rows: Array, basis: Array = factors) -> Array:
            return basis @ np.linalg.lstsq(basis[rows], values[rows])[0]

        for t in range(start, y.shape[1]):
            arms = (cells.control[:, t], cells.treated[:, t])
            first = np.zeros(len(y), dtype=bool)
            for arm in arms:
                first[rng.permutation(np.flatnonzero(arm))[::2]] = True
            for half in (first, ~first):
                other = ~half & (arms[0] | arms[1])
                if callable(self.link):
                    propensity[half, t] = _by_link(self.link, factors, arms[1], other)[half]
                elif self.link == "linear":
                    propensity[half, t] = regress(1.0 * arms[1], other)[half]
                elif self.link == "geometric":
                    propensity[half, t] = _geometric(factors[:, 0], arms[1], other, t - start + 1)[
                        half
                    ]
                else:
                    propensity[half, t] = logistic(factors.T[None], arms[1][None], other[None])[
                        0, half
                    ]
                for fitted, arm, basis in zip(outcomes, arms, bases, strict=True):
                    fitted[half, t] = regress(y[:, t], other & arm, basis)[half]
        return Nuisances(propensity.clip(self.clip, 1 - self.clip), *outcomes)
