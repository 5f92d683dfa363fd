"""Figure 4.H.1."""

import pandas as pd
from matplotlib.figure import Figure

from datarich.figures import marks
from datarich.plotting import style

_MEASURES = {"bias": "Absolute bias", "sd": "Standard deviation"}


def draw(table: pd.DataFrame) -> Figure:
    cells = marks.panels(table)
    figure, axes = style.grid(len(cells), 2, 0.6 + 2.1 * len(cells), sharex=True)
    for number, rows in enumerate(cells):
        for panel, (quantity, label) in zip(axes[number], _MEASURES.items(), strict=True):
            for name, look in marks.ESTIMATORS.items():
                line = rows[(rows["quantity"] == quantity) & (rows["estimator"] == name)]
                panel.errorbar(
                    line["column"],
                    line["value"].abs(),
                    line["mc_se"],
                    label=name.upper(),
                    linewidth=0.6,
                    markersize=2.5,
                    zorder=3 if name == "dr" else 2,
                    **look,
                )
            panel.set_ylabel(label)
            panel.set_ylim(bottom=0)
        axes[number, 0].set_title(f"{style.letter(number)} {marks.panel_title(rows)}")
    for panel in axes[-1]:
        panel.set_xlabel("Column $j$")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    marks.caption(figure, pd.concat(rows[:1] for rows in cells), "Bars are one standard error.")
    return figure
