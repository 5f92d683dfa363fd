"""The plots of a fit of treatment effects, in the user's own words for its variables."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from datarich.core.arrays import Array, ratio
from datarich.core.words import number
from datarich.data.adoption import Adoption
from datarich.data.indexes import names
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.plotting import style
from datarich.plotting.estimates import fit_to_rows, label_ticks, mark_cuts

_MAX_PIXELS = 1500
_MOST_PLACEBO_PATHS = 100
_MOST_WEIGHTS = 15


def _units(panel: Panel) -> str:
    return ", ".join(map(str, panel.units.names))


def _effect(panel: Panel) -> str:
    return style.plain(f"Effect on {panel.outcome_name}")


def _in_full(value: float, _: Any) -> str:
    """A tick's label, with no power of ten set apart."""
    return number(value, 6).replace("-", "\u2212")


def _events(axes: Axes, table: pd.DataFrame) -> None:
    times = table.index.to_numpy()
    width = np.clip(40 / len(table), 0.3, 1.2)
    axes.axhline(0, color=style.GREY, linewidth=0.6)
    axes.axvline(-0.5, color=style.GREY, linewidth=0.6, linestyle="--")
    for part, colour, name in (
        (times < 0, style.ORANGE, "Lead (should be zero)"),
        (times >= 0, style.BLUE, "Effect"),
    ):
        rows = table[part]
        if rows["estimate"].isna().all():
            continue
        axes.vlines(times[part], rows["lower"], rows["upper"], color=colour, lw=width)
        axes.plot(times[part], rows["estimate"], "o", color=colour, ms=1 + 2.5 * width, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def event_study(table: pd.DataFrame, panel: Panel, design: str) -> Figure:
    parts = {"a lasting rise of one unit" if design == "doses" else "adoption": table}
    if table.index.nlevels > 1:
        parts = {f"switching {switch}": table.loc[switch] for switch in ("on", "off")}
    with style.styled():
        figure, (row,) = style.grid(1, len(parts), 3.2, style.COLUMN, sharey=True)
        for axes, (event, part) in zip(row, parts.items(), strict=True):
            _events(axes, part)
            axes.set_xlabel(f"Periods since {event}")
        row[0].set_ylabel(_effect(panel))
        fit_to_rows(row[0], table)
        for axes, part in zip(row, parts.values(), strict=True):
            mark_cuts(axes, part.index.to_numpy(), part)
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def paths(table: pd.DataFrame, panel: Panel) -> Figure:
    """From `mean_paths`. Times at which all are treated are shaded."""
    shaded, cause = (
        ("Changed", "the change") if table.attrs["changed"] else ("Treated", "treatment")
    )
    at = np.arange(len(table))
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.4, style.COLUMN)
        treated = np.r_[False, table["treated"] > 1 - 1e-9, False]
        for first, last in np.flatnonzero(np.diff(treated)).reshape(-1, 2):
            label = "" if axes.patches else shaded
            axes.axvspan(first - 0.5, last - 0.5, color="#F0F0F0", lw=0, label=label)
        axes.plot(at, table["observed"], color="black", label="Observed")
        axes.plot(at, table["untreated"], "--", color=style.BLUE, label=f"Expected without {cause}")
        band = table["lower"], table["upper"]
        if band[0].notna().any():
            axes.fill_between(at, *band, color=style.BLUE, alpha=0.2, lw=0, label="Its interval")
        label_ticks(axes, table.index, 10)
        if table.attrs["by"] == "event_time":
            axes.set_xlabel("Periods since adoption")
        title = style.plain(table.attrs["title"], 70)
        axes.set(ylabel=style.plain(panel.outcome_name), title=title, xlim=(-0.5, len(at) - 0.5))
        figure.legend(loc="outside upper center", ncols=4, columnspacing=1)
    return figure


