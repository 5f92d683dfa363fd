"""A numbered result on trial: a panel for each quantity, with what the thesis states as a guide."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.figures import facets, marks
from datarich.plotting import style

_AXES = {
    "n": "Sample size $n$",
    "size": "Units and measurements, $N = M$",
    "outcomes": "Outcomes $p_y$",
    "nodes": "Nodes $p$",
    "samples_per_log_nodes": r"Samples over $\log p$",
    "before": "Periods before adoption",
    "units": "Units $n$",
}
# A line's name, from a setting's number or word.
_NUMBERS = {
    "n": "{:,g} units",
    "outcomes": "{:g} outcomes",
    "nodes": "{:g} nodes",
    "dim": "$p = {:g}$",
    "rank": "rank {:g}",
    "terms": "$J = {:g}$",
}
_WORDS = {
    "estimator": {
        "dr": "doubly robust",
        "oi": "outcome imputation",
        "ipw": "inverse weighting",
        "thesis": "eq. 3.12",
        "joint": "eq. 3.12",
        "limit": "its limit, by quadrature",
        "known": "eq. 3.12, units' parameters known",
        "conditional": "our estimator",
    },
    "constraint": {
        "l1": r"entry-wise $\ell_1$ norm",
        "spectral": "operator norm, order 2",
        "group": "$L_{2,1}$ norm",
        "column-sum": "operator norm, order 1",
        "row-sum": r"operator norm, order $\infty$",
    },
    "model": {
        "linear": "linear model",
        "logit": "logistic model",
        "gaussian": "Gaussian in three variables",
        "half-line": "normal on a half-line",
        "double-well": "double well on the line",
        "simultaneous": "simultaneous model",
        "dynamic": "dynamic model",
    },
    "spoiled": {
        "neither": "both estimated",
        "propensity": "wrong propensities",
        "outcomes": "wrong mean outcomes",
        "both": "both wrong",
    },
    "example": {
        "single-time": "Example 4.1: one time",
        "different-times": "Example 4.2: staggered",
    },
    "terms": {"unset": r"$J$ grows as $\log N$"},
}
_GUIDE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.8}
_BELOW = 0.75  # the share of the least value at which a rate's guide ends


def _words(setting: str, value: Any) -> str:
    text = facets.text(value)
    if text in _WORDS.get(setting, {}):
        return _WORDS[setting][text]
    if setting in _NUMBERS:
        return _NUMBERS[setting].format(float(value))
    return f"{setting} = {text}".replace("_", " ")


def _lines(axes: Axes, rows: pd.DataFrame, x: str, settings: list[str]) -> None:
    """A setting that changes nothing in this quantity gets no line."""
    rows = rows.drop_duplicates([x, "value"])
    varied = [name for name in facets.varied(rows, settings) if name != x]
    varied = ["constraint"] if "constraint" in varied else varied  # Each norm has one model.
    labels = [", ".join(_words(n, row[n]) for n in varied) for row in rows.to_dict("records")]
    for number, (label, line) in enumerate(rows.groupby(np.array(labels), sort=False)):
        axes.errorbar(line[x], line["value"], line["mc_se"], label=label, **style.series(number))


def _panel(axes: Axes, rows: pd.DataFrame, settings: list[str]) -> None:
    x, exponent, value = rows[["against", "stated_exponent", "stated_value"]].iloc[0]
    _lines(axes, rows, x, settings)
    style.log_x(axes, np.unique(rows[x]))
    if pd.notna(exponent):
        ends = np.array([rows[x].min(), rows[x].max()], float)
        guide = _BELOW * rows["value"].min() * (ends / ends[1]) ** exponent
        axes.plot(ends, guide, label=f"stated exponent, ${exponent:.2g}$", **_GUIDE)
    if rows["log"].iloc[0]:
        style.log_y(axes)
    if pd.notna(value):
        axes.axhline(value, **_GUIDE)
    axes.set(xlabel=_AXES.get(x, x.capitalize()), ylabel=rows["title"].iloc[0])
    count = len(axes.get_legend_handles_labels()[1])
    if count:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), ncols=1 + (count > 3))


def draw(table: pd.DataFrame) -> Figure:
    settings = list(table.columns[: table.columns.get_loc("quantity")])
    panels = [rows for _, rows in table.groupby("quantity", sort=False)]
    columns = min(len(panels), 2)
    height = -(-len(panels) // columns)
    figure, grid = style.grid(height, columns, 3.4 * height, style.WIDTH if columns > 1 else 4.6)
    for number, rows in enumerate(panels):
        _panel(grid.flat[number], rows, settings)
        grid.flat[number].set_title(style.letter(number) if len(panels) > 1 else "")
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    text = "Points are means, and bars one Monte Carlo standard error. Dashed lines are the theory."
    marks.caption(figure, table.sort_values("failed").drop_duplicates(settings, keep="last"), text)
    return figure
