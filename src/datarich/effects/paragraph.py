"""The method of a fit, in a paragraph that a paper can use.

It is written from the fit's record. Each choice has a sentence, and so has each part of the
variance.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

from datarich import __version__
from datarich.core.choices import BY_DEFAULT, STATED
from datarich.core.references import with_references
from datarich.core.words import counted, in_a_row
from datarich.data.adoption import Adoption
from datarich.data.panel import Panel
from datarich.effects import variance
from datarich.effects.describe import covariates_used
from datarich.effects.estimator import Estimator, Problem, Record

_NO_FACTOR = "No latent factor was fitted."
_OUTCOME_LAGS = "It includes their outcomes too, and is corrected for the bias that those bring."
# For each field: its name, if a paper would say that the data chose it, and a sentence from its
# value, if that needs one.
WORDS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "estimator": ("", lambda _: ""),
    "link": ("the link", lambda _: ""),
    "later_cells": (
        "",
        lambda used: "We assumed that the effect ends when the treatment does." if used else "",
    ),
    "errors_from_rows": ("", lambda _: ""),
    "anticipation": (
        "",
        lambda count: (
            f"We left out {counted(count, 'period')} before each adoption, for anticipation."
            if count
            else ""
        ),
    ),
    "rank": (
        "the number of factors",
        lambda rank: f"We adjusted for {counted(rank, 'latent factor')}." if rank else _NO_FACTOR,
    ),
    "serial_correlation": (
        "the autocorrelation",
        lambda rho: (
            f"Periods were weighted for noise with an autocorrelation of {rho:g}." if rho else ""
        ),
    ),
    "weighted_share": (
        "",
        lambda share: (
            "A second comparison weighted the controls to match the cohort's earlier outcomes, as "
            "in Arkhangelsky et al. (2021). The estimate is the mean of the two, with weight "
            f"{share:.2f} on the second."
            if share
            else ""
        ),
    ),
    "drop_short_cohorts": (
        "",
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
        lambda lags: (
            f"The regression includes the treatments of {counted(lags, 'earlier period')}."
            if lags
            else ""
        ),
    ),
    "outcome_lags": (
        "",
        lambda has: _OUTCOME_LAGS if has else "",
    ),
    "assignment_rank": (
        "the treatment's factors",
        lambda rank: f"Propensities were fitted on {counted(rank, 'factor')} of the treatments.",
    ),
    "completion_ranks": (
        "the ranks",
        lambda ranks: f"The three completions had the ranks {in_a_row(map(str, ranks))}.",
    ),
    "ranks_by_unit": ("", lambda _: ""),
    "varying_effect": (
        "",
        lambda terms: f"The effect could follow {in_a_row(terms)}." if terms else "",
    ),
    "modifiers": (
        "the terms that the effect varies with",
        lambda names: f"The effect could vary with {in_a_row(names)}." if names else "",
    ),
    "average_cells": (
        "the weighting of cells",
        lambda terms: (
            f"The effect could vary with {in_a_row(terms)}, so that cells count alike."
            if terms
            else "Cells count by the variance of their treatment."
        ),
    ),
}


def unit_name(panel: Panel) -> str:
    return " and ".join(map(str, panel.units.names))


def cell_name(panel: Panel) -> str:
    """Such as "state-year"."""
    return "-".join(map(str, [*panel.units.names, panel.measurements.name]))


def design_in_words(problem: Problem) -> str:
    panel = problem.panel
    rows = problem.rows
    design = problem.design
    if design == "doses":
        return "The treatment is a dose, and effects are for each unit of it"
    changing = rows.by_unit(rows.treated) * rows.by_unit(rows.treatments == 0) > 0
    if not changing.any():
        return "No unit changes treatment"
    if not panel.observations().on_off:
        return "Units change their dose once, and effects are for each unit of it"
    if design != "staggered":
        return "Treatment switches on and off"
    if problem.step < 0:
        return "Units give up the treatment"
    if changing.sum() == 1:
        return "One unit adopts the treatment"
    together = len(Adoption(rows, panel.positions).cohorts) == 1
    return "Units adopt the treatment together" if together else "Adoption is staggered"


def cells_in_words(panel: Panel, estimand: str) -> str:
    if estimand == "switchers":
        return f"the {cell_name(panel)} cells of units whose treatment changes"
    return f"the {'treated' if estimand == 'att' else 'observed'} {cell_name(panel)} cells"


def weighting(panel: Panel) -> str:
    return "" if panel.observations().weights is None else f", weighted by {panel.weight_name}"


def sample(panel: Panel) -> str:
    n, m = panel.shape
    units = f"{counted(n, 'unit')} ({unit_name(panel)})"
    return f"{units} and {counted(m, 'period')} ({panel.measurements.name})"


def _compared(estimator: Estimator) -> str:
    rows = estimator.problem.rows
    units = f"({unit_name(estimator.problem.panel)})"
    seen = rows.by_unit(rows.complete) > 0
    if estimator.adoption is None:
        changing = counted(int((rows.changing & seen).sum()), "unit")
        return f"It follows {changing} {units} whose treatment changes, of {seen.sum():,}"
    adopters = counted(int(estimator.adopters.sum()), "unit")
    never = int((seen & (rows.by_unit(rows.treated) == 0)).sum())
    controls = [f"{never:,} that had none"] * bool(never)
    controls += ["those that had none yet"] * (len(estimator.adoption.cohorts) > 1)
    others = in_a_row(controls or ["each other"])
    return (
        f"It compares {adopters} {units} before and after their change of treatment with {others}"
    )


def _assumed(estimator: Estimator, record: Record) -> str:
    """The record's first assumption, in a reader's words."""
    panel = estimator.problem.panel
    outcome = panel.outcome_name
    period = panel.measurements.name
    assumption = record.assumption.partition(". ")[0]
    shared = f"is shared in a {period}"
    if panel.groups is not None:
        shared += f" within each {panel.group_name}".replace(" and each ", " or each ")
    if panel.crossed or (estimator.adoption is None and assumption):
        kinds = ["is fixed for a unit", shared]
        kinds += ["follows the hidden factors"] * bool(estimator.ranks.get("outcome"))
        cause = f"that anything else which moves both the treatment and {outcome}"
        by_share = ", as a share" * (estimator.scale == "ratio")
        return f"{cause} {', '.join(kinds[:-1])} or {kinds[-1]}{by_share}"
    if assumption.startswith("parallel trends") and "weighted" not in assumption:
        size = "share" if estimator.scale == "ratio" else "amount"
        within = f", within each {panel.group_name}" if panel.groups is not None else ""
        return f"that {outcome} would otherwise have changed by the same {size} in both{within}"
    return assumption


def basis_in_words(estimator: Estimator, record: Record) -> str:
    """In one sentence: who is compared, and what that assumes."""
    assumption = _assumed(estimator, record)
    return _compared(estimator) + (f", and assumes {assumption}." if assumption else ".")


def _estimator(panel: Panel, record: Record, reasons: dict[str, str]) -> list[str]:
    sentences = [record.method, *(WORDS[name][1](used) for name, used in record.choices.items())]
    if panel.groups is not None:
        triple = ", as in triple differences" if panel.crossed else ""
        sentences.append(f"Each {panel.group_name} had its own period effects{triple}.")
    sentences += record.remarks
    names = [name for name in record.choices if name in reasons]
    chosen = [WORDS[name][0] for name in names if reasons[name] not in (STATED, BY_DEFAULT)]
    if any(chosen):
        sentences.append(f"We chose {in_a_row(filter(None, chosen))} from the data.")
    if record.assumption:
        earlier = "earlier " if record.choices.get("anticipation") else ""
        sentences.append(f"This assumes no {earlier}anticipation, and {record.assumption}.")
    if panel.row_covariates:
        listed = ", ".join(panel.row_covariates)
        sentences.append(f"Before they were averaged, the rows were adjusted for {listed}.")
    covariates = covariates_used(panel, record.covariates)
    if covariates:
        sentences.append(record.adjustment.format(", ".join(covariates)))
    return sentences


def standard_errors(panel: Panel, parts: pd.Series, record: Record) -> str:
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
            "The standard error is that of the rows in each cell, "
            + ("taken as independent" if panel.sampling is None else f"by {panel.cluster_name}")
            + ". It allows for shocks to a group only if the untreated cells clearly show them."
        )
    cluster = unit_name(panel) if panel.clusters is None else panel.cluster_name
    text = ", ".join(filter(None, [f"Standard errors are clustered by {cluster}", record.errors]))
    for name, share in shares.items():
        if name not in (variance.SAMPLING, variance.CONTROLS, variance.ADOPTERS) and share:
            text += f"; {share:.0%} of the variance comes from the {name}"
    return f"{text}."


def method_paragraph(
    panel: Panel, record: Record, reasons: dict[str, str], estimand: str, parts: pd.Series
) -> str:
    """`reasons` are the specification's, and `parts` are those of the overall variance."""
    per_unit = "" if panel.observations().on_off else "one more unit of "
    sentences = [
        f"We estimated the average effect of {per_unit}{panel.treatment_name} on "
        f"{panel.outcome_name} over {cells_in_words(panel, estimand)}{weighting(panel)}, in a "
        f"panel of {sample(panel)}."
    ]
    sentences += _estimator(panel, record, reasons)
    sentences.append(standard_errors(panel, parts, record))
    sentences.append(f"We used datarich {__version__}, which builds on Shah (2025).")
    return "\n".join([with_references(" ".join(filter(None, sentences))), *record.references])
