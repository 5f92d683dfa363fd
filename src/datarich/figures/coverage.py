"""Figure 4.6.2."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.figures import marks
from datarich.plotting import style

_LOOKS = {"estimated": (style.BLUE, "o"), "true": (style.ORANGE, "^")}


def _columns(axes: Axes, rows: pd.DataFrame, variance: str) -> None:
    color, marker = _LOOKS[variance]
    columns = rows[rows["quantity"] == "coverage"]
    axes.plot(columns["column"], columns["value"], marker, color=color, ms=2, mew=0, alpha=0.7)


def _summary(axes: Axes, rows: pd.DataFrame, variance: str) -> None:
    color, marker = _LOOKS[variance]
    cells = marks.panels(rows)
    for number, cell in enumerate(cells):
        mean, sd = cell.set_index("quantity").loc[["mean_coverage", "sd_over_columns"], "value"]
        axes.errorbar(number, mean, sd, fmt=marker, color=color)
        side = 1 if mean > 95 else -1  # away from the dashed line
        look: Any = {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 7}
        axes.annotate(f"{mean:.1f}", (number, mean + side * sd), (0, 6 * side), **look)
    axes.set_xticks(range(len(cells)), [cell["units"].iloc[0] for cell in cells])
    axes.set_xlim(-0.5, len(cells) - 0.5)
    axes.margins(y=0.1)  # for the labels


def draw(table: pd.DataFrame) -> Figure:
    """A row for each variance."""
    percent = table.assign(value=100 * table["value"])
    cells = marks.panels(percent)
    figure, grid = style.grid(2, len(cells) + 1, 4.2, sharex="col", sharey="row")
    for axes, variance in zip(grid, _LOOKS, strict=True):
        for panel, rows in zip(axes, cells, strict=False):
            _columns(panel, rows[rows["variance"] == variance], variance)
        _summary(axes[-1], percent[percent["variance"] == variance], variance)
        axes[0].set_ylabel(f"{variance.capitalize()} variance\nCoverage (%)")
    for number, rows in enumerate(cells):
        title = marks.panel_title(rows).replace(", $r_p", "\n$r_p")
        grid[0, number].set_title(f"{style.letter(number)} {title}")
        grid[1, number].set_xlabel("Column $j$")
    grid[0, -1].set_title(f"{style.letter(len(cells))} Mean and sd\nover columns")
    grid[1, -1].set_xlabel("Units $N$")
    for panel in grid.flat:
        panel.axhline(95, color="black", linewidth=0.7, linestyle="--")
    noise = 100 * np.sqrt(0.95 * 0.05 / table["trials"].min())
    text = f"The dashed line is 95%. A column's Monte Carlo standard error is about {noise:.1f}."
    marks.caption(figure, pd.concat(rows[:1] for rows in cells), text)
    return figure
