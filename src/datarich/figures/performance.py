"""The figures of a sweep's `methods`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.core.arrays import Array
from datarich.figures import facets, marks
from datarich.plotting import style
from datarich.studies.answers import Answers

_IDEAL = {"bias": 0.0, "se_over_spread": 1.0, "failed": 0.0}
_DRAWN = ["bias", "rmse", "coverage"]
ZIP_CELLS = 4
_ZIP_METHODS = 6
_ZIP_INTERVALS = 200  # in a panel, at evenly spaced centiles
_ZIP_RANKED = 100_000

Zips = tuple[dict[str, Any], dict[str, tuple[Array, Array]]]  # a cell's data, and ends by label


def _settings(table: pd.DataFrame) -> list[str]:
    return list(table.columns[: table.columns.get_loc("method")])


def measures_plot(table: pd.DataFrame, level: float, **plot: Any) -> Figure:
    """By default it has bias, rmse and coverage, and the failures if there are any.

    `plot` may name the `x`, the `y` and the `facets`. What else varies makes lines.
    """
    settings = _settings(table)
    if not settings:
        table = table.assign(data="")
        settings = ["data"]
    failures = table.loc[table["measure"] == "failed", "value"].any()
    names = plot.get("y") or [*_DRAWN, *["failed"] * bool(failures)]
    names = [n for n in names if table.loc[table["measure"] == n, "trials"].any()] or ["failed"]
    shown = pd.concat([table[table["measure"] == name] for name in names])
    shown = shown.assign(quantity=shown["measure"], method=shown["label"]).reset_index(drop=True)
    free = [name for name in settings if name not in plot.get("facets", ())]
    x = plot.get("x") or (facets.best_axis(table, free) if free else "method")
    others = [name for name in facets.varied(table, settings) if name != x]
    panels = plot.get("facets", others)
    lines = facets.captions(shown, [name for name in others if name not in panels])
    labels = "" if "method" in (x, *panels) else shown["label"] + ", "
    shown["series"] = (labels + lines).str.removesuffix(", ")
    figure, note = facets.draw(shown, x, panels, _IDEAL | {"coverage": level})
    text = "Bars are one Monte Carlo standard error. Dotted lines mark the ideal."
    marks.describe(figure, text, note)
    return figure


def zipped(answers: Answers) -> tuple[Array, Array]:
    """The ends of intervals about the target, at even centiles of the target's distance.

    That distance is a share of the interval's arm. The centiles are those of the first intervals.
    """
    found = np.empty((3, 0))
    for block in answers:
        ends = np.array(
            [(block[n] - block["target"]).ravel() for n in ("lower", "estimate", "upper")]
        )
        found = np.hstack([found, ends[:, np.isfinite(ends).all(axis=0)]])
        if found.shape[1] >= _ZIP_RANKED:
            break
    lower, centre, upper = found
    arm = np.where(centre > 0, centre - lower, upper - centre)
    order = np.argsort(np.abs(centre) / arm.clip(min=1e-300), kind="stable")
    drawn = order[(_centiles(min(len(order), _ZIP_INTERVALS)) * len(order)).astype(int)]
    return lower[drawn], upper[drawn]


def _centiles(count: int) -> Array:
    return (np.arange(count) + 0.5) / max(count, 1)


def _zip(axes: Axes, lower: Array, upper: Array, level: float) -> None:
    if not len(lower):
        return
    colours = np.where((lower <= 0) & (upper >= 0), style.SKY, style.RED)
    axes.hlines(100 * _centiles(len(lower)), lower, upper, list(colours), linewidth=0.6)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.axhline(100 * level, color=style.GREY, linestyle=":")


def zip_plot(shown: list[Zips], table: pd.DataFrame, level: float) -> Figure:
    """Of Morris, White and Crowther (2019): a row for each cell, and a column for each method."""
    with_intervals = table.loc[(table["measure"] == "coverage") & (table["trials"] > 0), "label"]
    labels = list(with_intervals.unique())
    if not labels:
        figure = Figure(figsize=(style.COLUMN, 0.6))
        figure.text(0.5, 0.5, "No method gave intervals.", ha="center")
        return figure
    settings = facets.varied(table, _settings(table))
    cells = len(table[settings].drop_duplicates()) if settings else 1
    columns = min(len(labels), _ZIP_METHODS)
    width = min(style.WIDTH, 1.5 + 2.2 * columns)
    shared = {"sharex": "row", "sharey": True}
    figure, grid = style.grid(len(shown), columns, 0.7 + 1.7 * len(shown), width, **shared)
    for row, (data, intervals) in zip(grid, shown, strict=True):
        for axes, label in zip(row, labels, strict=False):
            _zip(axes, *intervals[label], level)
        stated = [f"{name} = {facets.text(data[name])}" for name in settings]
        row[0].set_ylabel(style.plain("\n".join([*stated, "centile"])))
    for axes, label in zip(grid[0], labels, strict=False):
        axes.set_title(style.plain(label).replace(" (", "\n("))
    caption = (
        "Intervals less the target, ranked by its distance. Red ones miss it, and should begin at "
        "the dotted line."
    )
    left_out = ""
    if cells > len(shown) or len(labels) > columns:
        left_out = (
            f"Drawn are {len(shown)} of {cells:,} cells and {columns} of {len(labels)} methods."
        )
    marks.describe(figure, caption, left_out)
    return figure
