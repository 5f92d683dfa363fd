"""The plots of the library's results."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.data.indexes import names
from datarich.plotting import style

_WIDEST = 2.5  # times the median width
_MOST_SHAPES = 500  # rows drawn as shapes; more become pixels, to keep a page small


def label_ticks(axes: Axes, labels: pd.Index, most: int = 30) -> None:
    """Name some of the positions 0, 1, ... on the x axis."""
    ticks = np.arange(0, len(labels), -(-len(labels) // most))
    texts = [style.plain(name[:24]) for name in names(labels[ticks])]
    crowded = len(texts) * max(map(len, texts)) > 20 + 2 * most
    axes.set_xticks(ticks, texts, rotation=45 * crowded, ha="right" if crowded else "center")
    axes.set_xlabel(style.plain(", ".join(map(str, labels.names))))


def fit_to_rows(
    axes: Axes, table: pd.DataFrame, lower: str = "lower", upper: str = "upper"
) -> None:
    """Set the y axis by the estimates and by all but a few very wide intervals, which are cut."""
    widths = table[upper] - table[lower]
    usual = table[widths <= _WIDEST * widths.median()]
    values = np.r_[0, table["estimate"], usual[lower], usual[upper]]
    if margin := 0.05 * (np.nanmax(values) - np.nanmin(values)):
        axes.set_ylim(np.nanmin(values) - margin, np.nanmax(values) + margin)


def intervals(table: pd.DataFrame, label: str) -> Figure:
    """Each row's estimate and interval, and its band if there is one, in the table's order."""
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3, style.COLUMN)
        at = np.arange(len(table))
        width = np.clip(60 / len(table), 0.2, 1.2)
        axes.set_rasterization_zorder(2.1 if len(table) > _MOST_SHAPES else None)
        axes.set_axisbelow(False)
        axes.axhline(0, color=style.GREY, linewidth=0.6)
        if "band_lower" in table:
            band = table["band_lower"], table["band_upper"]
            axes.vlines(at, *band, color="#BFDDF0", lw=5 * width, label="Simultaneous band")
        axes.vlines(
            at, table["lower"], table["upper"], color=style.BLUE, lw=width, label="Interval"
        )
        axes.plot(
            at, table["estimate"], "o", color="black", ms=1 + 2 * width, mew=0, label="Estimate"
        )
        fit_to_rows(axes, table, *(("band_lower", "band_upper") if "band_lower" in table else ()))
        label_ticks(axes, table.index, 16)
        axes.set(ylabel=style.plain(label), xlim=(-0.75, len(table) - 0.25))
        figure.legend(loc="outside upper center", ncols=3, reverse=True)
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
