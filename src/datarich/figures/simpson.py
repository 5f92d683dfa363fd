"""Figure 1.1."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.figures import marks
from datarich.plotting import style


def _scatter(axes: Axes, patients: pd.DataFrame, name: str, color: str, marker: str) -> None:
    slope, intercept = np.polyfit(patients["insulin"], patients["sugar"], 1)
    ends = np.array([patients["insulin"].min(), patients["insulin"].max()])
    label = f"{name}, slope ${slope:+.2f}$"
    axes.plot(*patients.to_numpy().T, marker, color=color, alpha=0.55, mew=0, label=label)
    axes.plot(ends, intercept + slope * ends, color=color, linewidth=1.6)


def draw(table: pd.DataFrame) -> Figure:
    figure, ((pooled, grouped),) = style.grid(1, 2, 3.0, sharex=True, sharey=True)
    points = table[table["statistic"] == "descriptive"]
    patients = points.pivot(index=["group", "patient"], columns="quantity", values="value")
    _scatter(pooled, patients, "All patients", style.GREY, "o")
    for kind in (0, 1):
        _scatter(grouped, patients.loc[f"type_{kind}"], f"Type {kind}", **style.series(kind))
    pooled.set(title="(a) Pooled", ylabel="Blood sugar (mg/dL)")
    grouped.set(title="(b) By type of diabetes")
    for axes in (pooled, grouped):
        axes.set_xlabel("Insulin dosage (units a day)")
        axes.legend(loc="lower right")
    slopes = table[table["quantity"] == "slope"]
    means = ", ".join(
        f"{row.group.replace('_', ' ')} {row.value:+.2f} ± {row.mc_se:.2f}"
        for row in slopes.itertuples()
    )
    text = f"The first trial's patients are shown. Mean slopes: {means}."
    marks.caption(figure, slopes[:1], text)
    return figure
