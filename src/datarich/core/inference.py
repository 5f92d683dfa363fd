"""From estimates and their scores to standard errors and intervals."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import InputError


def critical_value(level: float) -> float:
    """The multiple of a standard error that gives a two-sided normal interval."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    return NormalDist().inv_cdf(0.5 + level / 2)


@dataclass(frozen=True)
class Estimates:
    """k estimates with their standard errors, NaN where there is none."""

    estimate: Array
    se: Array

    @classmethod
    def from_scores(cls, estimate: Array, scores: Array) -> "Estimates":
        """Each of the (n, k) `scores` is one independent observation's share of an error."""
        return cls(estimate, np.sqrt(np.einsum("ij,ij->j", scores, scores), dtype=float))

    def columns(self, level: float = 0.95) -> dict[str, Array]:
        """The columns that every table of estimates has."""
        margin = critical_value(level) * self.se
        return {
            "estimate": self.estimate,
            "se": self.se,
            "lower": self.estimate - margin,
            "upper": self.estimate + margin,
        }
