"""Any sweep: a panel for each result, against one setting, with a line for each of the others."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from datarich.core.errors import ConfigError, suggestion
from datarich.figures import marks
from datarich.plotting import style

MAX_LEGEND = 24


def _is_number(values: pd.Series) -> bool:
    return is_numeric_dtype(values) and not is_bool_dtype(values) and values.notna().all()


def _spans_decades(values: pd.Series) -> bool:
    return values.min() > 0 and values.max() >= 8 * values.min()


def _text(value: object) -> str:
    return (
        "unset" if pd.isna(value) else style.plain(f"{value:g}" if type(value) is float else value)
    )


def _panel(axes: Axes, rows: pd.DataFrame, x: str, others: list[str]) -> None:
    numeric = _is_number(rows[x])
    levels = list(dict.fromkeys(map(_text, rows[x])))
    lines = list(rows.groupby(others, dropna=False, sort=False)) if others else [((), rows)]
    for number, (values, line) in enumerate(lines):
        label = ", ".join(f"{n} = {_text(v)}" for n, v in zip(others, values, strict=True))
        line = line.sort_values(x) if numeric else line
        dodge = 0.4 * ((number + 0.5) / len(lines) - 0.5)
        at = line[x] if numeric else [levels.index(_text(value)) + dodge for value in line[x]]
        look = style.series(number)
        look.update(label=label, linestyle="-" if numeric else "")
        axes.errorbar(at, line["value"], line["mc_se"], elinewidth=0.8, **look)
    if not numeric:
        axes.set_xticks(range(len(levels)), levels)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif _spans_decades(rows[x]):
        style.log_x(axes, np.unique(rows[x]) if len(levels) <= 7 else None)
    if _spans_decades(rows["value"]):
        style.log_y(axes)
    axes.set(xlabel=style.plain(x), ylabel=style.plain(rows["quantity"].iloc[0]))


def draw(table: pd.DataFrame, x: str | None = None, y: str | list[str] | None = None) -> Figure:
    """By default x is the numeric setting with the most values, and y is every result."""
    settings = list(table.columns[: table.columns.get_loc("quantity")])
    if not settings:
        table = table.assign(setting="none")
        settings = ["setting"]
    sizes = {name: table[name].nunique(dropna=False) for name in settings}
    x = x or max(settings, key=lambda n: (sizes[n] > 1, _is_number(table[n]), sizes[n]))
    others = [name for name in settings if sizes[name] > 1 and name != x]
    known = list(table["quantity"].unique())
    results = [y] if isinstance(y, str) else y or known
    for name in results:
        if name not in known:
            raise ConfigError("plot.y", f"no result {name!r}; {suggestion(name, known)}")

    columns = 1 if len(results) == 1 else 2
    rows = -(-len(results) // columns)
    figure, axes = style.grid(rows, columns, 1.0 + 2.4 * rows, 5.0 if columns == 1 else style.WIDTH)
    for panel, name in zip(axes.flat, results, strict=False):
        _panel(panel, table[table["quantity"] == name], x, others)
    for panel in np.ravel(axes)[len(results) :]:
        panel.remove()
    handles, labels = axes[0, 0].get_legend_handles_labels()
    text = "Points are means, and bars one Monte Carlo standard error."
    if len(labels) > MAX_LEGEND:
        text += f" The {len(labels)} lines are too many to name: see summary.csv."
    elif others:
        ncols = max(1, int(14 * figure.get_figwidth() / (8 + max(map(len, labels)))))
        figure.legend(handles, labels, loc="outside upper center", ncols=ncols)
    shown = table[table["quantity"].isin(results)].sort_values("failed")
    marks.footnote(figure, shown.drop_duplicates(settings, keep="last"), text)
    return figure
