"""Figure 2.1."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datarich.figures import marks
from datarich.plotting import style
from datarich.studies.summaries import printed

_NORMS = {"frobenius": "Frobenius norm", "max": "Maximum norm", "nuclear": "Nuclear norm"}


def _panel(axes: Axes, rows: pd.DataFrame, x: str, by: str, symbols: dict[str, str]) -> None:
    exponents = rows[rows["quantity"] == f"exponent_{x}"].set_index(by)["value"]
    errors = rows[rows["quantity"] == "error"]
    for number, (level, line) in enumerate(errors.groupby(by)):
        label = f"${symbols[by]}$ = {level:,.0f}"
        if pd.notna(exponents[level]):
            label += f": ${symbols[x]}^{{{exponents[level]:.2f}}}$"
        marks.power_law(axes, line, x, exponents[level], label=label, **style.series(number))
    style.log_x(axes, sorted(errors[x].unique()) if x == "dim" else None)
    style.log_y(axes)
    axes.legend(loc="center left", bbox_to_anchor=(0.98, 0.5), handlelength=1, reverse=x == "n")


def draw(table: pd.DataFrame) -> Figure:
    names = table["experiment"].unique()
    figure, axes = style.grid(len(names), 2, 0.2 + 2.3 * len(names), sharey="row")
    for number, (name, (left, right)) in enumerate(zip(names, axes, strict=True)):
        rows = table[table["experiment"] == name]
        symbols = {"n": "n", "dim": "k_1" if rows["model"].iloc[0] == "polynomial" else "p"}
        _panel(left, rows, "n", "dim", symbols)
        _panel(right, rows, "dim", "n", symbols)
        constraint = rows["constraint"].iloc[0]
        titles = [_NORMS.get(constraint, "No constraint")] * 2
        if constraint in printed.FAMILY_DIMENSION:
            titles[0] += f" ({marks.printed(printed.FAMILY_N)})"
            titles[1] += f" ({marks.printed(printed.FAMILY_DIMENSION[constraint])})"
        left.set(title=f"{style.letter(2 * number)} {titles[0]}", xlabel="Samples $n$")
        left.set_ylabel(r"$\|\hat\Theta_n - \Theta^*\|_\mathrm{F}$")
        right.set_title(f"{style.letter(2 * number + 1)} {titles[1]}")
        right.set_xlabel(f"Dimension ${symbols['dim']}$")
    text = "Points are mean errors, and bars one standard error."
    marks.caption(figure, table[table["quantity"] == "error"], text)
    return figure
