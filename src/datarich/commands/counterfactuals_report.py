"""The report of one plan: paths of some units, and its effects by measurement and by unit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from datarich.commands.specifications import choices_table
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.counterfactual.plots import SHOWN, paths
from datarich.plotting.page import figure_source, fill, section, table_cells


def _paths(fit: Any, tables: Mapping[str, pd.DataFrame], outcome: str) -> str:
    """The units drawn are spread over the effects of those whose treatment the plan changes."""
    units, measurements = fit.outcomes.axes
    effects = tables["by_unit"]["estimate"].to_numpy()
    ranked = np.argsort(effects)
    ranked = ranked[np.abs(effects[ranked]) > 0] if np.nansum(np.abs(effects)) else ranked
    shown = ranked[np.unique(np.linspace(0, len(ranked) - 1, SHOWN).round().astype(int))]
    rows = (shown[:, None] * len(measurements) + np.arange(len(measurements))).ravel()
    return figure_source(paths(tables["what_if"].iloc[rows], units[shown], measurements, outcome))


def _section(table: pd.DataFrame, label: str, ranked: bool = False) -> dict[str, Any] | None:
    return section(table, label, ranked=ranked) if table["estimate"].notna().any() else None


def render(
    settings: Mapping[str, Any],
    fit: Any,
    tables: Mapping[str, pd.DataFrame],
    headline: str,
    alerts: list[str],
) -> str:
    answered = tables["what_if"]["estimate"].notna().any()
    dynamic = isinstance(fit, DynamicFit)
    label = f"Effect on {settings['outcome']}"
    return fill(
        __package__,
        "counterfactuals.html",
        settings=settings,
        description=fit.description,
        notes=fit.notes,
        choices=table_cells(choices_table(fit.specification)) if dynamic else None,
        headline=headline,
        alerts=alerts,
        paths=_paths(fit, tables, settings["outcome"]) if answered else None,
        by_measurement=_section(tables["by_measurement"], label),
        by_unit=_section(tables["by_unit"], label, ranked=True),
        parameters=section(
            tables["parameters"][["estimate", "se", "lower", "upper", "note"]], None
        ),
    )
