"""The report of one analysis, with its figures as PDF."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from datarich.commands import effects_answer, effects_checks
from datarich.commands.effects_answer import Tables
from datarich.commands.effects_table import main_table
from datarich.commands.output import Results
from datarich.commands.specifications import choices_table
from datarich.core.errors import listing
from datarich.core.words import number
from datarich.data.indexes import names
from datarich.effects import plots, registry
from datarich.effects.describe import weights_note
from datarich.effects.paragraph import unit_name
from datarich.effects.result import EffectsFit
from datarich.effects.staggered.cohort_tables import FEW_ADOPTERS
from datarich.effects.staggered.treated import NO_CELLS
from datarich.effects.tables import effect_label, within_window
from datarich.plotting.estimates import by_size, intervals
from datarich.plotting.page import figure_source, fill, has_number, pdf, reasons, table_cells

_SHOWN = (
    *("estimate", "se", "lower", "upper", "p_value", "fixed_effects", "cumulative"),
    *("difference", "difference_lower", "difference_upper", "units", "controls", "note"),
)
_EVENT_STUDIES = {
    "staggered": "Each lead is the error of a forecast from earlier periods, and should be near "
    "zero. They are not the slopes of a regression on leads and lags.",
    "switching": "All rows are from one regression, which does not condition on earlier outcomes.",
    "doses": "The leads are from later doses, and the other rows sum the effects by lag.",
}
_LEAST_DRAWN = 2  # rows with an estimate; one says no more than its table


@dataclass(frozen=True)
class Section:
    """`table` names its table, and `draw` makes its figure if it has one."""

    table: str
    title: str
    text: str
    draw: Callable[[], Figure] | None


def _title(name: Any) -> Any:
    return registry.title(name) if isinstance(name, str) else name


def _label(fit: EffectsFit, tables: Tables) -> str:
    return effect_label(fit.panel, tables["overall"].index[0])


def _drawn(tables: Tables, name: str) -> pd.DataFrame:
    """The rows from the first estimate to the last, or the units that have one, by its size."""
    table = tables[name]
    if name == "by_unit":
        return by_size(table)
    if name == "by_lag":
        table = table.drop(index="sustained", errors="ignore")
    answered = table["estimate"].notna()
    return table[answered.cummax() & answered[::-1].cummax()[::-1]]


def _subgroups(fit: EffectsFit, tables: Tables) -> list[Section]:
    name = effects_answer.subgroups_shown(tables)
    table = tables[name]
    if "p_equal" not in table:
        return []
    shared = names(table.index[(table["controls"] == "all") & table["estimate"].notna()])
    text = "Each is estimated from its own units"
    if shared:
        text += f", but for {listing(shared)}, where those are too few, and all serve as controls"
    text += f". In the table, differences are from the subgroup {table['versus'].iloc[0]}."
    draw = partial(plots.subgroups, table, fit.panel, percent=name != "by_subgroup")
    return [Section(name, f"Effects by subgroup ({table.index.name})", text, draw)]


def _sections(fit: EffectsFit, tables: Tables, level: float, window: Any) -> list[Section]:
    """Those that have something to show, with that which suits the design first."""
    panel = fit.panel
    period = panel.measurements.name
    label = _label(fit, tables)
    staggered = fit.design == "staggered"

    def by(name: str, title: str, text: str = "") -> Section:
        return Section(name, title, text, partial(intervals, _drawn(tables, name), label))

    paths = Section(
        "paths",
        "Observed and counterfactual paths",
        effects_checks.fit_before_adoption(fit, tables["paths"]),
        partial(fit.plot, "paths", level=level, window=window),
    )
    events = Section(
        "event_study",
        "Event study",
        f"{_EVENT_STUDIES[fit.design]} {effects_checks.beside_events(fit, tables)}",
        partial(plots.event_study, tables["event_study"], panel, fit.design),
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
        sections = [paths, placebos, events] if fit.few_adopters else [events, paths]
        text = "The largest weights in the overall effect. control_weights.csv has them all."
        draw = partial(plots.control_weights, tables["control_weights"])
        sections.append(Section("control_weights", "Who the controls are", text, draw))
        several = len(tables["by_cohort"]) > 1  # With one, the event study is by measurement.
        sections += [over_time, by("by_cohort", f"Effects by {period} of adoption")] * several
    else:
        text = "Of treatment in one period on later outcomes, with later treatments held fixed."
        if len(tables["by_lag"]) > fit.lags + 2:
            text += f" Beyond lag {fit.lags}, they follow from how outcomes persist."
        by_lag = by("by_lag", "Effects by lag", text)
        sections = [events, by_lag] if fit.design == "doses" else [over_time, by_lag, events]
    if effects_answer.has_total(fit, tables):
        text = f"The effect, summed over all treated units up to each {period}."
        draw = partial(plots.running_total, tables["running_total"], panel)
        total = Section("running_total", "The total as it grows", text, draw)
        sections.insert(1 if fit.few_adopters else 0, total)  # Their own paths say more.
    sections[:0] = _subgroups(fit, tables)
    text = "Each against the control. The other sections take all arms as one."
    sections.insert(0, by("by_arm", "Effects by arm", text))
    sections += [
        by("by_unit", f"Effects by {unit_name(panel)}"),
        Section(
            "comparison",
            "Other methods",
            "Fixed effects compare levels, and first differences compare changes in one period."
            if not panel.observations().on_off
            else "The published estimators give the effect on the treated.",
            None,
        ),
        Section(
            "backtest",
            "Backtest",
            tables["backtest"].attrs.get("description", ""),
            partial(plots.backtest, tables["backtest"].rename(_title), panel),
        ),
        Section(
            "sensitivity",
            "Sensitivity",
            "Adopters may have a trend of their own, which bends by at most the violation in each "
            "period (Rambachan and Roth, 2023). With none, a straight trend is still allowed."
            if staggered
            else "The bounds are those of Chernozhukov et al. (2022).",
            partial(plots.sensitivity, tables["sensitivity"], label),
        ),
        Section(
            "relative_magnitudes",
            "Sensitivity, in relative magnitudes",
            "Parallel trends may fail in each period by a multiple of the most that they failed by "
            "among the leads (Rambachan and Roth, 2023).",
            partial(plots.sensitivity, tables["relative_magnitudes"], label),
        ),
        Section(
            "by_rank",
            "Estimate by number of factors",
            "It should settle once there are enough. Every other choice is held fixed.",
            None,
        ),
    ]
    return [section for section in sections if _answered(tables[section.table]) >= _LEAST_DRAWN]


def _answered(table: pd.DataFrame) -> int:
    return int(has_number(table).sum())


def _cells(table: pd.DataFrame, said: str) -> dict[str, Any]:
    """The rows with a number, and the columns that a reader needs, less what was `said` already."""
    table = table[has_number(table)]
    if "breakdown" in table:  # whose labels are the sizes of violations
        table = table.rename(number)
    notes = table["note"].replace(said, "")
    table = table.assign(note=notes.mask((notes == notes.shift()) & (notes != ""), "as above"))
    if "p_value" in table:
        p_values = table["p_value"].map("{:.2g}".format, na_action="ignore").astype(object)
        table["p_value"] = p_values.mask(table["p_value"] < 1e-3, "< 0.001")
    shown = table.filter(_SHOWN) if "se" in table and "estimate" in table else table
    empty = [name for name, column in shown.items() if (column.isna() | (column == "")).all()]
    return table_cells(shown.drop(columns=[*empty, "breakdown", "adopters"], errors="ignore"))


def _notes(fit: EffectsFit, overall: pd.Series) -> list[str]:
    """Those that the answer and the method's paragraph have not given."""
    if pd.isna(overall["estimate"]):
        return list(fit.notes)
    notes = [note for note in fit.notes if note != weights_note(fit.panel)]
    if pd.isna(overall["se"]) or overall["note"] in ("", FEW_ADOPTERS):
        return notes
    return [f"The overall effect: {overall['note']}.", *notes]


