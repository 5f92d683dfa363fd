"""Any sweep: each result against one setting, with a line for each value of another."""

import pandas as pd
from matplotlib.figure import Figure

from datarich.core.errors import ConfigError, suggestion
from datarich.figures import marks
from datarich.figures.facets import best_axis, captions, varied
from datarich.figures.facets import draw as draw_facets

_FEW_LINES = 7  # which have a colour each


def draw(
    table: pd.DataFrame,
    x: str | None = None,
    y: str | list[str] | None = None,
    facets: list[str] | None = None,
) -> Figure:
    """By default x is the numeric setting with the most values, and y is every result.

    Settings that are not `facets` make lines. By default the last ones, which are the method's, do
    so while the lines are few.
    """
    settings = list(table.columns[: table.columns.get_loc("quantity")])
    if not settings:
        table = table.assign(setting="none")
        settings = ["setting"]
    x = x or best_axis(table, [name for name in settings if name not in (facets or ())] or settings)
    others = [name for name in varied(table, settings) if name != x]
    known = list(table["quantity"].unique())
    results = [y] if isinstance(y, str) else y or known
    for name in results:
        if name not in known:
            raise ConfigError("plot.y", f"no result {name!r}; {suggestion(name, known)}")
    lines = [name for name in others if name not in (facets or ())]
    while facets is None and len(lines) > 1 and len(table[lines].drop_duplicates()) > _FEW_LINES:
        lines = lines[1:]
    shown = pd.concat([table[table["quantity"] == name] for name in results])
    shown = shown.assign(series=captions(shown, lines))
    figure, note = draw_facets(shown, x, facets or [n for n in others if n not in lines], {})
    cells = shown.sort_values("failed").drop_duplicates(settings, keep="last")
    marks.caption(figure, cells, "Bars are one Monte Carlo standard error.", note)
    return figure
