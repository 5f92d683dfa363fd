"""The look that all figures share, and saving them."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#555555"
_COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, "black")
_MARKERS = "os^DvPX<"
WIDTH = 7.2  # inches: a journal's full page
COLUMN = 4.8  # inches, at which text is legible in a paper and on a phone
_FONTS = ("font.family", "font.sans-serif", "font.serif", "font.monospace")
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
    "text.hinting": "none",  # so that one layout has the widths of text in every format
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # Text stays text, and the browser finds a font for any script.
    "svg.hashsalt": "datarich",
}


def styled() -> AbstractContextManager[None]:
    """Of a user's matplotlibrc, which may ask for a LaTeX that is not there, only the fonts."""
    settings: Any = matplotlib.rcParams
    fonts = {name: settings[name] for name in _FONTS}
    return matplotlib.style.context(["default", _PARAMETERS, fonts])


def series(number: int) -> dict[str, Any]:
    """The colour and marker of one of several lines."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def grid(rows: int, columns: int, height: float, width: float = WIDTH, **shared: Any) -> Any:
    """A figure and its (rows, columns) array of axes."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def letter(number: int) -> str:
    return f"({chr(ord('a') + number % 26)})"


def plain(text: Any, most: int | None = None) -> str:
    """A user's text, kept from being read as a formula, and cut to at `most` so many letters."""
    text = str(text)
    if most and len(text) > most:
        text = f"{text[: most - 1]}…"
    return text.replace("$", r"\$")


def log_x(axes: Axes, ticks: Any = None) -> None:
    """A logarithmic x axis, marked at `ticks` if they are given."""
    axes.set_xscale("log")
    axes.set_xticks([], minor=True)
    if ticks is not None:
        axes.set_xticks(ticks, [f"{tick:,.0f}" if tick >= 1000 else f"{tick:g}" for tick in ticks])


def log_y(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers, closer together if it spans little."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    marks = (1,) if high > 150 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
    axes.yaxis.set_major_locator(LogLocator(subs=marks))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_yticks([], minor=True)


def lay_out(figure: Figure) -> None:
    """Once and for all. Otherwise each file lays it out again, and draws it twice."""
    engine = figure.get_layout_engine()
    if engine is None:
        return
    engine.execute(figure)
    figure.set_layout_engine(None)


def save(figure: Figure, file: Path | IO[bytes], kind: str) -> None:
    """Without a date in it, so that the same table gives the same bytes."""
    lay_out(figure)
    metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    figure.savefig(file, format=kind, dpi=200, metadata=metadata)
