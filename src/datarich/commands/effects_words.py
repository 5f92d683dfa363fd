"""The answer of `datarich effects` and its checks, in sentences."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from datarich.core.words import counted, number
from datarich.effects.paragraph import cell_name
from datarich.effects.result import EffectsFit

Tables = Mapping[str, pd.DataFrame]


def _interval(row: pd.Series) -> str:
    return f"{number(row['lower'])} to {number(row['upper'])}"


def answer(fit: EffectsFit, tables: Tables, level: float) -> str:
    row = tables["overall"].iloc[0]
    panel = fit.panel
    if np.isnan(row["estimate"]):
        return f"There is no estimate: {row['note']}."
    estimand = tables["overall"].index[0]
    interval = f"{100 * level:g}% interval {_interval(row)}"
    if np.isnan(row["se"]):
        interval = f"no interval, as {row['note']}"
    text = (
        f"On average over the {'treated' if estimand == 'att' else 'observed'} "
        f"{cell_name(panel)} cells, "
        f"{panel.treatment_name} {'raises' if row['estimate'] >= 0 else 'lowers'} "
        f"{panel.outcome_name} by {number(abs(row['estimate']))} ({estimand.upper()}; {interval})"
    )
    text += ", which cannot be told from no effect." if row["lower"] <= 0 <= row["upper"] else "."
    if not fit.carries_over:
        return text
    text += " That is in the same period, and the effect carries over. "
    sustained = tables["by_lag"].iloc[-1]
    if sustained["se"] > 0:
        return (
            f"{text}If sustained, it is {number(sustained['estimate'])} ({_interval(sustained)})."
        )
    return f"{text}If sustained, it has no number: {sustained['note']}."


def _check(name: str, row: pd.Series) -> tuple[str, bool]:
    if pd.isna(row["passed"]):
        return f"The {name} check could not be run: {row['note']}.", False
    finding = f"future treatment has an effect of {number(row['estimate'])} ({_interval(row)})"
    if name != "placebo":
        finding = f"p = {row['p_value']:.2g}, and {row['note']}"
    if row["passed"]:
        return f"The {name} check passes: {finding}.", False
    return f"The {name} check fails: {finding}. It suggests that {row['meaning']}.", True


def _sensitivity(fit: EffectsFit, table: pd.DataFrame) -> list[tuple[str, bool]]:
    if not table["breakdown"].any():
        return []
    size = table.index[table["breakdown"]][0]
    if fit.design == "switching":
        text = (
            f"The interval would reach zero if an omitted confounder explained {size:.1%} of what "
            "is left of both treatment and outcome."
        )
    elif size:
        text = (
            "The interval would reach zero if the adopters had a trend of their own whose slope "
            f"changed by {number(size, 2)} from one period to the next."
        )
    else:
        text = (
            "The conclusion does not survive a straight trend of the adopters' own, fitted to the "
            f"leads: the interval is then {_interval(table.iloc[0])}."
        )
    return [(text, not size)]


def verdicts(fit: EffectsFit, tables: Tables) -> list[tuple[str, bool]]:
    """Each sentence, and whether it is a warning. Only an interval can be checked."""
    if tables["overall"]["se"].isna().all():
        return []
    sentences = [_check(str(name), row) for name, row in tables["checks"].iterrows()]
    placebos = tables["placebos"]
    if "p_value" in placebos:
        sentences.append(
            (
                f"Beside {counted(len(placebos) - 1, 'placebo')} among the controls, the effect "
                f"has p = {placebos['p_value'].iloc[0]:.2g}.",
                False,
            )
        )
    return sentences + _sensitivity(fit, tables["sensitivity"])