def placebos(table: pd.DataFrame, found: Any, panel: Panel) -> Figure:
    """The controls' gaps beside the earliest adopters', and the distribution of their ratios."""
    own = table.iloc[0]
    with style.styled():
        figure, ((left, right),) = style.grid(1, 2, 2.9, style.COLUMN, width_ratios=[3, 2])
        left.plot(found.gaps[1 : 1 + _MOST_PLACEBO_PATHS].T, color="#BBBBBB", lw=0.5)
        left.plot(found.gaps[0], color="black", lw=1.5)
        left.axhline(0, color=style.GREY, linewidth=0.6)
        label_ticks(left, panel.measurements, 5)
        left.set(
            ylabel=style.plain(f"Gap in {panel.outcome_name}"), title="First adopters and controls"
        )
        right.hist(table["ratio"][1:], 20, color="#BBBBBB")
        right.axvline(own["ratio"], color="black", lw=1.5)
        right.set(
            xlabel="Effect over its noise", ylabel="Placebos", title=f"p = {own['p_value']:.2g}"
        )
    return figure


def sensitivity(table: pd.DataFrame, label: str) -> Figure:
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 2.6, style.COLUMN)
        axes.axhline(0, color=style.GREY, linewidth=0.6)
        axes.vlines(table.index, table["lower"], table["upper"], color=style.BLUE)
        axes.plot(table.index, table["estimate"], "o", color="black")
        for size in table.index[table["breakdown"]]:
            axes.axvline(size, color=style.RED, lw=5, alpha=0.25, label="The conclusion changes")
            figure.legend(loc="outside upper center")
        axes.set(xlabel=table.attrs.get("violation", "Violation"), ylabel=style.plain(label))
    return figure


def comparison(table: pd.DataFrame, panel: Panel) -> Figure:
    at = np.arange(len(table))[::-1]
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 0.7 + 0.25 * len(table), style.COLUMN)
        axes.axvline(0, color=style.GREY, linewidth=0.6)
        axes.hlines(at, table["lower"], table["upper"], color=style.BLUE)
        axes.plot(table["estimate"], at, "o", color="black")
        axes.set_yticks(at, table.index)
        axes.set(xlabel=_effect(panel), ylim=(-0.5, len(table) - 0.5))
    return figure


def subgroups(table: pd.DataFrame, panel: Panel, percent: bool) -> Figure:
    shown = table[["estimate", "lower", "upper"]] * (100 if percent else 1)
    labels = [style.plain(f"{table.index.name}: {name}", 50) for name in names(table.index)]
    figure = comparison(shown.set_axis(labels), panel)
    if percent:
        figure.axes[0].set_xlabel(f"{_effect(panel)} (%)")
    return figure


def running_total(table: pd.DataFrame, panel: Panel) -> Figure:
    at = np.arange(len(table))
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.2, style.COLUMN)
        axes.axhline(0, color=style.GREY, linewidth=0.6)
        axes.plot(at, table["estimate"], color=style.BLUE, label="Total so far")
        band = table["lower"], table["upper"]
        if band[0].notna().any():
            axes.fill_between(at, *band, color=style.BLUE, alpha=0.2, lw=0, label="Its interval")
        label_ticks(axes, table.index, 10)
        axes.yaxis.set_major_formatter(_in_full)
        axes.set_ylabel(style.plain(f"Total effect on {panel.outcome_name}"))
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def control_weights(table: pd.DataFrame) -> Figure:
    """The largest in size."""
    weights = table["weight"]
    largest = np.sort(np.argsort(-weights.abs().to_numpy(), kind="stable")[:_MOST_WEIGHTS])
    shown = weights.iloc[largest]
    shown = shown[shown.abs() > 0.001 * shown.abs().max()]
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 0.8 + 0.17 * len(shown), style.COLUMN)
        at = np.arange(len(shown))[::-1]
        axes.barh(at, shown, color=np.where(shown > 0, style.BLUE, style.ORANGE))
        axes.axvline(0, color=style.GREY, linewidth=0.6)
        axes.set_yticks(at, [style.plain(name, 30) for name in names(shown.index)])
        axes.set_xlabel(f"Weight, of {len(weights):,} controls")
    return figure


