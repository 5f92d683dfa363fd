"""The report of `datarich power`, with its figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from datarich.commands.output import Results
from datarich.core.words import counted, number
from datarich.effects.backtest.measures import POWER
from datarich.plotting import style
from datarich.plotting.page import figure_source, fill, pdf, table_cells
from datarich.studies.simulations.planted import Untreated


def headline(least: pd.DataFrame) -> list[str]:
    """A sentence for each design."""
    sentences = []
    for (units, periods), row in zip(least.index, least.to_dict("records"), strict=True):
        design = f"With {counted(units, 'unit')} treated for {counted(periods, 'period')}"
        lift = row["detectable_lift"]
        if np.isnan(lift):
            sentences.append(f"{design}, the smallest detectable lift is unknown: {row['note']}.")
        else:
            sentences.append(
                f"{design}, a lift of {number(lift, 2)}% is detected {POWER:.0%} of the time."
            )
    return sentences


def _curves(power: pd.DataFrame, outcome: str) -> Figure:
    """A panel for each number of treated units, and a line for each duration."""
    counts = power.index.unique("treated_units")
    durations = power.index.unique("duration")
    colours = colormaps["viridis"](np.linspace(0, 0.8, len(durations)))
    columns = min(len(counts), 3)
    rows = -(-len(counts) // columns)
    with style.styled():
        figure, grid = style.grid(rows, columns, 0.7 + 2.3 * rows, sharex=True, sharey=True)
        for axes, count in zip(grid.flat, counts, strict=False):
            axes.axhline(POWER, color=style.GREY, linewidth=0.6, linestyle="--")
            for duration, colour in zip(durations, colours, strict=True):
                line = power.loc[(count, duration)]
                look = {"color": colour, "marker": "o", "label": counted(duration, "period")}
                axes.errorbar(line.index, line["power"], line["power_mc_se"], **look)
            axes.set(title=counted(count, "treated unit"), ylim=(0, 1.03), ylabel="Power")
            axes.set_xlabel(style.plain(f"Lift in {outcome} (%)"))
            axes.label_outer()
        for axes in grid.flat[len(counts) :]:
            axes.remove()
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def report_files(
    settings: Mapping[str, Any], untreated: Untreated, power: pd.DataFrame, least: pd.DataFrame
) -> Results:
    """Its summary is any warning about the figure."""
    figure = _curves(power, settings["outcome"])
    page = fill(
        __package__,
        "power.html",
        settings=settings,
        shape=untreated.outcomes.shape,
        notes=untreated.panel.notes,
        headline=headline(least),
        image=figure_source(figure),
        power=table_cells(power),
        least=table_cells(least),
    )
    pages, lacking_fonts = pdf([figure])
    return Results({"report.html": page, "figure.pdf": pages}, lacking_fonts)
