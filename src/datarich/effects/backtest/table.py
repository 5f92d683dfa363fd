"""Each method's errors over a panel's placebos."""

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.inference import Estimates
from datarich.core.progress import listening, tracked
from datarich.core.words import counted, number
from datarich.effects import rivals
from datarich.effects.backtest.measures import under_no_effect
from datarich.effects.backtest.placebos import PlaceboDesign, placebo_design
from datarich.effects.estimates import BY_PLACEBOS, Rows
from datarich.effects.estimator import Estimator
from datarich.effects.staggered.comparison import MIN_GROUP

_CAVEAT = (
    "Placebos are drawn at random, so they cannot speak to any selection into the real treatment."
)
_MOST_COUNTED = 1_000_000


def _errors_from_other_draws(estimates: Array) -> Estimates:
    """For a method whose standard error is the spread of placebos, which the other draws are."""
    if len(estimates) < MIN_GROUP:
        return Estimates(estimates, np.full(len(estimates), np.nan))
    others = ~np.eye(len(estimates), dtype=bool)
    se = np.array([estimates[kept].std(ddof=1) for kept in others])
    return Estimates(estimates, se, np.full(len(se), len(se) - 2))


def _row(draws: list[Rows], level: float) -> dict[str, float | str]:
    rows = draws[0]
    for draw in draws[1:]:
        rows = rows.followed_by(draw)
    estimates = rows.estimates.only(rows.refusals == "")
    remarks = rows[:].remarks
    if np.all(remarks == BY_PLACEBOS):
        estimates = _errors_from_other_draws(estimates.estimate)
    margins = estimates.margin(level)
    lacking = np.isnan(estimates.estimate + margins)
    note = ""
    if lacking.any():
        reason = pd.Series(np.where(rows.refusals == "", remarks, rows.refusals)[lacking]).mode()[0]
        note = f"no interval in {counted(lacking.sum(), 'placebo')}: {reason}"
    answered = int(np.sum(~np.isnan(estimates.estimate)))
    return {**under_no_effect(estimates.estimate, margins), "placebos": answered, "note": note}


def _description(design: PlaceboDesign, count: int) -> str:
    possible = design.count
    tried = f"All {count:,} distinct placebos were tried."
    if count < possible:
        many = f"over {number(_MOST_COUNTED)}" if possible > _MOST_COUNTED else f"{possible:,}"
        tried = f"{count:,} distinct placebos were tried, of {many}."
    return f"A treatment with no effect was given to {design.description}. {tried} {_CAVEAT}"


def backtest(
    estimator: Estimator,
    methods: list[str],
    draws: int,
    level: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    placebos = placebo_design(estimator)
    design = estimator.problem.design
    count = min(draws, placebos.count)
    if count < 2:
        raise EstimationError("all units have the same treatments, so there is no placebo")
    results: dict[str, list[Rows]] = {name: [] for name in methods}
    for _, placebo in zip(tracked(range(count)), placebos.draw(count, rng), strict=True):
        with listening(lambda _: None):  # Progress is by placebo, and not within each fit.
            for name in methods:
                results[name].append(rivals.overall(placebo, name, design, placebos=False))
    table = pd.DataFrame([_row(rows, level) for rows in results.values()], pd.Index(methods))
    table.attrs["description"] = _description(placebos, count)
    table.attrs["level"] = level
    return table.rename_axis("method")
