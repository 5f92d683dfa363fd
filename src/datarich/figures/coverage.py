"""Figure 4.6.2."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from datarich.figures import marks
from datarich.plotting import style

_LOOKS = {"estimated": (style.BLUE, "o"), "true": (style.ORANGE, "^")}


def draw(table: pd.DataFrame) -> Figure:
    cells = marks.panels(table)
    height = len(cells) // 2 + 1
    figure, grid = style.grid(height, 2, 0.5 + 2.5 * height, sharey=True)
    axes = grid.ravel()
    summary = axes[len(cells)]
    for number, rows in enumerate(cells):
        for shift, (variance, (color, marker)) in zip((-0.08, 0.08), _LOOKS.items(), strict=True):
            percent = rows[rows["variance"] == variance].set_index("quantity")
            percent = percent.assign(value=100 * percent["value"])
            columns = percent.loc[["coverage"]]
            axes[number].plot(
                columns["column"], columns["value"], marker, color=color, ms=2, mew=0, alpha=0.7
            )
            mean, sd = percent.loc[["mean_coverage", "sd_over_columns"], "value"]
            label = f"{variance.capitalize()} variance" if number == 0 else None
            summary.errorbar(number + shift, mean, sd, fmt=marker, color=color, label=label)
            summary.annotate(
                f"{mean:.1f}",
                (number + shift, mean),
                (4 * np.sign(shift), -1 if shift > 0 else 1),
                textcoords="offset points",
                ha="left" if shift > 0 else "right",
                va="top" if shift > 0 else "bottom",
                fontsize=7,
            )
        title = f"{style.letter(number)} {marks.panel_title(rows)}"
        axes[number].set(title=title, xlabel="Column $j$")
    summary.set_title(f"{style.letter(len(cells))} Mean and standard deviation over columns")
    summary.set_xticks(range(len(cells)), [rows["units"].iloc[0] for rows in cells])
    summary.set(xlabel="Units $N$", xlim=(-0.5, len(cells) - 0.5))
    for panel in axes[: len(cells) + 1]:
        panel.axhline(95, color="black", linewidth=0.7, linestyle="--")
    for panel in grid[:, 0]:
        panel.set_ylabel("Coverage (%)")
    for panel in axes[len(cells) + 1 :]:
        panel.remove()
    figure.legend(loc="outside upper center", ncols=2)
    noise = 100 * np.sqrt(0.95 * 0.05 / table["trials"].min())
    text = f"The dashed line is 95%. A column's Monte Carlo standard error is about {noise:.1f}."
    marks.footnote(figure, pd.concat(rows[:1] for rows in cells), text)
    return figure
