"""The answer of `datarich effects` and its checks, in sentences."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from datarich.core.words import counted, number
from datarich.effects import registry
from datarich.effects.paragraph import cells_in_words
from datarich.effects.result import EffectsFit

Tables = Mapping[str, pd.DataFrame]
_LARGEST_LOGARITHM = 40  # of anything that is counted or paid


def _interval(row: pd.Series) -> str:
    return f"{number(row['lower'])} to {number(row['upper'])}"


def has_percentage(fit: EffectsFit, tables: Tables) -> bool:
    """Whether the effect makes sense as one: it is the ATT on an outcome that has a true zero.

    Small numbers with decimals may be logarithms, which have none.
    """
    rows = fit.panel.observations()
    relative = tables["scales"]["estimate"].get("relative", np.nan)
    if tables["overall"].index[0] != "att" or not rows.on_off or np.isnan(relative):
        return False
    outcomes = rows.outcomes[rows.complete]
    return bool(
        outcomes.min() >= 0 and (outcomes.max() > _LARGEST_LOGARITHM or not (outcomes % 1).any())
    )


def answer(fit: EffectsFit, tables: Tables, level: float) -> str:
    row = tables["overall"].iloc[0]
    panel = fit.panel
    if np.isnan(row["estimate"]):
        return f"There is no estimate: {row['note']}."
    estimand = tables["overall"].index[0]
    interval = f"{100 * level:g}% interval {_interval(row)}"
    if np.isnan(row["se"]):
        interval = f"no interval, as {row['note']}"
    cause = f"one more unit of {panel.treatment_name}"
    if panel.observations().on_off:
        cause = f"any arm of {panel.treatment_name}" if panel.arm_names else panel.treatment_name
        interval = interval if estimand == "switchers" else f"{estimand.upper()}; {interval}"
    text = (
        f"On average over {cells_in_words(panel, estimand)}, "
        f"{cause} {'raises' if row['estimate'] >= 0 else 'lowers'} "
        f"{panel.outcome_name} by {number(abs(row['estimate']))} ({interval})"
    )
    if has_percentage(fit, tables):
        share = 100 * tables["scales"].loc["relative", ["estimate", "lower", "upper"]].astype(float)
        ends = f" ({number(share['lower'])}% to {number(share['upper'])}%)"
        if share["estimate"] * row["estimate"] < 0:
            text += f". So the cut {'raised' if share['estimate'] > 0 else 'lowered'} it"
        else:
            text += ", or"
        text += f" by {number(abs(share['estimate']))}% of what it would have been"
        text += ends if np.isfinite(share).all() else ""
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
    if fit.design != "staggered":
        text = (
            "The interval would reach zero if an omitted confounder explained "
            f"{number(100 * size, 2)}% of what is left of both treatment and outcome."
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


def _relative_magnitudes(table: pd.DataFrame) -> list[tuple[str, bool]]:
    sizes = table.index[table["breakdown"]]
    if not len(sizes) or not sizes[0]:
        return []
    text = (
        "The interval would reach zero if parallel trends failed, in each period, by "
        f"{number(sizes[0], 2)} times the most that they did in the {table.attrs['leads']} periods "
        "before adoption that serve as leads."
    )
    return [(text, False)]


def fit_before_adoption(fit: EffectsFit, paths: pd.DataFrame) -> str:
    if "gap" not in paths:
        return ""
    earlier = paths[~paths["treated"].astype(bool)].dropna(subset="gap")
    by_period = earlier["gap"].groupby(level=-1).mean()
    if len(by_period) < 2:
        return ""
    error = number(float(np.sqrt(np.mean(by_period**2))))
    return (
        f"Before adoption, the adopters' mean {fit.panel.outcome_name} is fitted with a root mean "
        f"square error of {error}."
    )


def lags_beside_events(fit: EffectsFit, tables: Tables) -> str:
    """Why a switching treatment's first lag is not the event study's row 1."""
    study = tables["event_study"]
    lags = tables["by_lag"]
    if fit.design != "switching" or ("on", 1) not in study.index or len(lags) < 2:
        return ""
    event = study.loc[("on", 1), "estimate"]
    if np.isnan(event + lags["cumulative"].iloc[1]):
        return ""
    return (
        f"One period after switching on, the event study has {number(event)}. That is for two "
        f"periods of treatment, and so answers to lags 0 and 1 together, which sum to "
        f"{number(lags['cumulative'].iloc[1])}. The event study measures from the periods far from "
        "any switch, where the lags hold earlier outcomes fixed, so drift around a switch shows in "
        "it alone."
    )


def _beside_fixed_effects(fit: EffectsFit, tables: Tables) -> list[tuple[str, bool]]:
    """For a dose, what the usual regression gives, and why it may differ."""
    others = tables["comparison"].drop(index=registry.title(fit.name), errors="ignore")
    theirs = others["estimate"].get("two-way fixed effects", np.nan)
    if fit.panel.observations().on_off or np.isnan(theirs):
        return []
    text = f"Two-way fixed effects give {number(theirs)}. "
    if fit.design == "staggered":
        text += (
            "They take the effect to be the same at all times since the change. We let it differ, "
            "and divide the total effect by the total dose."
        )
        return [(text, False)]
    text += (
        "They compare levels over the whole panel, and so mix this period's effect with later ones "
        "and with any slow drift that the dose and the outcome share."
    )
    sustained = tables["by_lag"].iloc[-1]
    if sustained["se"] > 0:
        size = number(sustained["estimate"])
        text += f" Our effect of a lasting change is {size} ({_interval(sustained)})."
    return [(text, False)]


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
    reconciled = lags_beside_events(fit, tables) if fit.carries_over else ""
    if reconciled:
        sentences.append((reconciled, False))
    sentences += _beside_fixed_effects(fit, tables) + _sensitivity(fit, tables["sensitivity"])
    return sentences + _relative_magnitudes(tables["relative_magnitudes"])
