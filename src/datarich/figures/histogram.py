"""Figures 4.3.2 and 4.6.1."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.core.inference import critical_value
from datarich.figures import marks
from datarich.plotting import style

_DASHES = {"dr": (4, 2), "oi": (1, 1.2), "ipw": (5, 1.5, 1, 1.5)}
_HEIGHTS = {"dr": 0.95, "oi": 0.9, "ipw": 0.85}  # of the bars, as shares of the axis


def _panel(axes: Axes, rows: pd.DataFrame) -> None:
    summary = rows[rows["quantity"] != "bin"].set_index("quantity")
    value = summary["value"]
    bins = rows[rows["quantity"] == "bin"]
    # The two outer bins are unbounded.
    beyond = bins["value"].iloc[[0, -1]].sum()
    bins = bins[1:-1]
    edges = np.r_[bins["from_sds"], bins["to_sds"].iloc[-1]] * value["true_sd"]
    density = bins["value"] / np.diff(edges)
    label = "DR errors" + (f" ({beyond:.1%} off the axis)" if beyond else "")
    axes.stairs(density, edges, fill=True, color=style.GREEN, alpha=0.25, label=label)
    x = np.linspace(edges[0], edges[-1], 300)
    for mean, sd, color, label in (
        (value["bias_dr"], value["sd_dr"], style.GREEN, "Fitted Gaussian"),
        (0, value["true_sd"], "black", "Theorem 4.2"),
    ):
        height = np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        axes.plot(
            x,
            height,
            color=color,
            lw=1 if color == "black" else 2,
            label=rf"{label}, sd ${sd:.3f}$",
        )
    axes.axvline(0, color="black", linewidth=0.6)
    for name, dashes in _DASHES.items():
        bias, se = summary.loc[f"bias_{name}", ["value", "mc_se"]]
        typical = value[f"typical_bias_{name}"]
        label = rf"{name.upper()} bias ${bias:z.3f} \pm {se:.3f}$ ({typical:.3f})"
        colour = marks.ESTIMATORS[name]["color"]
        axes.axvline(bias, color=colour, dashes=dashes, label=label)
        height = axes.get_xaxis_transform()
        bar = bias + critical_value(0.95) * se * np.array([-1, 1])
        axes.plot(bar, [_HEIGHTS[name]] * 2, "|-", color=colour, lw=1.2, transform=height)
    axes.set_ylim(0, 1.25 * axes.get_ylim()[1])
    axes.set_xlabel(r"$\widehat{\mathrm{ATE}}_{\cdot,j} - \mathrm{ATE}_{\cdot,j}$")
    axes.set_ylabel("Density")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.24), ncols=2, columnspacing=1)


def draw(table: pd.DataFrame) -> Figure:
    cells = marks.panels(table)
    figure, (axes,) = style.grid(1, len(cells), 3.6, max(5.8, 3.9 * len(cells)))
    for number, rows in enumerate(cells):
        _panel(axes[number], rows)
        prefix = f"{style.letter(number)} " if len(cells) > 1 else ""
        column = f"column $j = {rows['column'].max():.0f}$"
        axes[number].set_title(f"{prefix}{marks.panel_title(rows)}, {column}")
    text = (
        "Bars at the top are 95% Monte Carlo intervals for the biases. The legend gives each with "
        "one standard error, and in brackets as the root mean square over all columns."
    )
    marks.caption(figure, pd.concat(rows[:1] for rows in cells), text)
    return figure
