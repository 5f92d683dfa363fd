"""From estimates and their scores to standard errors, intervals, bands and p-values."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.errors import InputError
from datarich.core.sandwich import adjusted_totals, cluster_df, leverages, standard_errors

_LEAST_DF = 3  # One outlier would otherwise leave an interval with no finite variance.
_BLOCK_VALUES = 4_000_000
_LAGS_SHARE = 4  # Autocorrelations past a quarter of a series are mostly noise.


def critical_value(level: float) -> float:
    """The multiple of a standard error that gives a two-sided normal interval."""
    if not 0 < level < 1 - 1e-13:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    return NormalDist().inv_cdf(0.5 + level / 2)


def effective_size(weights: Array) -> Array:
    """How many equally weighted units would be as precise (Kish), along the last axis."""
    squares = np.einsum("...i,...i->...", weights, weights)
    return weights.sum(axis=-1) ** 2 / np.where(squares > 0, squares, 1)


def serial_inflation(scores: Array) -> float:
    """How much correlation along the rows multiplies the variance of the columns' sums.

    One factor for all columns, from their mean autocorrelations while these stay positive.
    """
    size = np.sqrt(np.einsum("ij,ij->j", scores, scores))
    scaled = scores[:, size > 0] / size[size > 0]
    inflation = 1.0
    for lag in range(1, len(scores) // _LAGS_SHARE):
        correlation = np.einsum("ij,ij->", scaled[lag:], scaled[:-lag]) / max(scaled.shape[1], 1)
        if correlation <= 0:
            break
        inflation += 2 * correlation
    return inflation


def _satterthwaite(scores: Array) -> Array:
    """The degrees of freedom of a sum of squared scores s: 3 (sum s^2)^2 / sum s^4 - 2.

    The 3 is the kurtosis of Gaussian scores, for which this is about their number.
    """
    squares = scores**2
    variance = squares.sum(axis=0, dtype=float)
    shares = squares / np.where(variance > 0, variance, 1)
    concentration = np.maximum(np.einsum("ij,ij->j", shares, shares), 1e-12)
    return np.maximum(3 / concentration - 2, _LEAST_DF)


def _clustered(parts: Array, clusters: Array) -> tuple[Array, Array]:
    """The clusters' adjusted totals, and the degrees of freedom.

    A cluster's leverage in a part is its share of the part's observations.
    """
    leverage = np.array([leverages(part != 0, clusters) for part in parts])
    totals = np.sum(
        [adjusted_totals(s, clusters, h) for s, h in zip(parts, leverage, strict=True)], 0
    )
    variances = (parts**2).sum(axis=1, keepdims=True)
    shares = ratio(variances, variances.sum(axis=0), empty=0)
    return totals, np.minimum(cluster_df((shares * leverage).sum(axis=0)), _satterthwaite(totals))


def score_totals(
    scores: Array, clusters: Array | None, small_sample: bool = True
) -> tuple[Array, Array | None]:
    """Each cluster's or observation's share of the errors, and the degrees of freedom.

    The arguments are those of `Estimates.from_scores`. The totals' squares sum to the variances.
    """
    parts = scores.reshape(-1, *scores.shape[-2:])
    if clusters is not None:
        return _clustered(parts, clusters)
    totals = parts[0] if len(parts) == 1 else parts.sum(axis=0)
    return totals, _satterthwaite(totals) if small_sample else None


@dataclass(frozen=True)
class Estimates:
    """k estimates, NaN where there is none. With `df` their intervals are Student's.

    Any `scores` are the (clusters, k) shares of their errors. The rest of a variance is from errors
    that no cluster holds.
    """

    estimate: Array
    se: Array
    df: Array | None = None
    scores: Array | None = None

    @classmethod
    def from_scores(
        cls,
        estimate: Array,
        scores: Array,
        *,
        clusters: Array | None = None,
        small_sample: bool = False,
        other_variance: Array | float = 0.0,
    ) -> "Estimates":
        """Each of the (n, k) `scores` is one observation's share of an estimate's error.

        Observations are independent, or only their `clusters` are (numbered from 0). Where parts of
        the sample were centred apart, such as two arms, `scores` may be (parts, n, k).
        `small_sample` allows for the error of the standard error, with Satterthwaite's degrees of
        freedom. `other_variance` is that of errors which no score holds.
        """
        totals, df = score_totals(scores, clusters, small_sample)
        return cls(estimate, np.hypot(standard_errors(totals), np.sqrt(other_variance)), df, totals)

    @classmethod
    def in_blocks(
        cls, wanted: Array, rows: int, block: Callable[[Array], "Estimates"]
    ) -> "Estimates":
        """The `wanted` ones, a few at a time, so that the `rows` of their scores fit in memory."""
        stacked = np.full((3, len(wanted)), np.nan)
        chosen = np.flatnonzero(wanted)
        if wanted.all() and len(chosen) * rows < _BLOCK_VALUES:
            return block(chosen)
        for some in np.array_split(chosen, 1 + len(chosen) * rows // _BLOCK_VALUES):
            if len(some):
                stacked[:, some] = block(some).stacked()
        return cls(*stacked)

    def stacked(self) -> Array:
        df = np.full(len(self.se), np.inf) if self.df is None else self.df
        return np.array([self.estimate, self.se, df])

    def with_first(self, first: "Estimates") -> "Estimates":
        return Estimates(*np.hstack([first.stacked(), self.stacked()[:, 1:]]))

    def margin(self, level: float) -> Array:
        """Half the width of each interval."""
        normal = critical_value(level)
        if self.df is None:
            return normal * self.se
        from scipy.special import stdtrit

        return stdtrit(self.df, 0.5 + level / 2) * self.se

    def band_margin(self, level: float) -> Array:
        """Half the width of intervals that all cover at once, whatever the correlations (Sidak)."""
        critical_value(level)
        count = max(np.isfinite(self.estimate + self.se).sum(), 1)
        return self.margin(min(level ** (1 / count), 1 - 1e-12))

    def interval(self, level: float) -> dict[str, Array]:
        """The columns that every table of estimates has. A normal interval has infinite `df`."""
        estimate = self.estimate
        margin = self.margin(level)
        df = np.inf if self.df is None else self.df
        return {
            "estimate": estimate,
            "se": self.se,
            "lower": estimate - margin,
            "upper": estimate + margin,
            "df": np.where(np.isnan(margin), np.nan, df),
        }

    def only(self, known: Array) -> "Estimates":
        """With NaN in place of the others."""
        estimate, se = np.where(known, [self.estimate, self.se], np.nan)
        return Estimates(estimate, se, self.df)

    def columns(self, level: float = 0.95) -> dict[str, Array]:
        """The interval, a band, and p-values, of which `p_adjusted` is Holm's."""
        from scipy.special import stdtr

        band = self.band_margin(level)
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = np.abs(self.estimate) / self.se
        p_value = 2 * stdtr(np.inf if self.df is None else self.df, -statistic)
        order = np.argsort(p_value)[: np.isfinite(p_value).sum()]
        adjusted = np.full(len(p_value), np.nan)
        adjusted[order] = np.maximum.accumulate(p_value[order] * np.arange(len(order), 0, -1))
        return self.interval(level) | {
            "band_lower": self.estimate - band,
            "band_upper": self.estimate + band,
            "p_value": p_value,
            "p_adjusted": np.minimum(adjusted, 1),
        }
