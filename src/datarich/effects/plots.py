"""The plots of a panel's treatment pattern and overlap."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from datarich.data.adoption import Adoption
from datarich.data.panel import Panel
from datarich.plotting import style
from datarich.plotting.estimates import label_ticks

_MAX_PIXELS = 1500


def pattern(panel: Panel) -> Figure:
    """Which cells are treated, with the units in order of their first treatment."""
    rows = panel.observations()
    rows = rows.only(rows.complete)
    starts = Adoption(panel.observations(), panel.positions).starts
    order = np.lexsort((-rows.by_unit(rows.treatments), starts))[:: -(-len(starts) // _MAX_PIXELS)]
    places = np.full(len(starts), -1)
    places[order] = np.arange(len(order))
    shown = rows.only(places[rows.unit] >= 0)
    cells = np.full((len(order), rows.shape[1]), 2, np.int8)
    cells[places[shown.unit], shown.time] = shown.treatments
    colours = {"Control": "#CFE3F0", "Treated": style.BLUE, "Missing": style.ORANGE}
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 3.6)
        look: dict[str, Any] = {
            "cmap": ListedColormap(list(colours.values())),
            "vmin": 0,
            "vmax": 2,
        }
        axes.imshow(cells, aspect="auto", interpolation="nearest", **look)
        label_ticks(axes, panel.measurements)
        axes.set(yticks=[], ylabel=f"{len(starts):,} units, by first treatment")
        handles = [Patch(color=colour, label=name) for name, colour in colours.items()]
        figure.legend(handles=handles, loc="outside upper center", ncols=3)
    return figure


def overlap(panel: Panel, propensity: np.ndarray) -> Figure:
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 2.4)
        for arm, name, colour in ((0, "Control", style.ORANGE), (1, "Treated", style.BLUE)):
            values = propensity[(panel.treatments == arm) & ~np.isnan(panel.outcomes)]
            counts, edges = np.histogram(values[~np.isnan(values)], 40, (0, 1))
            axes.stairs(counts, edges, fill=True, alpha=0.55, color=colour, label=name)
        axes.set(xlabel="Propensity used", ylabel="Cells", xlim=(0, 1))
        axes.legend()
    return figure
