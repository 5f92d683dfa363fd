"""What the pipeline's figures share beyond the style."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.plotting.style import BLUE, GREEN, RED, plain

ESTIMATORS: dict[str, dict[str, Any]] = {
    "dr": {"color": GREEN, "marker": "o"},
    "oi": {"color": BLUE, "marker": "s"},
    "ipw": {"color": RED, "marker": "^"},
}

_PANEL = ["units", "measurements", "rank_propensity", "rank_outcome"]


def panels(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each of Chapter 4's simulated panels."""
    return [rows for _, rows in table.groupby(["experiment", *_PANEL], sort=False)]


def panel_title(rows: pd.DataFrame) -> str:
    n, m, p, t = rows[_PANEL].iloc[0]
    size = f"$N = M = {n}$" if n == m else f"$N = {n}$, $M = {m}$"
    return rf"{size}, $r_p = {p}$, $r_\theta = {t}$"


def power_law(axes: Axes, line: pd.DataFrame, x: str, exponent: float, **look: Any) -> None:
    """Means with their error bars, and the least squares line of that exponent."""
    axes.errorbar(line[x], line["value"], line["mc_se"], linestyle="", elinewidth=0.8, **look)
    ends = np.array([line[x].min(), line[x].max()])
    centre = np.exp(np.log(line[[x, "value"]]).mean())
    axes.plot(ends, centre["value"] * (ends / centre[x]) ** exponent, color=look["color"])


def describe(figure: Figure, text: str, warning: str = "") -> None:
    """`text` is for the caption, and is kept as the figure's label. A warning is drawn."""
    figure.set_label(text)
    if warning:
        figure.supxlabel(warning.strip(), fontsize=7, color=RED, wrap=True)


def caption(figure: Figure, cells: pd.DataFrame, text: str, warning: str = "") -> None:
    """With the number of trials, and of failed fits. `cells` has one row for each cell."""
    totals = cells["trials"] + cells["failed"]
    count = f"{totals.min():,}" + (f" to {totals.max():,}" if totals.nunique() > 1 else "")
    failed = cells["failed"].sum()
    if failed:
        warning += f" {failed:,} of {totals.sum():,} fits failed and are left out."
    describe(figure, f"{count} trials. {text}", warning)


def printed(exponents: tuple[float, float]) -> str:
    """A range of exponents that the thesis reports."""
    return "thesis: ${:.2f}$ to ${:.2f}$".format(*exponents)


def warn(figure: Figure, text: str) -> None:
    """Under the figure, and at the end of its caption."""
    shown = f"{figure.get_supxlabel()} {plain(textwrap.shorten(text, 300))}"
    figure.supxlabel(shown.strip(), fontsize=7, color=RED, wrap=True)
    figure.set_label(f"{figure.get_label()} {text}".strip())
