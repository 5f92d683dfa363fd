"""The plots of fitted families and graphs."""

import numpy as np
from matplotlib.figure import Figure

from datarich.core.arrays import Array
from datarich.family.graph.scales import MAX_LEVELS
from datarich.plotting import style

MAX_PANELS = 15


def _correlations(x: Array) -> Array:
    z = (x - x.mean(axis=0)) / x.std(axis=0).clip(min=1e-150)
    return (z.T @ z / len(z))[np.triu_indices(x.shape[1], 1)]


def against_model(data: Array, draws: Array, variables: list[str]) -> Figure:
    """Histograms of the first variables, then each pair's correlation in both."""
    shown = min(len(variables), MAX_PANELS)
    count = shown + (len(variables) > 1)
    columns = min(count, 4)
    rows = -(-count // 4)
    with style.styled():
        figure, axes = style.grid(
            rows, columns, 0.4 + 1.9 * rows, min(style.WIDTH, 2.6 * columns + 0.6)
        )
        for panel, name, seen, drawn in zip(
            axes.flat, variables[:shown], data.T, draws.T, strict=False
        ):
            levels = np.unique(np.r_[seen, drawn])
            if len(levels) <= MAX_LEVELS:
                shares = [(values[:, None] == levels).mean(axis=0) for values in (seen, drawn)]
                panel.bar(range(len(levels)), shares[0], color=style.SKY, label="Data")
                panel.plot(shares[1], "o", color="black", label="Model")
                panel.set_xticks(range(len(levels)), [f"{level:g}" for level in levels])
            else:
                edges = np.linspace(levels[0], levels[-1], 25)
                shares = [np.histogram(values, edges)[0] / len(values) for values in (seen, drawn)]
                panel.stairs(shares[0], edges, fill=True, color=style.SKY, label="Data")
                panel.stairs(shares[1], edges, color="black", label="Model")
            panel.set(xlabel=style.plain(name), ylabel="Share of rows")
        if count > shown:
            panel = axes.flat[shown]
            panel.axline((0, 0), slope=1, color=style.GREY, linewidth=0.6)
            panel.plot(_correlations(draws), _correlations(data), "o", color=style.BLUE)
            panel.set(xlabel="Correlation in the model", ylabel="In the data")
        for panel in axes.flat[count:]:
            panel.remove()
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
