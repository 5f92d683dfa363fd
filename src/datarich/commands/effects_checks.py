"""The checks of `datarich effects`, and what other methods give, in sentences."""

import numpy as np
import pandas as pd

from datarich.commands.effects_answer import Tables, estimate, interval
from datarich.core.words import counted, number
from datarich.effects import registry
from datarich.effects.result import EffectsFit


def _check(name: str, row: pd.Series) -> tuple[str, bool]:
    if pd.isna(row["passed"]):
        return f"The {name} check could not be run: {row['note']}.", False
    finding = f"future treatment has an effect of {estimate(row)} ({interval(row)})"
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
            f"leads: the interval is then {interval(table.iloc[0])}."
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


def beside_events(fit: EffectsFit, tables: Tables) -> str:
    """Which leads are of only some adopters, or how the rows relate to those by lag."""
    study = tables["event_study"]
    partial = study.index[study["note"].str.contains("adopters are seen here")]
    if len(partial):
        return f"From {counted(-partial.max(), 'period')} before, some adopters lack the history."
    return lags_beside_events(fit, tables)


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
        size = estimate(sustained)
        text += f" Our effect of a lasting change is {size} ({interval(sustained)})."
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