def _variance(fit: EffectsFit, estimand: Any) -> pd.DataFrame:
    parts = fit.variance(estimand)
    parts = parts[parts > 0]
    return parts.to_frame().assign(share=(parts / parts.sum()).map("{:.0%}".format))


def report_files(settings: Mapping[str, Any], fit: EffectsFit, tables: Tables) -> Results:
    """Its summary is any warning about the figures."""
    panel = fit.panel
    level = settings["level"]
    overall = tables["overall"].iloc[0]
    window = settings["window"]
    shown_tables = dict(tables)
    if tables["event_study"]["estimate"].notna().any():
        shown_tables["event_study"] = within_window(tables["event_study"], window)
    sections = _sections(fit, shown_tables, level, window)
    answered = pd.notna(overall["estimate"])
    if not answered:
        sections = [section for section in sections if section.table.startswith("by_")]
    figures = {section.table: section.draw() for section in sections if section.draw}
    figures["pattern"] = plots.pattern(panel) if panel.observations().on_off else plots.doses(panel)
    if fit.propensity is not None and answered:
        figures["overlap"] = plots.overlap(panel, fit.propensity)
    images = {name: figure_source(figure) for name, figure in figures.items()}
    shown = [
        vars(section)
        | {
            "cells": _cells(shown_tables[section.table], overall["note"]),
            "reasons": reasons(shown_tables[section.table], overall["note"], NO_CELLS),
        }
        for section in sections
    ]
    main = next(iter(figures.values()))
    leading = 1
    if [section.table for section in sections[:2]] == ["by_measurement", "by_lag"]:
        main = intervals(
            _drawn(tables, "by_measurement"), _label(fit, tables), _drawn(tables, "by_lag")
        )
        leading = 2
    elif any(s.table.startswith(("by_subgroup", "running_total", "by_arm")) for s in sections[:2]):
        leading = 2
    verdicts = effects_checks.verdicts(fit, tables)
    pages, lacking_fonts = pdf(figures.values())
    page = fill(
        __package__,
        "effects.html",
        settings=settings,
        fit=fit,
        answer=effects_answer.answer(fit, tables, level),
        answered=answered,
        further=effects_answer.further(fit, tables),
        failed=[text for text, warning in verdicts if warning],
        passed=[text for text, warning in verdicts if not warning],
        method=fit.methods(settings["estimand"]).split("\n"),
        choices=table_cells(choices_table(fit.specification)),
        variance=table_cells(_variance(fit, settings["estimand"])),
        notes=[*_notes(fit, overall), *filter(None, [lacking_fonts])],
        always=names(panel.units[fit.always_treated & panel.observations().on_off]),
        leading=shown[:leading],
        others=shown[leading:],
        images=images,
    )
    files: dict[str, str | bytes] = {
        "report.html": page,
        "figure.pdf": pdf([main])[0],
        "figures.pdf": pages,
        "table.tex": main_table(fit, tables, level),
    }
    return Results(files, lacking_fonts)
