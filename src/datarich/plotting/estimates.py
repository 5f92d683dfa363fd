"""The plots of the library's results."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.core.arrays import Array
from datarich.data.indexes import names
from datarich.plotting import style

_WIDEST = 2.5  # times the upper quartile of the widths
_MOST_NAMES = 40  # on an axis, where the reader cannot infer those left out
_MOST_LETTERS = 60  # side by side along an axis
_MOST_SLANTED = 24  # labels; more stand upright
_MOST_SHAPES = 500  # rows drawn as shapes; more become pixels, to keep a page small


def label_ticks(axes: Axes, labels: pd.Index, most: int = 30) -> None:
    """Name some of the positions 0, 1, ... on the x axis."""
    ticks = np.arange(0, len(labels), -(-len(labels) // most))
    texts = [style.plain(name, 24) for name in names(labels[ticks])]
    crowded = len(texts) * max(map(len, texts)) > min(20 + 2 * most, _MOST_LETTERS)
    angle = 90 if len(texts) > _MOST_SLANTED else 45
    slanted: dict[str, Any] = {
        "rotation": angle,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }
    axes.set_xticks(ticks, texts, **(slanted if crowded else {}))
    axes.set_xlabel(style.plain(", ".join(map(str, labels.names))))


def fit_to_rows(
    axes: Axes, table: pd.DataFrame, lower: str = "lower", upper: str = "upper"
) -> None:
    """Set the y axis by the estimates, and by all intervals but any that dwarf the rest."""
    widths = table[upper] - table[lower]
    usual = table[widths <= _WIDEST * widths.quantile(0.75)]
    values = np.r_[0, table["estimate"], usual[lower], usual[upper]]
    margin = 0.05 * (np.nanmax(values) - np.nanmin(values))
    if margin:
        axes.set_ylim(np.nanmin(values) - margin, np.nanmax(values) + margin)


def mark_cuts(axes: Axes, at: Array, table: pd.DataFrame) -> None:
    """An arrowhead wherever an interval runs past the axis."""
    bottom, top = axes.get_ylim()
    for cut, edge, marker in (
        (table["lower"] < bottom, bottom, "v"),
        (table["upper"] > top, top, "^"),
    ):
        places = at[cut.to_numpy()]
        if len(places):
            axes.plot(places, np.full(len(places), edge), marker, color=style.BLUE, clip_on=False)


def _intervals(axes: Axes, table: pd.DataFrame) -> None:
    at = np.arange(len(table))
    width = np.clip(60 / len(table), 0.2, 1.2)
    axes.set_rasterization_zorder(2.1 if len(table) > _MOST_SHAPES else None)
    axes.set_axisbelow(False)
    axes.axhline(0, color=style.GREY, linewidth=0.6)
    if "band_lower" in table:
        band = table["band_lower"], table["band_upper"]
        axes.vlines(at, *band, color="#BFDDF0", lw=5 * width, label="Simultaneous band")
    axes.vlines(at, table["lower"], table["upper"], color=style.BLUE, lw=width, label="Interval")
    axes.plot(at, table["estimate"], "o", color="black", ms=1 + 2 * width, mew=0, label="Estimate")
    fit_to_rows(axes, table, *(("band_lower", "band_upper") if "band_lower" in table else ()))
    mark_cuts(axes, at, table)
    unordered = not table.index.is_monotonic_increasing and len(table) <= _MOST_NAMES
    label_ticks(axes, table.index, _MOST_NAMES if unordered else 12)
    axes.set_xlim(-0.75, len(table) - 0.25)


def by_size(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an estimate, from least to greatest, whatever their labels are called."""
    answered = table[table["estimate"].notna()]
    return answered.iloc[np.argsort(answered["estimate"].to_numpy())]


def intervals(table: pd.DataFrame, label: str, *below: pd.DataFrame) -> Figure:
    """Each row's estimate and interval, and its band if there is one, in the table's order."""
    tables = [table, *below]
    with style.styled():
        figure, grid = style.grid(len(tables), 1, 0.8 + 2.1 * len(tables), style.COLUMN)
        for axes, rows in zip(grid.flat, tables, strict=True):
            _intervals(axes, rows)
            axes.set_ylabel(style.plain(label))
        handles = grid[0, 0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=3, reverse=True)
    return figure


def distributions(values: pd.DataFrame, label: str) -> Figure:
    """A box plot of each column."""
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.2)
        axes.boxplot(
            [column.dropna() for _, column in values.items()],
            positions=range(values.shape[1]),
            flierprops={"markersize": 2},
        )
        label_ticks(axes, values.columns)
        axes.set(ylabel=label)
    return figure
