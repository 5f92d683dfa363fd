"""The main table of one analysis, as LaTeX."""

import pandas as pd

from datarich.commands.effects_words import Tables
from datarich.effects import paragraph
from datarich.effects.result import EffectsFit
from datarich.plotting.page import latex


def main_table(fit: EffectsFit, tables: Tables, level: float) -> str:
    """Our estimate, then any later effects, then the rivals'."""
    comparison = tables["comparison"]
    ours = comparison.index.str.startswith("datarich")
    names = {
        "datarich": f"datarich, {tables['overall'].index[0].upper()}",
        "datarich, on the treated": "datarich, ATT",
    }
    parts = [comparison[ours][::-1].rename(names)]
    if fit.carries_over:
        later = tables["by_lag"].iloc[[*range(1, fit.lags + 1), -1]]
        parts.append(later.rename(lambda lag: "Sustained" if lag == "sustained" else f"Lag {lag}"))
    table = pd.concat([*parts, comparison[~ours].rename(str.capitalize)])
    headings = {"estimate": "Estimate", "se": "SE", "lower": "Lower", "upper": "Upper"}
    shown = table[list(headings)].rename(columns=headings).rename_axis(None)
    return latex(shown, _caption(fit, tables["overall"], table, level), "tab:effects")


def _caption(fit: EffectsFit, overall: pd.DataFrame, table: pd.DataFrame, level: float) -> str:
    panel = fit.panel
    sentences = [
        f"Effect of {panel.treatment_name} on "
        f"{panel.outcome_name}{paragraph.weighting(panel)}, with "
        f"{100 * level:g}% intervals, in {paragraph.sample(panel)}.",
        paragraph.standard_errors(panel, fit.variance(overall.index[0])),
    ]
    reasons = dict.fromkeys(table.loc[table["se"].isna(), "note"])
    if reasons:
        sentences.append(f"Where blank: {'; '.join(reasons)}.")
    return " ".join(filter(None, sentences))
