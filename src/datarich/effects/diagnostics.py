"""The panels and settings on which a fit is repeated, to check it."""

from dataclasses import replace

import pandas as pd

from datarich.core.results import Check
from datarich.data.adoption import Adoption, unit_doses
from datarich.data.panel import Panel
from datarich.effects.staggered import window
from datarich.panel_models import rank

PLACEBO_PERIODS = 2  # by which a staggered adoption is brought forward
FEEDBACK_MEANING = (
    "treatment follows past outcomes, which the estimates allow for, or units anticipate it, "
    "which they do not"
)
PRETRENDS_MEANING = "the treated units were already drifting from the rest, or anticipate treatment"
PLACEBO_MEANING = (
    "units anticipate treatment, treatment follows past outcomes, or confounding remains"
)


def earlier_adoption(panel: Panel, anticipation: int) -> Panel | None:
    """Only the cells before adoption and its anticipation, with each adoption brought forward."""
    rows = panel.observations()
    adoption = Adoption(rows, panel.positions)
    starts = adoption.starts[rows.unit]
    before = (rows.treatments == 0) & (rows.time < starts)
    before &= ~adoption.anticipating(rows, anticipation)
    soon = (rows.time + anticipation + PLACEBO_PERIODS >= starts) & (starts < rows.shape[1])
    rows = replace(rows, treatments=soon * unit_doses(rows)[rows.unit]).only(before)
    return panel.with_observations(rows) if (rows.complete & rows.treated).any() else None


def outcome_rank(ranks: dict[str, int]) -> int:
    """That of the outcomes or, if cohorts have their own, the greatest."""
    return ranks.get("outcome", max(ranks.values(), default=0))


def nearby_ranks(panel: Panel, chosen: dict[str, int], staggered: bool) -> list[int]:
    n, m = panel.shape
    used = outcome_rank(chosen)
    limit = window.largest_rank(m - 1, n) if staggered else rank.largest_rank(min(m, n))
    return sorted({0, *range(max(used - 2, 0), min(used + 2, limit) + 1)})


def placebo_check(placebo: pd.DataFrame, level: float, given_past: bool) -> Check:
    meaning = FEEDBACK_MEANING if given_past else PLACEBO_MEANING
    return Check.of_zero("placebo", meaning, placebo.iloc[0], 1 - level)
