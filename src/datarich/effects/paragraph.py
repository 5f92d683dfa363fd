"""The method of a fit, in a paragraph that a paper can use.

Each field of the specification has a sentence, and so has each part of the variance.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

from datarich import __version__
from datarich.core.choices import BY_DEFAULT, STATED
from datarich.core.references import with_references
from datarich.core.words import counted, in_a_row
from datarich.data.adoption import Adoption, after_leaving
from datarich.data.panel import Panel
from datarich.effects import variance
from datarich.effects.cells import always_treated
from datarich.effects.specification import FIELDS, Design, FactorAdjustment

_ESTIMATORS = {
    "cohorts": "Each cohort of adopters was compared with the units not yet treated, allowing for "
    "unit and period effects.",
    "imputation": "Untreated outcomes were imputed from unit and period effects fitted to the "
    "untreated observations, as in Borusyak et al. (2024).",
    "two-way-fixed-effects": "The estimator is least squares with unit and period effects. If "
    "effects change with time since adoption, it can be biased (Goodman-Bacon, 2021).",
    "callaway-santanna": "Each cohort's change since the period before adoption was compared with "
    "that of the units not yet treated, as in Callaway and Sant'Anna (2021).",
    "synthetic-did": "Each cohort was compared with the units that are never treated, by the "
    "synthetic difference-in-differences of Arkhangelsky et al. (2021).",
    "synthetic-control": "Each adopter was compared with the weighted mean of never treated units "
    "that best matches all of its earlier outcomes, as in Abadie et al. (2010).",
    "by-period": "The estimator is a doubly robust regression in each period.",
    "pooled": "The estimator is one regression over all periods, with unit and period effects, and "
    "any interactive effects as in Bai (2009).",
    "distributed-lag": "The estimator is a regression with unit and period effects.",
}
_CLUSTERED: dict[str | None, str] = {
    "imputation": ", with each adopter measured from the others at the same time since adoption, "
    "which is our variant of the conservative error of Borusyak et al. (2024)",
    "callaway-santanna": ", from the estimator's influence function",
    "synthetic-did": ", by a jackknife that holds the weights fixed, and leaves each adopter out "
    "of the mean at each time since adoption",
}
_DOUBLY_ROBUST = (
    "Each comparison is the doubly robust one of Sant'Anna and Zhao (2020), given {} in the last "
    "period before adoption that was used, with no trimming. Later values were not used."
)
_OUTCOME_LAGS = "It has their outcomes too, and is corrected for the bias that such lags bring."
# For each field: what the literature calls it, and a sentence from its value, if that needs one.
WORDS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "estimator": ("the estimator", _ESTIMATORS.__getitem__),
    "later_cells": (
        "the use of observations after a treatment",
        lambda used: "We assumed that the effect ends when the treatment does." if used else "",
    ),
    "anticipation": (
        "the periods of anticipation",
        lambda count: (
            f"We left out {counted(count, 'period')} before each adoption, for anticipation."
            if count
            else ""
        ),
    ),
    "rank": (
        "the number of factors",
        lambda rank: f"We adjusted for {counted(rank, 'latent factor')}." if rank else "",
    ),
    "serial_correlation": (
        "the autocorrelation",
        lambda rho: (
            f"Periods were weighted for noise with an autocorrelation of {rho:g}." if rho else ""
        ),
    ),
    "weighted_share": (
        "the share of weighted controls",
        lambda share: (
            "A second comparison weighted the controls to match the cohort's earlier outcomes, as "
            "in Arkhangelsky et al. (2021). The estimate is the mean of the two, with weight "
            f"{share:.2f} on the second."
            if share
            else ""
        ),
    ),
    "drop_short_cohorts": (
        "whether to keep short cohorts",
        lambda dropped: (
            "Any cohort with too few periods or controls for the factors was left out."
            if dropped
            else ""
        ),
    ),
    "factor_periods": (
        "the periods for learning factors",
        lambda count: (
            f"To learn the factors, a history of under {count} periods was continued with "
            "untreated units where there were enough."
            if count
            else "The factors were learnt from the periods before adoption alone."
        ),
    ),
    "equalize_noise": (
        "the weighting of noisy units",
        lambda done: "Noisy units counted for less in learning them." if done else "",
    ),
    "correct_noise": (
        "the correction for the factors' errors",
        lambda done: f"Regressions were {'' if done else 'not '}corrected for the factors' errors.",
    ),
    "lags": (
        "the number of lags",
        lambda lags: f"It has the treatments of {counted(lags, 'earlier period')}." if lags else "",
    ),
    "outcome_lags": (
        "whether it has lags of the outcome",
        lambda has: _OUTCOME_LAGS if has else "",
    ),
    "assignment_rank": (
        "the treatment's factors",
        lambda rank: f"Propensities were fitted on {counted(rank, 'factor')} of the treatments.",
    ),
    "ranks_by_unit": ("the factors behind units' effects", lambda _: ""),
    "varying_effect": (
        "whether the effect varies over time",
        lambda varies: (
            "The effect could follow a cubic in time, and the unit's mean outcome."
            if varies
            else ""
        ),
    ),
    "modifiers": (
        "the effect's modifiers",
        lambda names: f"The effect could vary with {in_a_row(names)}." if names else "",
    ),
    "average_cells": (
        "the weighting of cells",
        lambda alike: (
            "The effect could vary with the treated shares of the unit and the period, so that "
            "all cells count alike."
            if alike
            else "Cells count by the variance of their treatment."
        ),
    ),
}
_ABOUT_FACTORS = ("factor_periods", "equalize_noise", "correct_noise")


def unit_name(panel: Panel) -> str:
    return " and ".join(map(str, panel.units.names))


def cell_name(panel: Panel) -> str:
    """Such as "state-year"."""
    return "-".join(map(str, [*panel.units.names, panel.measurements.name]))


def design_in_words(panel: Panel, design: Design) -> str:
    rows = panel.observations()
    if design == "doses":
        return "The treatment is a dose, and effects are for each unit of it"
    changing = rows.by_unit(rows.treated) * rows.by_unit(rows.treatments == 0) > 0
    if not changing.any():
        return "No unit changes treatment"
    if not rows.on_off:
        return "Each adopter has its own dose, and effects are for each unit of it"
    if design != "staggered":
        return "Treatment switches on and off"
    if changing.sum() == 1:
        return "One unit adopts the treatment"
    together = len(Adoption(rows, panel.positions).cohorts) == 1
    return "Units adopt the treatment together" if together else "Adoption is staggered"


def weighting(panel: Panel) -> str:
    return "" if panel.observations().weights is None else f", weighted by {panel.weight_name}"


def sample(panel: Panel) -> str:
    n, m = panel.shape
    units = f"{counted(n, 'unit')} ({unit_name(panel)})"
    return f"{units} and {counted(m, 'period')} ({panel.measurements.name})"


def _left_out(panel: Panel, spec: FactorAdjustment) -> list[str]:
    rows = panel.observations()
    sentences = []
    unseen = int(always_treated(rows).sum())
    if unseen:
        sentences.append(f"We left out {counted(unseen, 'unit')} never observed untreated.")
    if after_leaving(rows).any() and not spec.later_cells:
        sentences.append("Where a unit's treatment ended, we left out its later observations.")
    return sentences


def _assumption(spec: FactorAdjustment, ranks: dict[str, int]) -> str:
    anticipation = "no earlier anticipation" if spec.anticipation else "no anticipation"
    if spec.estimator in ("by-period", "pooled", "distributed-lag"):
        return f"This assumes {anticipation}, and that those terms capture any other confounder."
    if spec.estimator == "synthetic-control":
        return f"This assumes {anticipation}, and that the match would have lasted."
    parallel = "parallel trends"
    if spec.weighted_share or spec.estimator == "synthetic-did":
        parallel += " with the weighted controls"
    if not any(ranks.values()):
        return f"This assumes {anticipation}, and {parallel}."
    text = (
        f"This assumes {anticipation}, and that whatever drives both adoption and later outcomes "
        "shows in earlier ones."
    )
    fewer = [rank for rank in ranks.values() if rank < (spec.rank or 0)]
    if fewer:
        text += f" Fewer factors could be fitted for {counted(len(fewer), 'cohort')}."
    if 0 in fewer:
        text += f" For {fewer.count(0)} with none, it assumes {parallel}."
    return text


def _specification(panel: Panel, spec: FactorAdjustment, ranks: dict[str, int]) -> list[str]:
    assert spec.estimator is not None
    values = spec.values()
    names = [name for name in ("estimator", *FIELDS[spec.estimator]) if name in values]
    names = [name for name in names if spec.rank or name not in _ABOUT_FACTORS]
    sentences = [WORDS[name][1](values[name]) for name in names]
    if spec.estimator == "pooled" and spec.lags:
        sentences.insert(names.index("lags") + 1, _OUTCOME_LAGS)
    if panel.groups is not None:
        sentences.append(f"Each {panel.group_name} had its own period effects.")
    if spec.later_cells is not None:
        sentences += _left_out(panel, spec)
    reasons = spec.reasons()
    chosen = [WORDS[name][0] for name in names if reasons[name] not in (STATED, BY_DEFAULT)]
    if chosen:
        sentences.append(f"The data decided {in_a_row(chosen)}.")
    return [*sentences, _assumption(spec, ranks)]


def standard_errors(panel: Panel, parts: pd.Series, estimator: str | None) -> str:
    """How the overall effect's was found, from the parts of its variance, if it has one."""
    if parts.isna().all():
        return ""
    shares = parts / parts.sum()
    if shares.get(variance.PLACEBOS, 0):
        return (
            f"With so few adopters, {shares[variance.PLACEBOS]:.0%} of the variance comes from the "
            "controls' prediction errors, scaled to the adopters' own noise before adoption, and "
            "the rest from a jackknife over the controls."
        )
    if variance.STAND_INS in shares:
        return (
            "The standard error is the spread of the estimates with controls in the adopters' "
            "places, as in Arkhangelsky et al. (2021). That takes all units to be equally noisy."
        )
    if variance.ROWS in shares:
        return (
            "With one control, the standard error is that of the rows in each cell. It takes them "
            "as independent, and so allows for no shock to a group in one period."
        )
    cluster = unit_name(panel) if panel.clusters is None else panel.cluster_name
    text = f"Standard errors are clustered by {cluster}{_CLUSTERED.get(estimator, '')}"
    for name, share in shares.items():
        if name not in (variance.SAMPLING, variance.CONTROLS) and share:
            text += f"; {share:.0%} of the variance comes from the {name}"
    return f"{text}."


def method_paragraph(
    panel: Panel, spec: Any, ranks: dict[str, int], estimand: str, parts: pd.Series
) -> str:
    """`spec` is the default's specification, or one of the thesis's methods."""
    cells = "treated" if estimand == "att" else "observed"
    per_unit = "" if panel.observations().on_off else "one more unit of "
    sentences = [
        f"We estimated the average effect of {per_unit}{panel.treatment_name} on "
        f"{panel.outcome_name} over the {cells} {cell_name(panel)} cells{weighting(panel)}, in a "
        f"panel of {sample(panel)}."
    ]
    if isinstance(spec, FactorAdjustment):
        sentences += _specification(panel, spec, ranks)
    else:
        sentences.append("The estimator is the doubly robust one of Shah (2025), Chapter 4.")
    estimator = getattr(spec, "estimator", None)
    if panel.covariate_names:
        names = ", ".join(dict.fromkeys(panel.covariate_columns))
        words = _DOUBLY_ROBUST if estimator == "callaway-santanna" else "We also adjusted for {}."
        sentences.append(words.format(names))
    sentences.append(standard_errors(panel, parts, estimator))
    sentences.append(f"We used datarich {__version__}, which builds on Shah (2025).")
    return with_references(" ".join(filter(None, sentences)))
