"""The thesis's claims, and the one rule that gives each its verdict.

A claim says that some measured quantities all lie in an accepted range.

reproduced     each is inside the range, by a one-sided 95% bound at either end
differs        one is outside it, by a two-sided 95% interval widened for their number (Bonferroni)
inconclusive   neither: the trials are too few to tell
no verdict     the user has changed the experiment, so it is not the thesis's
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from datarich.core.arrays import Array

COLUMNS = ["id", "figure", "claim", "thesis", "measured", "mc_se", "verdict"]
NO_VERDICT = "no verdict"
_GROUPS = 20


@dataclass(frozen=True)
class Measure:
    """A quantity with its Monte Carlo standard error and that error's degrees of freedom."""

    where: str
    value: float
    se: float
    df: float

    def minus(self, other: "Measure", where: str) -> "Measure":
        """The difference from a measure that comes from other trials."""
        se = float(np.hypot(self.se, other.se))
        return Measure(where, self.value - other.value, se, min(self.df, other.df))


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    thesis: str
    quantity: str
    measures: Sequence[Measure]
    low: float = -np.inf
    high: float = np.inf

    def margins(self) -> Array:
        """How far each measure is inside the range, in standard errors; negative outside it."""
        value, se = np.array([(m.value, m.se) for m in self.measures]).reshape(-1, 2).T
        return np.minimum(value - self.low, self.high - value) / np.maximum(se, 1e-12)

    def verdict(self) -> str:
        margins = self.margins()
        df = np.array([measure.df for measure in self.measures])
        if len(df) and (margins < stdtrit(df, 0.025 / len(df))).any():
            return "differs"
        if len(df) and (margins > stdtrit(df, 0.95)).all():
            return "reproduced"
        return "inconclusive"

    def accepted(self) -> str:
        if np.isinf(self.low) or np.isinf(self.high):
            return f"below {self.high:.3g}" if np.isinf(self.low) else f"above {self.low:.3g}"
        return f"from {self.low:.3g} to {self.high:.3g}"


def exponent_range(low: float, high: float) -> tuple[float, float]:
    """The thesis's range of exponents, widened by 0.05 or 10%, since its grids are unknown."""
    return low - max(0.05, 0.1 * abs(low)), high + max(0.05, 0.1 * abs(high))


def jackknife(where: str, statistic: Callable[[Array], float], trials: Array) -> Measure:
    """A statistic of the trials, with the standard error from leaving out groups of them."""
    groups = min(_GROUPS, len(trials))
    if groups < 4:
        return Measure(where, np.nan, np.nan, np.nan)
    member = np.arange(len(trials)) % groups
    others = [statistic(trials[member != group]) for group in range(groups)]
    return Measure(
        where, statistic(trials), float(np.std(others) * np.sqrt(groups - 1)), groups - 1
    )


def claims_table(figure: str, claims: Sequence[Claim], changes: str = "") -> pd.DataFrame:
    """A row for each claim, which shows its least favourable measure."""
    rows = []
    for claim in claims:
        worst = Measure("", np.nan, np.nan, np.nan)
        values = [m.value for m in claim.measures]
        if np.isfinite(claim.margins()).any():
            worst = claim.measures[int(np.nanargmin(claim.margins()))]
        detail = f"Measure: {claim.quantity}; accepted {claim.accepted()}."
        if len(values) > 1 and worst.where:
            detail += (
                f" Its {len(values)} values run from {np.nanmin(values):.3g} to "
                f"{np.nanmax(values):.3g}; the least favourable is at {worst.where}."
            )
        verdict = claim.verdict()
        if changes:
            verdict = NO_VERDICT
            detail += f" Not the thesis's experiment: {changes}."
        rows.append(
            [
                *(claim.id, figure, f"{claim.statement} {detail}", claim.thesis),
                *(float(f"{worst.value:.4g}"), float(f"{worst.se:.2g}"), verdict),
                *(claim.statement, detail),
            ]
        )
    return pd.DataFrame(rows, columns=[*COLUMNS, "statement", "detail"])
