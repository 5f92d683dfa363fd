"""The plots of the library's results."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datarich.core.arrays import Array
from datarich.figures import style


def intervals(table: pd.DataFrame, label: str) -> Figure:
    """Each row's estimate and interval, in the table's order."""
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.2)
        at, names = np.arange(len(table)), [style.plain(name) for name in table.index]
        axes.axhline(0, color=style.GREY, linewidth=0.6)
        axes.vlines(at, table["lower"], table["upper"], color=style.BLUE, linewidth=0.8)
        axes.plot(at, table["estimate"], "o", color=style.BLUE, ms=3.5 if len(at) < 80 else 1.5)
        ticks = MaxNLocator(30, integer=True, min_n_ticks=1).tick_values(0, len(at) - 1)
        ticks = [int(tick) for tick in np.unique(np.round(ticks)) if 0 <= tick < len(at)]
        axes.set_xticks(ticks, [names[tick] for tick in ticks], rotation=45, ha="right")
        axes.set(xlabel=style.plain(table.index.name or ""), ylabel=label)
    return figure


def distributions(values: Array, x_label: str, y_label: str) -> Figure:
    """A box plot of each column."""
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.2)
        axes.boxplot(values, positions=range(values.shape[1]), flierprops={"markersize": 2})
        axes.set(xlabel=x_label, ylabel=y_label)
    return figure
