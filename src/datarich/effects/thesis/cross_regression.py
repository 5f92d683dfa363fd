"""Cross-Fitted-Regression, the thesis's estimator for staggered adoption (appendix 4.J)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from datarich.core.arrays import Array, check_choice, check_count
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.effects.cells import Cells
from datarich.effects.thesis.doubly_robust import Nuisances, check_clip
from datarich.panel_models.regression import logistic
from datarich.panel_models.svd import leading_singular


@dataclass(frozen=True)
class CrossFittedRegression:
    """Regress on the `rank` leading singular vectors of the periods before the first adoption.

    `link` is the thesis's g: the inner product, or a logistic regression with an intercept and a
    unit ridge. Noise in the vectors biases the estimate unless that pre-period is long.
    """

    rank: int
    link: Literal["linear", "logistic"] = "logistic"
    clip: float = 0.05

    def __post_init__(self) -> None:
        check_count(self.rank, "rank")
        check_choice(self.link, "link", ["linear", "logistic"])
        check_clip(self.clip)

    def nuisances(self, cells: Cells, seed: Seed) -> Nuisances:
        y = cells.outcomes
        rng = np.random.default_rng(seed)
        start = int(cells.treated.any(axis=0).argmax())
        if start < self.rank or not cells.control[:, :start].all():
            raise InputError(
                f"rank {self.rank} needs as many complete periods before any unit is treated; "
                f"there are {start}, with {(~cells.control[:, :start]).sum()} missing cells"
            )
        factors = leading_singular(y[:, :start].T, self.rank)[1]
        propensity = np.full(y.shape, 0.5)
        outcomes = np.zeros((2, *y.shape))

        def regress(values: Array, rows: Array) -> Array:
            return factors @ np.linalg.lstsq(factors[rows], values[rows])[0]

        for t in range(start, y.shape[1]):
            arms = (cells.control[:, t], cells.treated[:, t])
            first = np.zeros(len(y), dtype=bool)
            for arm in arms:
                first[rng.permutation(np.flatnonzero(arm))[::2]] = True
            for half in (first, ~first):
                other = ~half & (arms[0] | arms[1])
                if self.link == "linear":
                    propensity[half, t] = regress(1.0 * arms[1], other)[half]
                else:
                    propensity[half, t] = logistic(factors.T[None], arms[1][None], other[None])[
                        0, half
                    ]
                for fitted, arm in zip(outcomes, arms, strict=True):
                    fitted[half, t] = regress(y[:, t], other & arm)[half]
        return Nuisances(propensity.clip(self.clip, 1 - self.clip), *outcomes)
