"""The report of one plan: paths of some units, and its effects by measurement and by unit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from datarich.commands.output import Results
from datarich.commands.specifications import choices_table
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.counterfactual.plots import SHOWN, paths
from datarich.plotting.page import estimates_latex, figure_source, fill, pdf, section, table_cells

_COLUMNS = ["estimate", "se", "lower", "upper", "note"]


def _paths(fit: Any, tables: Mapping[str, pd.DataFrame], outcome: str) -> Figure:
    """The units drawn are spread over the effects of those whose treatment the plan changes."""
    units, measurements = fit.outcomes.axes
    effects = tables["by_unit"]["estimate"].to_numpy()
    ranked = np.argsort(effects)
    ranked = ranked[np.abs(effects[ranked]) > 0] if np.nansum(np.abs(effects)) else ranked
    shown = ranked[np.unique(np.linspace(0, len(ranked) - 1, SHOWN).round().astype(int))]
    rows = (shown[:, None] * len(measurements) + np.arange(len(measurements))).ravel()
    return paths(tables["what_if"].iloc[rows], units[shown], measurements, outcome)


def _section(table: pd.DataFrame, label: str, ranked: bool = False) -> dict[str, Any] | None:
    return section(table, label, ranked=ranked) if table["estimate"].notna().any() else None


def _main_table(settings: Mapping[str, Any], fit: Any, comparison: pd.DataFrame) -> str:
    caption = (
        f"Effect on {settings['outcome']} of a plan for {settings['treatment']}, averaged over the "
        f"cells that it can affect, with {100 * settings['level']:g}% intervals. {fit.description}"
    )
    rivals = comparison[:-1].rename(str.capitalize)
    return estimates_latex(pd.concat([comparison[-1:], rivals]), caption, "tab:plan")


def report_files(
    settings: Mapping[str, Any],
    fit: Any,
    tables: Mapping[str, pd.DataFrame],
    headline: str,
    alerts: list[str],
) -> Results:
    """Its summary is any warning about the figure."""
    answered = tables["what_if"]["estimate"].notna().any()
    dynamic = isinstance(fit, DynamicFit)
    label = f"Effect on {settings['outcome']}"
    figure = _paths(fit, tables, settings["outcome"])
    comparison = tables["comparison"]
    page = fill(
        __package__,
        "counterfactuals.html",
        settings=settings,
        description=fit.description,
        notes=fit.notes,
        method=fit.methods().split("\n"),
        choices=table_cells(choices_table(fit.specification)) if dynamic else None,
        headline=headline,
        alerts=alerts,
        comparison=table_cells(comparison[_COLUMNS]) if len(comparison) > 1 else None,
        paths=figure_source(figure) if answered else None,
        by_measurement=_section(tables["by_measurement"], label),
        by_unit=_section(tables["by_unit"], label, ranked=True),
        parameters=section(tables["parameters"][_COLUMNS], None),
    )
    pages, lacking_fonts = pdf([figure])
    table = _main_table(settings, fit, comparison)
    return Results({"report.html": page, "figure.pdf": pages, "table.tex": table}, lacking_fonts)
