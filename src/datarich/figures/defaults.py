"""A row for each design and a panel for each measure, with its target shaded."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datarich.figures import marks
from datarich.plotting import style

_COLUMNS = 4
_WHAT = {
    "ate": "ATE by measurement",
    "att": "ATT by measurement",
    "overall": "Overall effect",
    "overall_att": "Overall ATT",
    "by_lag": "Effects by lag",
    "sustained": "Sustained effect",
    "average": "Average effect",
    "unit": "Effect by unit",
    "period": "ATT by period",
    "period_ate": "ATE by period",
    "event": "ATT by event time",
    "leads": "Leads",
    "pretrends": "Test of pre-trends",
    "always": "Always - never",
    "mixed": "Alternating - random",
    "theta": "Parameters",
    "effect": "Effect",
    "counterfactual": "A unit's counterfactual",
    "cell": "A unit's counterfactual",
    "slope": "Slope of the treatment",
    "lag": "Slope of the lag",
    "alpha": r"$\alpha$",
}
_MEASURES = {
    "coverage": "Coverage",
    "band": "Coverage of the band",
    "rmse": "RMSE / oracle's",
    "efficiency": "MSE / MLE's",
    "ratio": "Estimated / true",
    "alarm": "False alarms",
    "bias": "Bias",
    "right": "Share right",
    "refused": "Share refused",
    "wrong": "Share confidently wrong",
    "se": "Standard error / sd",
}


def draw(table: pd.DataFrame) -> Figure:
    designs = table[["experiment", "design"]].drop_duplicates()
    table = table.merge(designs.assign(row=np.arange(len(designs))))
    quantities = table.groupby("quantity", sort=False)
    columns = min(len(quantities), _COLUMNS)
    rows = -(-len(quantities) // _COLUMNS)
    height = 0.5 + rows * (0.9 + 0.17 * len(designs))
    figure, axes = style.grid(rows, columns, height, 8.5, sharey=True)
    for panel, (quantity, points) in zip(axes.flat, quantities, strict=False):
        low, high = points[["target_low", "target_high"]].iloc[0]
        missed = (points["value"] < low) | (points["value"] > high)
        for part, color, marker in (
            (points[~missed], style.BLUE, "o"),
            (points[missed], style.RED, "X"),
        ):
            panel.errorbar(part["value"], part["row"], xerr=part["mc_se"], fmt=marker, color=color)
        for row in points.loc[points["trials"] == 0, "row"]:
            where = panel.get_yaxis_transform()
            panel.text(0.5, row, "every fit failed", color=style.RED, va="center", transform=where)
        panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if points["value"].max() > 10:
            style.log_x(panel)
        left, right = panel.get_xlim()
        left = np.fmin(left, low - 0.005)
        right = np.fmax(right, high + 0.005)
        panel.axvspan(np.fmax(low, left), np.fmin(high, right), color=style.GREEN, alpha=0.13, lw=0)
        what, _, measure = str(quantity).rpartition("_")
        panel.set(
            xlim=(left, right), title=_WHAT.get(what, what), xlabel=_MEASURES.get(measure, measure)
        )
        panel.grid(axis="y", color="#dddddd", linewidth=0.4)
    for panel in axes.flat[len(quantities) :]:
        panel.remove()
    axes[0, 0].set_yticks(range(len(designs)), designs["design"].str.replace(" x ", r" $\times$ "))
    axes[0, 0].set_ylim(len(designs) - 0.5, -0.5)
    text = "95% intervals. Bars are one standard error. Targets are shaded; a cross is a miss."
    marks.caption(figure, table.drop_duplicates("row"), text)
    return figure
