"""Small multiples: a row for each quantity, a panel for each facet, a colour for each series."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from datarich.plotting import style

MAX_LEGEND = 24
MAX_PANELS = 36
MAX_POINTS = 2000  # in a panel
_COLUMNS = 3
_LOG_TICKS = 7  # values of x at most, for each to be marked


def is_number(values: pd.Series) -> bool:
    return is_numeric_dtype(values) and not is_bool_dtype(values) and values.notna().all()


def _spans_decades(values: pd.Series) -> bool:
    return values.min() > 0 and values.max() >= 8 * values.min()


def text(value: object) -> str:
    return "unset" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)


def captions(table: pd.DataFrame, settings: list[str]) -> pd.Series:
    """Each row's settings in words."""
    parts = [
        table[name].astype(object).map(lambda v, n=name: f"{n} = {text(v)}") for name in settings
    ]
    return pd.Series([", ".join(row) for row in zip(*parts, strict=True)] or "", table.index)


def varied(table: pd.DataFrame, settings: list[str]) -> list[str]:
    return [name for name in settings if table[name].nunique(dropna=False) > 1]


def best_axis(table: pd.DataFrame, settings: list[str]) -> str:
    """The numeric setting with the most values."""
    sizes = {name: table[name].nunique(dropna=False) for name in settings}
    return max(settings, key=lambda n: (sizes[n] > 1, is_number(table[n]), sizes[n]))


def _panel(axes: Axes, rows: pd.DataFrame, x: str, series: list[str], every: pd.Series) -> None:
    """Series are moved a little apart, so that their bars do not hide each other."""
    levels = list(dict.fromkeys(map(text, every)))
    numeric = is_number(every) and len(levels) > 1
    logarithmic = numeric and _spans_decades(every)
    for name, line in rows[:MAX_POINTS].groupby("series", sort=False):
        number = series.index(name)
        shift = (number + 0.5) / len(series) - 0.5
        line = line.sort_values(x) if numeric else line
        if logarithmic:
            at = line[x] * (every.max() / every.min()) ** (0.05 * shift)
        elif numeric:
            at = line[x] + 0.05 * shift * (every.max() - every.min())
        else:
            at = [levels.index(text(value)) + 0.6 * shift for value in line[x]]
        look: Any = style.series(number) | {"label": style.plain(name), "elinewidth": 0.8}
        axes.errorbar(at, line["value"], line["mc_se"], linestyle="-" if numeric else "", **look)
    if not numeric:
        tilted: Any = {"rotation": 30, "ha": "right"} if len("".join(levels)) > 24 else {}
        axes.set_xticks(range(len(levels)), map(style.plain, levels), **tilted)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif logarithmic:
        style.log_x(axes, np.unique(every) if len(levels) <= _LOG_TICKS else None)
    elif len(levels) <= _LOG_TICKS:
        axes.set_xticks(np.unique(every.astype(float)))
    axes.set_xlabel(style.plain(x))


def draw(
    table: pd.DataFrame, x: str, facets: list[str], references: Mapping[str, float]
) -> tuple[Figure, str]:
    """The figure, and a note of what is left out. A quantity's panels share their scale.

    The table has `quantity`, `series`, `value` and `mc_se`. `references` are drawn as lines.
    """
    table = table.assign(facet=captions(table, facets))
    quantities = list(table["quantity"].unique())
    series = list(table["series"].unique())
    every = list(table["facet"].unique())
    shown = every[: max(1, MAX_PANELS // len(quantities))]
    columns = min(len(shown), _COLUMNS) if facets else min(len(quantities), 2)
    columns = 2 if len(shown) in (2, 4) else columns
    stride = -(-len(shown) // columns) * columns if facets else 1
    rows = -(-len(quantities) * stride // columns)
    figure, grid = style.grid(rows, columns, 0.9 + 1.8 * rows, 5.0 if columns == 1 else style.WIDTH)
    unused = set(grid.flat)
    for number, quantity in enumerate(quantities):
        found = table[(table["quantity"] == quantity) & table["facet"].isin(shown)]
        panels = grid.flat[number * stride : number * stride + len(shown)]
        for place, (axes, facet) in enumerate(zip(panels, shown, strict=True)):
            unused.remove(axes)
            if place:
                axes.sharey(panels[0])
            _panel(axes, found[found["facet"] == facet], x, series, table[x])
            if quantity in references:
                axes.axhline(references[quantity], color=style.GREY, linestyle=":", zorder=0)
            axes.set_title(style.plain(facet), wrap=True)
            axes.set_ylabel("" if place % columns else style.plain(quantity))
        if _spans_decades(found["value"]) and quantity not in references:
            style.log_y(panels[0])
    for axes in unused:
        axes.remove()
    note = f" The first {len(shown)} of {len(every):,} facets are drawn." if shown != every else ""
    if table.groupby(["quantity", "facet"]).size().max() > MAX_POINTS:
        note += f" A panel has its first {MAX_POINTS:,} points."
    return figure, note + _legend(figure, series)


def _legend(figure: Figure, series: list[str]) -> str:
    if len(series) > MAX_LEGEND:
        return f" The {len(series)} lines are too many to name: see the table."
    if any(series):
        handles = [Line2D([], [], **style.series(number)) for number in range(len(series))]
        ncols = max(1, int(16 * figure.get_figwidth() / (6 + max(map(len, series)))))
        figure.legend(
            handles, list(map(style.plain, series)), loc="outside upper center", ncols=ncols
        )
    return ""
