"""The answer of `datarich effects`, in sentences."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from datarich.core.words import digits_within, number
from datarich.data.indexes import names
from datarich.effects.paragraph import cell_name, weighting
from datarich.effects.result import EffectsFit

Tables = Mapping[str, pd.DataFrame]
_LARGEST_LOGARITHM = 40  # of anything that is counted or paid
_MOST_NAMED = 3  # subgroups, in a sentence


def interval(row: pd.Series, percent: bool = False) -> str:
    return " to ".join(_size(row[end], _width(row), percent) for end in ("lower", "upper"))


def estimate(row: pd.Series, percent: bool = False, *, signed: bool = True) -> str:
    """To as many digits as the ends of its interval."""
    value = row["estimate"] if signed else abs(row["estimate"])
    return _size(value, _width(row), percent)


def _width(row: pd.Series) -> float:
    return float(row["upper"] - row["lower"])


def _size(value: float, width: float, percent: bool) -> str:
    if percent:
        return f"{number(100 * value, digits_within(value, width, 2 + (abs(value) >= 1)))}%"
    return number(value, digits_within(value, width, 3))


def has_percentage(fit: EffectsFit, tables: Tables) -> bool:
    """Whether the effect makes sense as one.

    Without a log link it must be the ATT, on an outcome that has a true zero. Small numbers with
    decimals may be logarithms, which have none.
    """
    rows = fit.panel.observations()
    if np.isnan(tables["scales"]["estimate"].get("relative", np.nan)):
        return False
    if fit.link == "log":
        return True
    outcomes = rows.outcomes[rows.complete]
    has_zero = outcomes.min() >= 0 and (
        outcomes.max() > _LARGEST_LOGARITHM or not (outcomes % 1).any()
    )
    return bool(has_zero and rows.on_off and tables["overall"].index[0] == "att")


def has_total(fit: EffectsFit, tables: Tables) -> bool:
    """Whether the outcomes are amounts that add up. Those with weights are rates or means."""
    rows = fit.panel.observations()
    if not has_percentage(fit, tables) or np.isnan(tables["scales"]["estimate"].iloc[-1]):
        return False
    counts = not np.nansum(rows.outcomes % 1)
    return rows.weights is None and (counts or tables["running_total"]["estimate"].notna().any())


def _cause(fit: EffectsFit) -> str:
    panel = fit.panel
    if not panel.observations().on_off:
        return f"one more unit of {panel.treatment_name}"
    if not panel.arm_names:
        return panel.treatment_name
    start = fit._estimator.problem.versus  # which the overall effect leaves out
    arms = [name for number, name in enumerate(panel.arm_names, 1) if number != start]
    if start or len(arms) == 1:
        return f"the arm {' or '.join(map(str, arms))} of {panel.treatment_name}"
    return f"the mix of arms of {panel.treatment_name}"


def _whole_change(fit: EffectsFit) -> str:
    """What shares and totals are of, if that is not one more unit of treatment."""
    if fit._estimator.problem.step < 0:
        return "the cut"
    dosed = fit.design == "staggered" and not fit.panel.observations().on_off
    return "the whole change" * dosed


def _where(fit: EffectsFit, estimand: str) -> str:
    cell = cell_name(fit.panel)
    kinds = {"att": f"treated {cell}", "switchers": f"{cell} of those whose treatment changes"}
    if fit.design == "doses":
        kinds = {}
    return f"in the average {kinds.get(estimand, cell)}{weighting(fit.panel)}"


def _effect(fit: EffectsFit, row: pd.Series, share: pd.Series | None) -> str:
    """Only an effect that is told from zero raises or lowers anything."""
    outcome = fit.panel.outcome_name
    where = _where(fit, str(row.name))
    clear = row["lower"] * row["upper"] > 0
    if clear:
        verb = "raises" if row["estimate"] > 0 else "lowers"
        text = f"{_cause(fit)} {verb} {outcome} by {estimate(row, signed=False)} {where}"
        text = f"We find that {text}"
    else:
        text = f"The estimated effect of {_cause(fit)} on {outcome} is {estimate(row)}"
        text += f" {where}"
    if share is None:
        return f"{text}."
    if _whole_change(fit):
        verb = "raised" if share["estimate"] > 0 else "lowered"
        size = estimate(share, True, signed=False)
        outcome = f"{verb} it by {size}" if clear else f"comes to {estimate(share, True)}"
        return f"{text}, so {_whole_change(fit)} {outcome}."
    size = f"by {estimate(share, True, signed=False)}" if clear else estimate(share, True)
    return f"{text}, or {size}."


def _uncertainty(fit: EffectsFit, row: pd.Series, share: pd.Series | None, level: float) -> str:
    if np.isnan(row["se"]):
        return f"It has no interval, as {row['note']}."
    text = f"The {100 * level:g}% interval for the effect is {interval(row)}"
    if share is not None and np.isfinite(share[["lower", "upper"]].astype(float)).all():
        of_change = f"for {_whole_change(fit)}, " * bool(_whole_change(fit))
        text += f" ({of_change}{interval(share, True)})"
    unclear = row["lower"] <= 0 <= row["upper"]
    return text + (", so it cannot be told from no effect." if unclear else ".")


def answer(fit: EffectsFit, tables: Tables, level: float) -> str:
    """Three sentences: the effect, its interval, and what it rests on."""
    row = tables["overall"].iloc[0]
    if np.isnan(row["estimate"]):
        return f"There is no estimate: {row['note']}."
    share = tables["scales"].iloc[0] if has_percentage(fit, tables) else None
    basis = fit._basis_in_words(tables["overall"].index[0])
    return f"{_effect(fit, row, share)} {_uncertainty(fit, row, share, level)} {basis}"


def _total(fit: EffectsFit, tables: Tables) -> str:
    if not has_total(fit, tables):
        return ""
    row = tables["scales"].iloc[-1]
    cells = f"treated {cell_name(fit.panel)}"
    cells = f"all {cells}s" if row.name == "total" else f"the {cells}s that have an estimate"
    ends = f" ({interval(row)})" if row["se"] > 0 else ""
    cut = f" of {_whole_change(fit)}" * bool(_whole_change(fit))
    return f"Summed over {cells}, the effect{cut} is {estimate(row)}{ends}."


def _carry_over(fit: EffectsFit, tables: Tables) -> str:
    if not fit.carries_over:
        return ""
    text = f"That is the effect in the same {fit.panel.measurements.name}. With its effects on "
    sustained = tables["by_lag"].iloc[-1]
    if not sustained["se"] > 0:
        return f"{text}later ones, a lasting change has no number: {sustained['note']}."
    size = f"{estimate(sustained)} ({interval(sustained)})"
    if fit.link == "log":
        size += f", or {_size(np.expm1(sustained['log_ratio']), np.nan, True)}"
    return f"{text}later ones, a lasting change comes to {size}."


def subgroups_shown(tables: Tables) -> str:
    """The name of the table that compares like with like: under a log link, that of shares."""
    relative = tables["by_subgroup_relative"]["estimate"].notna().any()
    return "by_subgroup_relative" if relative else "by_subgroup"


def subgroups_in_words(fit: EffectsFit, tables: Tables) -> str:
    name = subgroups_shown(tables)
    table = tables[name]
    if "p_equal" not in table:
        return ""
    by = table.index.name
    p_value = table["p_equal"].iloc[0]
    if np.isnan(p_value):
        return f"Fewer than two subgroups of {by} have an interval, so they cannot be compared."
    percent = name != "by_subgroup"
    verdict = "differs" if p_value < 0.05 else "cannot be shown to differ"
    chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    whose = f" of {_whole_change(fit)}" * bool(percent and _whole_change(fit))
    text = f"The effect{whose} {verdict} between the subgroups of {by} ({chance})"
    table = table[table["se"] > 0]
    if len(table) > _MOST_NAMED:
        return f"{text}."
    each = (
        f"{estimate(row, percent)} ({interval(row, percent)}) where {by} is {label}"
        for label, (_, row) in zip(names(table.index), table.iterrows(), strict=True)
    )
    return f"{text}: it is {', and '.join(each)}."


def further(fit: EffectsFit, tables: Tables) -> str:
    """What follows the answer: any later effects, total and subgroups."""
    if tables["overall"]["estimate"].isna().all():
        return ""
    parts = _carry_over(fit, tables), _total(fit, tables), subgroups_in_words(fit, tables)
    return " ".join(filter(None, parts))
