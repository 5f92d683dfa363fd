"""The main table of one analysis, as LaTeX."""

import numpy as np
import pandas as pd

from datarich.commands.effects_answer import Tables, has_percentage, has_total
from datarich.commands.outputs import PARTIAL
from datarich.effects import paragraph, registry
from datarich.effects.result import EffectsFit
from datarich.effects.tables import estimand_name
from datarich.plotting.page import estimates_latex


def _capitalized(name: str) -> str:
    return name if name.startswith("datarich") else name[0].upper() + name[1:]


def main_table(fit: EffectsFit, tables: Tables, level: float) -> str:
    """Our estimate, then any later effects, then the rivals'."""
    panel = fit.panel
    comparison = tables["comparison"]
    title = registry.title(fit.name)
    ours = comparison.index.str.startswith(title)
    kind = estimand_name(tables["overall"].index[0]) if panel.observations().on_off else "per unit"
    names = {title: f"{title}, {kind}", f"{title}, on the treated": f"{title}, ATT"}
    parts = [comparison[ours][::-1].rename(names).rename(_capitalized)]
    if has_percentage(fit, tables):
        scaled = tables["scales"].copy()
        scaled.loc["relative", ["estimate", "se", "lower", "upper"]] *= 100
        labels = {
            "relative": "as a percentage",
            "total": "in total",
            PARTIAL: "in part of the total",
        }
        if tables["overall"]["estimate"].item() * scaled["estimate"].iloc[0] < 0:
            labels = {name: f"the cut, {label}" for name, label in labels.items()}
        parts.append(scaled[: 1 + has_total(fit, tables)].rename(labels).replace(np.inf, np.nan))
    if panel.arm_names:
        parts.append(tables["by_arm"])
    if "p_equal" in tables["by_subgroup"]:
        subgroups = tables["by_subgroup"]
        parts.append(subgroups.rename(lambda label: f"{subgroups.index.name}: {label}"))
    if fit.carries_over:
        later = tables["by_lag"].iloc[[*range(1, fit.lags + 1), -1]]
        parts.append(later.rename(lambda lag: "Sustained" if lag == "sustained" else f"Lag {lag}"))
    table = pd.concat([*parts, comparison[~ours].rename(_capitalized)])
    caption = (
        f"Effect of {panel.treatment_name} on {panel.outcome_name}{paragraph.weighting(panel)}, "
        f"with {100 * level:g}% intervals, in {paragraph.sample(panel)}. "
        f"{fit._errors_in_words(tables['overall'].index[0])}"
    )
    return estimates_latex(table, caption.rstrip(), "tab:effects")
