"""The report of one analysis, with its figures as PDF and its main table as LaTeX."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from datarich.commands import effects_words
from datarich.data.indexes import names
from datarich.effects import plots
from datarich.effects.result import EffectsFit
from datarich.plotting.estimates import intervals
from datarich.plotting.page import figure_source, fill, latex, pdf, reasons, table_cells

_SHOWN = ("estimate", "se", "lower", "upper", "p_value", "note")
_LEAST_DRAWN = 2  # rows with an estimate; one says no more than its table


@dataclass(frozen=True)
class Section:
    """`table` names its table, and `draw` makes its figure if it has one."""

    table: str
    title: str
    text: str
    draw: Callable[[], Figure] | None


def _sections(fit: EffectsFit, tables: effects_words.Tables, level: float) -> list[Section]:
    """Those that have something to show, with that which suits the design first."""
    panel = fit.panel
    period = panel.measurements.name
    label = f"{tables['overall'].index[0].upper()} on {panel.outcome_name}"
    staggered = fit.design == "staggered"

    def by(name: str, title: str, text: str = "") -> Section:
        table = tables[name].drop(index="sustained", errors="ignore")
        if name == "by_unit":
            table = table.dropna(subset="estimate").sort_values("estimate")
        return Section(name, title, text, partial(intervals, table, label))

    paths = Section(
        "paths",
        "Observed and counterfactual paths",
        "Before adoption, the gap is what the fit leaves unexplained.",
        partial(fit.plot, "paths", level=level),
    )
    events = Section(
        "event_study",
        "Event study",
        "The placebos should be zero. They were held out of the fit that predicts them.",
        partial(plots.event_study, tables["event_study"], panel),
    )
    text = "An interval covers its own effect, and the band covers all at once."
    over_time = by("by_measurement", f"Effects by {period}", text)
    if staggered:
        placebos = Section(
            "placebos",
            "Placebos among the controls",
            "Controls take the adopters' places. An effect is judged against its unit's own noise.",
            partial(fit.plot, "placebos"),
        )
        found = [paths, placebos, events] if fit.few_adopters else [events, paths]
        several = len(tables["by_cohort"]) > 1  # With one, the event study is by measurement.
        found += [over_time, by("by_cohort", f"Effects by {period} of adoption")] * several
    else:
        text = f"Of treatment in one {period} on later outcomes, with later treatments held fixed."
        found = [over_time, by("by_lag", "Effects by lag", text), events]
    found += [
        by("by_unit", f"Effects by {' and '.join(map(str, panel.units.names))}"),
        Section("comparison", "What the adjustment did", "", None),
        Section(
            "sensitivity",
            "Sensitivity",
            "Adopters may have a trend of their own, which bends by at most the violation in each "
            "period (Rambachan and Roth, 2023). With none, a straight trend is still allowed."
            if staggered
            else "The bounds are those of Chernozhukov et al. (2022).",
            partial(plots.sensitivity, tables["sensitivity"], label, staggered),
        ),
        Section(
            "by_rank",
            "Estimate by number of factors",
            "It should settle once there are enough.",
            None,
        ),
    ]
    return [section for section in found if _answered(tables[section.table]) >= _LEAST_DRAWN]


def _answered(table: pd.DataFrame) -> int:
    return int(table.filter(["estimate", "untreated"]).notna().sum(axis=None).sum())


def _cells(table: pd.DataFrame, said: str) -> dict[str, Any]:
    """With the columns that a reader needs, less any that are empty or were `said` already."""
    notes = table["note"].replace(said, "")
    table = table.assign(note=notes.mask((notes == notes.shift()) & (notes != ""), "as above"))
    if "p_value" in table:
        table["p_value"] = table["p_value"].astype(object).mask(table["p_value"] < 1e-4, "< 0.0001")
    shown = table.filter(_SHOWN) if "se" in table and "estimate" in table else table
    empty = [name for name, column in shown.items() if (column.isna() | (column == "")).all()]
    return table_cells(shown.drop(columns=[*empty, "breakdown", "adopters"], errors="ignore"))


def report_files(
    settings: Mapping[str, Any], fit: EffectsFit, tables: effects_words.Tables
) -> dict[str, str | bytes]:
    panel = fit.panel
    level = settings["level"]
    overall = tables["overall"].iloc[0]
    sections = _sections(fit, tables, level)
    if pd.isna(overall["estimate"]):
        sections = [section for section in sections if section.table.startswith("by_")]
    figures = {section.table: section.draw() for section in sections if section.draw}
    figures["pattern"] = plots.pattern(panel)
    if fit.propensity is not None and pd.notna(overall["estimate"]):
        figures["overlap"] = plots.overlap(panel, fit.propensity)
    images = {name: figure_source(figure) for name, figure in figures.items()}
    shown = [
        vars(section)
        | {
            "cells": _cells(table := tables[section.table], overall["note"]),
            "reasons": reasons(table, overall["note"]),
        }
        for section in sections
    ]
    leading = 1 + (fit.design == "switching" and fit.carries_over)
    page = fill(
        __package__,
        "effects.html",
        settings=settings,
        fit=fit,
        answer=effects_words.answer(fit, tables, level),
        remark=overall["note"] if pd.notna(overall["estimate"]) else None,
        verdicts=effects_words.verdicts(fit, tables),
        method=fit.methods(settings["estimand"]),
        always=names(panel.units[fit.always_treated]),
        leading=shown[:leading],
        others=shown[leading:],
        images=images,
    )
    return {
        "report.html": page,
        "figure.pdf": pdf(list(figures.values())[:1]),
        "figures.pdf": pdf(figures.values()),
        "table.tex": _main_table(fit, tables, level),
    }


def _main_table(fit: EffectsFit, tables: effects_words.Tables, level: float) -> str:
    """Our estimate, then any later effects, then the rivals'."""
    ours = tables["comparison"].iloc[-1:].set_axis([tables["overall"].index[0].upper()])
    parts = [ours]
    if fit.carries_over:
        later = tables["by_lag"].iloc[[*range(1, fit.lags + 1), -1]]
        parts.append(later.rename(lambda lag: "Sustained" if lag == "sustained" else f"Lag {lag}"))
    table = pd.concat([*parts, tables["comparison"].iloc[:-1].rename(str.capitalize)])
    headings = {
        "estimate": "Estimate",
        "se": "Standard error",
        "lower": f"Lower {100 * level:g}%",
        "upper": f"Upper {100 * level:g}%",
    }
    caption = f"Effect of {fit.panel.treatment_name} on {fit.panel.outcome_name}."
    return latex(table[list(headings)].rename(columns=headings).rename_axis(None), caption)
