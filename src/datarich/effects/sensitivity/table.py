"""The overall effect's interval as a violation grows, and where its conclusion changes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from datarich.core.errors import InputError
from datarich.effects.sensitivity.magnitudes import Magnitudes
from datarich.effects.sensitivity.smoothness import Smoothness

if TYPE_CHECKING:
    from datarich.effects.staggered.base import Staggered

Restriction = Literal["smoothness", "relative-magnitudes"]
Interval = Callable[[float], tuple[float, float]]  # from a violation, to a centre and a half width
_MULTIPLES = np.array([0, 0.25, 0.5, 0.75, 1.5, 2])  # of the violation that changes the conclusion
_STRONG_CONFOUNDER = 0.05  # a share of variance, which sizes the table if nothing else does
_VIOLATIONS = {
    "smoothness": "Greatest change in the trend's slope, from one period to the next",
    "relative-magnitudes": "Failure of parallel trends, over the greatest among the leads",
    "confounder": "Share of both remaining variances that an omitted confounder explains",
}
BREAKDOWN = "the conclusion changes here"


def refused(reason: str) -> pd.DataFrame:
    row = {"estimate": np.nan, "lower": np.nan, "upper": np.nan, "breakdown": False, "note": reason}
    return pd.DataFrame([row], pd.Index([np.nan], name="violation"))


def _table(
    interval: Interval,
    sign: float,
    typical: float,
    most: float,
    sizes: Iterable[float] | None,
    first: str,
) -> pd.DataFrame:
    """The conclusion is that the effect has this `sign`. Violations are below `most`."""
    from scipy.optimize import brentq

    def clearance(size: float) -> float:
        centre, half = interval(size)
        return sign * centre - half

    breakdown = 0.0
    if sign and clearance(0) > 0:
        upper = typical
        while clearance(upper) > 0:
            upper = min(2 * upper, (upper + most) / 2)
        breakdown = brentq(clearance, 0, upper, rtol=1e-6)
    grid = _MULTIPLES * (breakdown or typical) if sizes is None else np.array(list(sizes), float)
    if sizes is not None and not ((grid >= 0) & (grid < most)).all():
        below = f" and below {most:g}" if most < np.inf else ""
        raise InputError(f"a violation must be at least 0{below}")
    grid = np.unique(np.r_[grid[grid < most], [breakdown] if sign else []])
    centre, half = np.array(list(map(interval, grid))).T
    changes = (grid == breakdown) & bool(sign)
    columns = {
        "estimate": centre,
        "lower": centre - half,
        "upper": centre + half,
        "breakdown": changes,
    }
    notes = [
        "; ".join(filter(None, [first if size == 0 else "", BREAKDOWN if here else ""]))
        for size, here in zip(grid.tolist(), changes, strict=True)
    ]
    return pd.DataFrame(columns | {"note": notes}, pd.Index(grid, name="violation"))


def _conclusion(overall: pd.Series) -> float:
    """The effect's sign, or zero if its interval has both."""
    return float(np.sign(overall["estimate"]) * (overall["lower"] * overall["upper"] > 0))


def to_trends(
    fit: "Staggered",
    overall: pd.Series,
    leads: int | None,
    sizes: Iterable[float] | None,
    level: float,
    restriction: Restriction,
) -> pd.DataFrame:
    leads = leads or fit.default_leads
    if not fit.evenly_spaced:
        return refused("the measurements are too far from evenly spaced to follow a trend")
    rows = fit.held_out(leads)
    usable = rows.usable & ~np.isin(range(-leads, 1), range(-fit.anticipation, 0))
    if not usable[-1] or usable[:-1].sum() < 2:
        return refused("a trend needs two leads with a standard error, and a history before them")
    earlier = fit.earlier(leads)
    assert earlier.adoption is not None
    times = earlier.adoption.event_times - leads
    weights = earlier.event_weights() * (times >= 0)
    seen = np.arange(-leads, 0)[usable[:-1]]
    later = weights > 0
    arguments = rows[usable], seen, times[later], weights[later] / weights.sum()
    bounds: Smoothness | Magnitudes
    if restriction == "smoothness":
        bounds = Smoothness(*arguments)
        typical = bounds.se / (weights @ ((times + 1) * (times + 2) / 2) / weights.sum())
        first = f"allows the straight trend that {len(seen)} leads show"
    else:
        bounds = Magnitudes(*arguments)
        typical = 1.0
        first = f"measured from the last of {len(seen)} leads"
    cells = rows.counts["treated_cells"][-1]
    if cells < overall["treated_cells"]:
        first += f", in the {cells:,} treated cells that have such a history"
    interval = partial(bounds.interval, level=level)
    table = _table(interval, _conclusion(overall), typical, np.inf, sizes, first)
    table.attrs["violation"] = _VIOLATIONS[restriction]
    table.attrs["leads"] = len(seen)
    return table


def to_confounders(overall: pd.Series, scale: float, sizes: Iterable[float] | None) -> pd.DataFrame:
    """A confounder that explains a share r of what is left of both the outcome's variance and the
    treatment's biases the effect by at most scale r / sqrt(1 - r) (Chernozhukov et al., 2022).
    """
    margin = overall["upper"] - overall["estimate"]
    if scale < 1e-6 * abs(overall["estimate"]):
        return refused("the fit is exact, and leaves nothing for a confounder to explain")

    def interval(share: float) -> tuple[float, float]:
        return overall["estimate"], margin + scale * share / np.sqrt(1 - share)

    table = _table(interval, _conclusion(overall), _STRONG_CONFOUNDER, 1, sizes, "as estimated")
    table.attrs["violation"] = _VIOLATIONS["confounder"]
    return table
