"""Figure 3.7.1."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from datarich.figures import marks
from datarich.plotting import style
from datarich.studies.summaries import printed

_ROWS = {
    "interaction_error": r"$\|\hat\Theta - \Theta^\star\|_{2,\infty}$",
    "worst_field_error": r"$\max_i\,\mathrm{MSE}(\hat\theta^{(i)}, \theta^{\star(i)})$",
    "worst_covariate_error": r"$\max_i\,\|\widehat{\Delta v}^{(i)} - \Delta v^{(i)}\|_2^2$",
}


def draw(table: pd.DataFrame) -> Figure:
    counts = np.unique(table["covariates"])
    dims = list(np.unique(table["dim"]))
    sizes = np.unique(table["n"].dropna())
    width = min(style.WIDTH, 1.5 + 2.2 * len(counts))
    figure, axes = style.grid(3, len(counts), 7.6, width, sharex=True, sharey="row")
    for (row, column), panel in np.ndenumerate(axes):
        quantity = list(_ROWS)[row]
        rows = table[table["covariates"] == counts[column]]
        exponents = rows[rows["quantity"] == f"{quantity}_exponent"].set_index("dim")["value"]
        for dim, line in rows[rows["quantity"] == quantity].groupby("dim"):
            label = rf"$\tilde p$ = {dim}"
            label += f": $n^{{{exponents[dim]:z.2f}}}$" if pd.notna(exponents[dim]) else ""
            look = style.series(dims.index(dim))
            marks.power_law(panel, line, "n", exponents[dim], label=label, **look)
        if quantity == "worst_covariate_error":
            baseline = rows[rows["quantity"] == "worst_uncorrected_error"].groupby("n")["value"]
            panel.plot(baseline.mean(), "--", color=style.GREY)
            start = baseline.mean().index[0], baseline.mean().iloc[0]
            panel.annotate("no correction", start, (0, 3), textcoords="offset points", fontsize=7)
            panel.set_xlabel("Units $n$")
        theirs = marks.printed(printed.UNIT_N if row else printed.POPULATION_N)
        letter = style.letter(row * len(counts) + column)
        panel.set_title(f"{letter} $p_v = {counts[column]}$ ({theirs})", fontsize=7.5)
        panel.legend(loc="lower center", ncols=2, handlelength=0.8, columnspacing=0.8)
    for label, panels in zip(_ROWS.values(), axes, strict=True):
        panels[0].set(ylabel=label, yscale="log")
        low, high = panels[0].get_ylim()
        panels[0].set_ylim(low * (low / high) ** 0.25, high)  # room for the legends
        for panel in panels:
            limits = panel.get_ylim()
            style.log_x(panel, sizes)
            style.log_y(panel)
            if (np.log2(sizes) % 1 == 0).all():
                panel.set_xticklabels([f"$2^{{{power:.0f}}}$" for power in np.log2(sizes)])
            panel.set_ylim(limits)
    text = "Points are mean errors, and bars one standard error."
    marks.caption(figure, table[table["quantity"] == "interaction_error"], text)
    return figure
