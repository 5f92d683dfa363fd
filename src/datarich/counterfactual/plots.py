"""Observed against counterfactual paths."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.data.indexes import names
from datarich.plotting import style
from datarich.plotting.estimates import label_ticks

SHOWN = 6  # units, unless others are chosen


def _path(axes: Axes, cells: pd.DataFrame, measurements: pd.Index) -> None:
    at = np.arange(len(cells))
    axes.plot(at, cells["observed"], "o", color="black", ms=2.5, label="Observed")
    axes.plot(at, cells["fitted"], color=style.GREY, label="Expected as treated")
    axes.plot(at, cells["estimate"], color=style.RED, label="Expected under the plan")
    axes.fill_between(at, cells["lower"], cells["upper"], color=style.RED, alpha=0.2, lw=0)
    label_ticks(axes, measurements, 6)


def paths(cells: pd.DataFrame, units: pd.Index, measurements: pd.Index, outcome: str) -> Figure:
    """A panel for each unit, from its rows of observed, fitted, estimate, lower and upper."""
    columns = min(len(units), 3)
    count = len(measurements)
    rows = -(-len(units) // columns)
    with style.styled():
        figure, axes = style.grid(rows, columns, 0.7 + 1.9 * rows, sharex=True, sharey=True)
        for i, (panel, name) in enumerate(zip(axes.flat, names(units), strict=False)):
            _path(panel, cells[i * count : (i + 1) * count], measurements)
            panel.set(title=style.plain(name[:40]), ylabel=style.plain(outcome))
            panel.label_outer()
        for panel in axes.flat[len(units) :]:
            panel.remove()
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def unit_paths(fit: Any, plan: Any, units: Iterable[Any] | None) -> Figure:
    rows = fit.rows(fit.outcomes.index[:SHOWN] if units is None else units)
    chosen = np.isin(range(len(fit.outcomes)), rows)
    cells = fit.beside_observed(plan, units=chosen)
    return paths(cells, fit.outcomes.index[rows], fit.outcomes.columns, fit.outcome_name)