def backtest(table: pd.DataFrame, panel: Panel) -> Figure:
    """Each measure of each method, with one Monte Carlo error to either side."""
    at = np.arange(len(table))[::-1]
    titles = {
        "rmse": f"Error in {panel.outcome_name}",
        "coverage": "Coverage",
        "detectable": "Smallest effect detected",
    }
    with style.styled():
        figure, (row,) = style.grid(1, 3, 0.9 + 0.28 * len(table), sharey=True)
        for axes, (name, title) in zip(row, titles.items(), strict=True):
            axes.errorbar(table[name], at, xerr=table[f"{name}_mc_se"], fmt="o", color=style.BLUE)
            axes.set_xlabel(style.plain(title))
            axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
            axes.xaxis.set_major_formatter(_in_full)
            if name == "coverage":
                axes.axvline(table.attrs["level"], color=style.GREY, linewidth=0.6, linestyle="--")
            else:
                axes.set_xlim(left=0)
            for place in at[table[name].isna()]:
                where = axes.get_yaxis_transform()
                axes.text(
                    0.5,
                    place,
                    "no interval",
                    transform=where,
                    ha="center",
                    va="center",
                    color=style.GREY,
                    backgroundcolor="white",
                )
        row[0].set_yticks(at, table.index)
        row[0].set_ylim(-0.5, len(table) - 0.5)
    return figure


def _image(rows: Observations, order: Array, values: Array, absent: float) -> Array:
    """The values of the units in this order, or of as many as there are pixels."""
    order = order[:: -(-len(order) // _MAX_PIXELS)]
    places = np.full(rows.shape[0], -1)
    places[order] = np.arange(len(order))
    shown = places[rows.unit] >= 0
    cells = np.full((len(order), rows.shape[1]), absent, np.float32)
    cells[places[rows.unit[shown]], rows.time[shown]] = values[shown]
    return cells


def pattern(panel: Panel) -> Figure:
    """Which cells are treated, with the units in order of their first treatment."""
    rows = panel.observations()
    rows = rows.only(rows.complete)
    starts = Adoption(panel.observations(), panel.positions).starts
    cells = _image(rows, np.lexsort((-rows.by_unit(rows.treated), starts)), rows.treated, 2)
    colours = {"Control": "#CFE3F0", "Treated": style.BLUE, "Missing": style.ORANGE}
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.2, style.COLUMN)
        look: dict[str, Any] = {
            "cmap": ListedColormap(list(colours.values())),
            "vmin": 0,
            "vmax": 2,
        }
        axes.imshow(cells, aspect="auto", interpolation="nearest", **look)
        label_ticks(axes, panel.measurements, 12)
        axes.set(
            yticks=[], ylabel=style.plain(f"{_units(panel)} ({len(starts):,}), by first treatment")
        )
        keys = [Patch(color=colour, label=name) for name, colour in colours.items()]
        handles = [keys[kind] for kind in np.unique(cells).astype(int)]
        figure.legend(handles=handles, loc="outside upper center", ncols=3)
    return figure


def doses(panel: Panel) -> Figure:
    """Each cell's dose, with the units in order of their mean."""
    rows = panel.observations()
    rows = rows.only(rows.complete)
    means = ratio(rows.by_unit(rows.treatments), rows.by_unit(np.ones(len(rows))))
    cells = _image(rows, np.argsort(-means), rows.treatments, np.nan)
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.2, style.COLUMN)
        image = axes.imshow(cells, aspect="auto", interpolation="nearest")
        label_ticks(axes, panel.measurements, 12)
        axes.set(yticks=[], ylabel=style.plain(f"{_units(panel)} ({len(means):,}), by mean dose"))
        figure.colorbar(image, label=style.plain(panel.treatment_name))
    return figure


def overlap(panel: Panel, propensity: np.ndarray) -> Figure:
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 2.2, style.COLUMN)
        for arm, name, colour in ((0, "Control", style.ORANGE), (1, "Treated", style.BLUE)):
            values = propensity[(panel.treatments == arm) & ~np.isnan(panel.outcomes)]
            counts, edges = np.histogram(values[~np.isnan(values)], 40, (0, 1))
            axes.stairs(counts, edges, fill=True, alpha=0.55, color=colour, label=name)
        axes.set(xlabel="Propensity used", ylabel="Cells", xlim=(0, 1))
        axes.legend()
    return figure
