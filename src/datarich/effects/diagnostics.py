"""The panels and settings on which a fit is repeated, to check it."""

import numpy as np
import pandas as pd

from datarich.core.results import Check
from datarich.data.panel import Panel
from datarich.effects.staggered import history
from datarich.panel_models import factors

PLACEBO_PERIODS = 2  # by which a staggered adoption is brought forward
PLACEBO_MEANING = (
    "units anticipate treatment, treatment follows past outcomes, or confounding remains"
)


def placebo_panel(panel: Panel, staggered: bool) -> Panel | None:
    """Only the untreated cells, each given the treatment of a little later."""
    treatments = panel.treatments
    later = np.full(treatments.shape, np.nan)
    if staggered:
        ever = np.maximum.accumulate(treatments == 1, axis=1)
        ahead = (np.arange(ever.shape[1]) + PLACEBO_PERIODS).clip(max=ever.shape[1] - 1)
        later[:] = ever[:, ahead]
    else:
        later[:, :-1] = treatments[:, 1:]
    later[treatments != 0] = np.nan
    return panel.with_treatments(later) if ((later == 1) & ~panel.missing).any() else None


def outcome_rank(ranks: dict[str, int]) -> int:
    """That of the outcomes or, if cohorts have their own, the greatest."""
    return ranks.get("outcome", max(ranks.values(), default=0))


def nearby_ranks(panel: Panel, chosen: dict[str, int], staggered: bool) -> list[int]:
    n, m = panel.outcomes.shape
    used = outcome_rank(chosen)
    limit = history.largest_rank(m - 1, n) if staggered else factors.largest_rank(m, n)
    return sorted({0, *range(max(used - 2, 0), min(used + 2, limit) + 1)})


def placebo_check(placebo: pd.DataFrame, level: float) -> Check:
    return Check.of_zero("placebo", PLACEBO_MEANING, placebo.iloc[0], 1 - level)


def placebo_verdict(placebo: pd.DataFrame) -> str:
    row = placebo.iloc[0]
    if np.isnan(row["se"]):
        return f"The placebo check could not be run: {row['note']}."
    found = f"{row['estimate']:.3g} ({row['lower']:.3g} to {row['upper']:.3g})"
    if row["lower"] <= 0 <= row["upper"]:
        return f"The placebo check passes: future treatment has an effect of {found}."
    return (
        f"The placebo check fails: future treatment has an effect of {found}. Units may anticipate "
        "treatment, or treatment may follow past outcomes, so doubt these estimates."
    )
