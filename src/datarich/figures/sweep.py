"""Any sweep: each result against one setting, with a line for each value of another."""

import pandas as pd
from matplotlib.figure import Figure

from datarich.core.errors import ConfigError, suggestion
from datarich.figures import facets, marks

_FEW_LINES = 7  # which have a colour each


def draw(table: pd.DataFrame, x: str | None = None, y: str | list[str] | None = None) -> Figure:
    """By default x is the numeric setting with the most values, and y is every result.

    The last of the other settings, which are the method's, make lines while those are few. The
    rest make facets.
    """
    settings = list(table.columns[: table.columns.get_loc("quantity")])
    if not settings:
        table = table.assign(setting="none")
        settings = ["setting"]
    x = x or facets.best_axis(table, settings)
    others = [name for name in facets.varied(table, settings) if name != x]
    known = list(table["quantity"].unique())
    results = [y] if isinstance(y, str) else y or known
    for name in results:
        if name not in known:
            raise ConfigError("plot.y", f"no result {name!r}; {suggestion(name, known)}")
    lines = others
    while len(lines) > 1 and len(table[lines].drop_duplicates()) > _FEW_LINES:
        lines = lines[1:]
    shown = pd.concat([table[table["quantity"] == name] for name in results])
    shown = shown.assign(series=facets.captions(shown, lines))
    figure, note = facets.draw(shown, x, [name for name in others if name not in lines], {})
    cells = shown.sort_values("failed").drop_duplicates(settings, keep="last")
    marks.caption(figure, cells, "Points are means, and bars one Monte Carlo standard error.", note)
    return figure
