"""Putting each column on the scale on which its edges are sought."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array

MAX_LEVELS = 12  # a column with more distinct values is continuous
_HEAVY = 0.5  # an excess kurtosis; a lognormal has it from sigma = 0.18, and a t from 16 degrees
_SURE = 3  # standard errors of the kurtosis in Gaussian data


def heavy_tailed(values: Array) -> bool:
    """Bounded families and mixtures of them have light tails. Skewed data have a heavy one."""
    deviations = values - values.mean()
    excess = np.mean(deviations**4) / np.mean(deviations**2) ** 2 - 3
    return bool(excess > max(_HEAVY, _SURE * np.sqrt(24 / len(values))))


@dataclass(frozen=True)
class Scale:
    """A ranked column's `levels` become their normal `scores`. Every column is standardised."""

    centre: float
    spread: float
    levels: Array | None = None
    scores: Array | None = None

    @classmethod
    def of(cls, values: Array, ranks: bool | None) -> "Scale":
        from scipy.special import ndtri

        values = values[~np.isnan(values)]
        levels, counts = np.unique(values, return_counts=True)
        if len(levels) < 2 or values.std() <= 1e-13 * abs(values.mean()):
            return cls(values.mean() if len(values) else 0.0, np.inf)
        if len(levels) <= MAX_LEVELS or not (heavy_tailed(values) if ranks is None else ranks):
            return cls(values.mean(), values.std())
        scores = ndtri((counts.cumsum() - counts / 2) / len(values))
        ranked = scores.repeat(counts)
        return cls(ranked.mean(), ranked.std(), levels, scores)

    @property
    def unit(self) -> float:
        return self.spread if np.isfinite(self.spread) else 1.0

    def standardised(self, values: Array) -> Array:
        """With zero for a missing value."""
        if self.levels is not None and self.scores is not None:
            values = np.interp(values, self.levels, self.scores)
        return np.nan_to_num((values - self.centre) / self.spread)

    def natural(self, z: Array) -> Array:
        values = self.centre + self.unit * z
        if self.levels is None or self.scores is None:
            return values
        return np.interp(values, self.scores, self.levels)
