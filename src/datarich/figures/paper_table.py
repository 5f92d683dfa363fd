"""Values with their errors, laid out in the rows and columns that a paper would print."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from datarich.core.errors import ConfigError, suggestion
from datarich.figures import facets
from datarich.plotting import page

_ROWS = 45  # that fit a page


def with_error(value: float, mc_se: float) -> str:
    """To the first digit of its error, or to two where that digit is 1 or 2."""
    if not np.isfinite(value):
        return "" if np.isnan(value) else "infinite"
    if not 1e-12 * abs(value) < mc_se < np.inf:  # Less is only rounding.
        return f"{value:.3g}"
    if mc_se < 3e-5 * abs(value):  # The tables keep six digits.
        return f"{value:.6g} ({mc_se:.1g})"
    places = max(0, -int(np.floor(np.log10(mc_se / 3))))
    return f"{round(value, places) + 0:.{places}f} ({mc_se:.{places}f})"


def _pivoted(table: pd.DataFrame, rows: list[str], columns: list[str]) -> pd.DataFrame:
    """Each name's values are in their first order, and nested in those of the name before."""
    cells = table[[*rows, *columns]].astype(object).map(facets.text)
    texts = pd.Series(list(map(with_error, table["value"], table["mc_se"])), cells.index)
    places = cells.apply(lambda values: pd.factorize(values)[0])
    down, across = (
        cells.loc[places.sort_values(names).index].set_index(names).index.unique()
        for names in (rows, columns)
    )
    result = texts.set_axis(cells.set_index([*rows, *columns]).index).unstack(columns)
    result = result.reindex(index=down, columns=across).fillna("")
    return result.loc[:, (result != "").any()]


def wide(table: pd.DataFrame, rows: list[str], columns: list[str]) -> pd.DataFrame:
    """As text. `rows` that do not vary and empty columns are left out."""
    index = facets.varied(table, rows) or rows[-1:]
    return _pivoted(table, index, columns).rename_axis(columns=None)


def latex(
    table: pd.DataFrame,
    data: list[str],
    caption: str,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    measures: Sequence[str] = (),
) -> str:
    """A LaTeX table for each page, of the performance's `measures`.

    `rows` and `columns` name settings of the `data`, "method" and "measure". What varies and is in
    neither comes first among the rows, but for the measure, which comes last among the columns.
    """
    known = list(table["measure"].unique())
    for name in measures:
        if name not in known:
            raise ConfigError("table.measures", f"no measure {name!r}; {suggestion(name, known)}")
    chosen = measures or [name for name in known if name != "seconds"]
    table = pd.concat([table[table["measure"] == name] for name in chosen], ignore_index=True)
    table["measure"] = table["measure"].str.replace("_over_", " / ")
    named = [*rows, *columns]
    down = [*(n for n in facets.varied(table, [*data, "method"]) if n not in named), *rows]
    across = [*columns, *(["measure"] if "measure" not in named else [])]
    stated = table.assign(_blank="")
    for name in set(across) & set(data):
        stated[name] = facets.captions(table, [name])
    down = down or ["_blank" if "method" in across else "method"]
    shown = _pivoted(stated, down, across or ["_blank"])
    shown = shown.rename_axis(index=[name.replace("_blank", "") for name in down])
    pages = (shown[start : start + _ROWS] for start in range(0, len(shown), _ROWS))
    return "\\clearpage\n".join(page.wide_latex(part, caption) for part in pages)
