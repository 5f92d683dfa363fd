"""What a failed check of a fit means."""

import pandas as pd

from datarich.core.results import Check

FEEDBACK_MEANING = (
    "treatment follows past outcomes, which the estimates allow for, or units anticipate it, "
    "which they do not"
)
PRETRENDS_MEANING = "the treated units were already drifting from the rest, or anticipate treatment"
PLACEBO_MEANING = (
    "units anticipate treatment, treatment follows past outcomes, or confounding remains"
)


def placebo_check(placebo: pd.DataFrame, level: float, given_past: bool) -> Check:
    meaning = FEEDBACK_MEANING if given_past else PLACEBO_MEANING
    return Check.of_zero("placebo", meaning, placebo.iloc[0], 1 - level)
