"""The figures and the wide table of a sweep's `methods`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.figures import facets, marks
from datarich.plotting import style
from datarich.studies.measures import Answers
from datarich.studies.summaries.performance import Entrant

_IDEAL = {"bias": 0.0, "se_over_spread": 1.0, "failed": 0.0}
_DRAWN = ["bias", "rmse", "coverage"]
_ZIP_CELLS = 4
_ZIP_METHODS = 6
_ZIP_INTERVALS = 200  # in a panel, at evenly spaced centiles


def _settings(table: pd.DataFrame) -> list[str]:
    return list(table.columns[: table.columns.get_loc("method")])


def measures_plot(
    table: pd.DataFrame, level: float, x: str | None = None, y: list[str] | None = None
) -> Figure:
    """By default it has bias, rmse and coverage, and the failures if there are any."""
    settings = _settings(table)
    if not settings:
        table = table.assign(data="")
        settings = ["data"]
    failures = table.loc[table["measure"] == "failed", "value"].any()
    names = y or [*_DRAWN, *["failed"] * bool(failures)]
    names = [n for n in names if table.loc[table["measure"] == n, "trials"].any()] or ["failed"]
    shown = pd.concat([table[table["measure"] == name] for name in names])
    shown = shown.assign(quantity=shown["measure"], series=shown["label"])
    x = x or facets.best_axis(table, settings)
    others = [name for name in facets.varied(table, settings) if name != x]
    figure, note = facets.draw(shown, x, others, _IDEAL | {"coverage": level})
    text = "Bars are one Monte Carlo standard error. Dotted lines mark the ideal."
    marks.describe(figure, text, note)
    return figure


def _zip(axes: Axes, answers: Answers, level: float) -> None:
    """Intervals about the target, ranked by the share of their arm that the target is away."""
    lower, centre, upper = (
        (part - answers.target).ravel() for part in (answers.lower, answers.estimate, answers.upper)
    )
    kept = np.isfinite(lower) & np.isfinite(upper)
    if not kept.any():
        return
    lower, centre, upper = lower[kept], centre[kept], upper[kept]
    arm = np.where(centre > 0, centre - lower, upper - centre)
    order = np.argsort(np.abs(centre) / arm.clip(min=1e-300), kind="stable")
    count = min(len(order), _ZIP_INTERVALS)
    centiles = (np.arange(count) + 0.5) / count
    drawn = order[(centiles * len(order)).astype(int)]
    covers = (lower[drawn] <= 0) & (upper[drawn] >= 0)
    colours = np.where(covers, style.SKY, style.RED)
    axes.hlines(100 * centiles, lower[drawn], upper[drawn], list(colours), linewidth=0.6)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.axhline(100 * level, color=style.GREY, linestyle=":")


def zip_plot(cells: list[list[Entrant]], table: pd.DataFrame, level: float) -> Figure:
    """Of Morris, White and Crowther (2019): a row for each cell, and a column for each method."""
    with_intervals = table.loc[(table["measure"] == "coverage") & (table["trials"] > 0), "label"]
    labels = list(with_intervals.unique())
    if not labels:
        figure = Figure(figsize=(style.COLUMN, 0.6))
        figure.text(0.5, 0.5, "No method gave intervals.", ha="center")
        return figure
    settings = facets.varied(table, _settings(table))
    shown = cells[:_ZIP_CELLS]
    columns = min(len(labels), _ZIP_METHODS)
    width = min(style.WIDTH, 1.5 + 2.2 * columns)
    shared = {"sharex": "row", "sharey": True}
    figure, grid = style.grid(len(shown), columns, 0.7 + 1.7 * len(shown), width, **shared)
    for row, cell in zip(grid, shown, strict=True):
        answers = {entrant.label: entrant.answers for entrant in cell}
        for axes, label in zip(row, labels, strict=False):
            _zip(axes, answers[label], level)
        stated = [f"{name} = {facets.text(cell[0].data[name])}" for name in settings]
        row[0].set_ylabel(style.plain("\n".join([*stated, "centile"])))
    for axes, label in zip(grid[0], labels, strict=False):
        axes.set_title(style.plain(label).replace(" (", "\n("))
    caption = (
        "Intervals less the target, ranked by its distance. Red ones miss it, and should begin at "
        "the dotted line."
    )
    left_out = ""
    if len(cells) > len(shown) or len(labels) > columns:
        left_out = (
            f"Drawn are {len(shown)} of {len(cells):,} cells and {columns} of {len(labels)} "
            "methods."
        )
    marks.describe(figure, caption, left_out)
    return figure


def with_error(value: float, mc_se: float) -> str:
    """To the first digit of its error, or to two where that digit is 1 or 2."""
    if not np.isfinite(value):
        return "" if np.isnan(value) else "infinite"
    if not mc_se > 0:
        return f"{value:.3g}"
    places = max(0, -int(np.floor(np.log10(mc_se / 3))))
    return f"{round(value, places) + 0:.{places}f} ({mc_se:.{places}f})"


def wide(table: pd.DataFrame, rows: list[str], column: str) -> pd.DataFrame:
    """Values with their errors, as text. `rows` that do not vary and empty columns are left out."""
    index = facets.varied(table, rows) or rows[-1:]
    cells = table.assign(text=list(map(with_error, table["value"], table["mc_se"])))
    cells[index] = cells[index].astype(object).map(facets.text)
    order = cells.set_index(index).index.unique()
    result = cells.pivot(index=index, columns=column, values="text").reindex(order)
    result = result[table[column].unique()].rename_axis(columns=None).fillna("")
    return result.loc[:, (result != "").any()]
