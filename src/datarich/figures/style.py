"""The look that all figures share, and saving them."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#555555"
_COLOURS, _MARKERS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, "black"), "os^DvPX<"
ESTIMATORS: dict[str, dict[str, Any]] = {
    "dr": {"color": GREEN, "marker": "o"},
    "oi": {"color": BLUE, "marker": "s"},
    "ipw": {"color": RED, "marker": "^"},
}
_PANEL = ["units", "measurements", "rank_propensity", "rank_outcome"]
WIDTH = 7.2  # inches: a journal's full page
_PARAMETERS: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # Text stays text, and the browser finds a font for any script.
    "svg.hashsalt": "datarich",
}


def styled() -> AbstractContextManager[None]:
    """Whatever a user's matplotlibrc says, which may ask for a LaTeX that is not there."""
    return matplotlib.style.context(["default", _PARAMETERS])


def series(number: int) -> dict[str, Any]:
    """The colour and marker of one of several lines."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def grid(rows: int, columns: int, height: float, width: float = WIDTH, **shared: Any) -> Any:
    """A figure and its (rows, columns) array of axes."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def letter(number: int) -> str:
    return f"({chr(ord('a') + number % 26)})"


def plain(text: Any) -> str:
    """A user's text, kept from being read as a formula."""
    return str(text).replace("$", r"\$")


def panels(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each of Chapter 4's simulated panels."""
    return [rows for _, rows in table.groupby(["experiment", *_PANEL], sort=False)]


def panel_title(rows: pd.DataFrame) -> str:
    n, m, p, t = rows[_PANEL].iloc[0]
    size = f"$N = M = {n}$" if n == m else f"$N = {n}$, $M = {m}$"
    return rf"{size}, $r_p = {p}$, $r_\theta = {t}$"


def log_x(axes: Axes, ticks: Any = None) -> None:
    """A logarithmic x axis, marked at `ticks` if they are given."""
    axes.set_xscale("log")
    axes.xaxis.set_minor_formatter(NullFormatter())
    if ticks is not None:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks([], minor=True)


def log_y(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers, closer together if it spans little."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    marks = (1,) if high > 150 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
    axes.yaxis.set_major_locator(LogLocator(subs=marks))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def power_law(axes: Axes, line: pd.DataFrame, x: str, exponent: float, **look: Any) -> None:
    """Means with their error bars, and the least squares line of that exponent."""
    axes.errorbar(line[x], line["value"], line["mc_se"], linestyle="", elinewidth=0.8, **look)
    ends = np.array([line[x].min(), line[x].max()])
    centre = np.exp(np.log(line[[x, "value"]]).mean())
    axes.plot(ends, centre["value"] * (ends / centre[x]) ** exponent, color=look["color"])


def footnote(figure: Figure, cells: pd.DataFrame, text: str) -> None:
    """State the number of trials, and of failed fits. `cells` has one row for each cell."""
    totals = cells["trials"] + cells["failed"]
    count = f"{totals.min():,}" + (f" to {totals.max():,}" if totals.nunique() > 1 else "")
    failed = cells["failed"].sum()
    warning = f" {failed:,} of {totals.sum():,} fits failed and are left out." if failed else ""
    note = f"{count} trials. {text}{warning}"
    figure.supxlabel(note, fontsize=7, color=RED if failed else GREY, wrap=True)


def save(figure: Figure, file: Path | IO[bytes], kind: str) -> None:
    """Without a date in it, so that the same table gives the same bytes."""
    metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    figure.savefig(file, format=kind, dpi=200, metadata=metadata)
