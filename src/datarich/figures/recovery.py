"""The default counterfactual estimator beside eq. 3.12 and the pooled fit, and how it scales."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from datarich.figures import marks
from datarich.plotting import style

_ESTIMATORS = {
    "conditional": ("Default", style.BLUE, "o"),
    "joint": ("Eq. 3.12", style.ORANGE, "s"),
    "pooled": ("Pooled", style.RED, "^"),
}
_DASHES = ("-", "--", ":", "-.")
# The quantity, its axis, its label, and the exponent that the theory gives.
_PANELS = (
    ("effect_ratio", "outcomes", "Estimated over true effect", None),
    ("counterfactual_rmse", "outcomes", "RMSE of a unit's counterfactual", None),
    ("theta_error", "n", r"Largest error in a row of $\Theta$", -0.5),
    ("field_error", "outcomes", r"MSE of a unit's $\theta$", -1.0),
)


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = style.grid(2, 2, 5.4)
    dashes = dict(zip(sorted(set(table["k"])), _DASHES, strict=False))
    varies = table.groupby("experiment")["n"].transform("nunique") > 1
    for number, (panel, (quantity, x, label, exponent)) in enumerate(
        zip(axes.flat, _PANELS, strict=True)
    ):
        rows = table[(table["quantity"] == quantity) & (varies == (x == "n"))].dropna(
            subset="value"
        )
        rows = rows[rows["estimator"] == "conditional"] if quantity == "field_error" else rows
        for (estimator, k), line in rows.groupby(["estimator", "k"]):
            _, color, marker = _ESTIMATORS[str(estimator)]
            look = {"color": color, "marker": marker, "linestyle": dashes.get(k, "-")}
            panel.errorbar(line[x], line["value"], line["mc_se"], **look)
        style.log_x(panel, sorted(set(rows[x])))
        style.log_y(panel)
        if exponent and len(rows):
            ends = np.array([rows[x].min(), rows[x].max()], float)
            guide = 0.8 * rows["value"].min() * (ends / ends[1]) ** exponent
            panel.plot(ends, guide, color=style.GREY, linewidth=0.6, label=f"Exponent {exponent:g}")
            panel.legend()
        panel.set(title=f"{style.letter(number)} {label}", xlabel="$n$" if x == "n" else "$p_y$")
    axes[0, 0].axhline(1, color=style.GREY, linewidth=0.6)
    oracle = table[(table["quantity"] == "oracle_rmse") & ~varies]
    cross: dict[str, Any] = {"color": "black", "marker": "x", "linestyle": "", "markersize": 6}
    axes[0, 1].plot(oracle["outcomes"], oracle["value"], **cross)
    handles = [Line2D([], [], color=c, marker=m, label=name) for name, c, m in _ESTIMATORS.values()]
    handles.append(Line2D([], [], label=r"True $\Theta$", **cross))
    handles += [
        Line2D([], [], color="black", ls=dash, label=f"$k = {k}$") for k, dash in dashes.items()
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    cells = table[table["quantity"] == "effect_ratio"]
    marks.caption(figure, cells, "Bars are one standard error.")
    return figure
