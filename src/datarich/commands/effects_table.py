"""The main table of one analysis, as LaTeX."""

import pandas as pd

from datarich.commands.effects_words import Tables
from datarich.effects import paragraph
from datarich.effects.result import EffectsFit
from datarich.plotting.page import estimates_latex


def main_table(fit: EffectsFit, tables: Tables, level: float) -> str:
    """Our estimate, then any later effects, then the rivals'."""
    panel = fit.panel
    comparison = tables["comparison"]
    ours = comparison.index.str.startswith("datarich")
    names = {
        "datarich": f"datarich, {tables['overall'].index[0].upper()}",
        "datarich, on the treated": "datarich, ATT",
    }
    if not panel.observations().on_off:
        names["datarich"] = "datarich, per unit"
    parts = [comparison[ours][::-1].rename(names)]
    if panel.arm_names:
        parts.append(tables["by_arm"])
    if fit.carries_over:
        later = tables["by_lag"].iloc[[*range(1, fit.lags + 1), -1]]
        parts.append(later.rename(lambda lag: "Sustained" if lag == "sustained" else f"Lag {lag}"))
    table = pd.concat([*parts, comparison[~ours].rename(str.capitalize)])
    parts_of_variance = fit.variance(tables["overall"].index[0])
    caption = (
        f"Effect of {panel.treatment_name} on {panel.outcome_name}{paragraph.weighting(panel)}, "
        f"with {100 * level:g}% intervals, in {paragraph.sample(panel)}. "
        f"{paragraph.standard_errors(panel, parts_of_variance)}"
    )
    return estimates_latex(table, caption.rstrip(), "tab:effects")
