"""Self-contained HTML pages."""

import base64
import io
import warnings
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from datarich.plotting import style
from datarich.plotting.estimates import intervals, names

MAX_ROWS = 200  # of a table in a page; its CSV file has all


def image_source(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def figure_source(figure: Figure) -> str:
    """As SVG, whose text the browser draws, so that labels in any script are legible."""
    buffer = io.BytesIO()
    with style.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # from Matplotlib's own font
        style.save(figure, buffer, "svg")
    return image_source(buffer.getvalue(), "svg+xml")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        if np.isinf(value):
            return "∞"
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return str(value)


def table_cells(table: pd.DataFrame) -> dict[str, Any]:
    """The first rows as text, for the macro in table.html."""
    rows = zip(
        names(table.index[:MAX_ROWS]), table[:MAX_ROWS].to_dict("split")["data"], strict=True
    )
    return {
        "head": [
            ", ".join(map(str, table.index.names)),
            *(name.replace("_", " ") for name in table),
        ],
        "rows": [[name, *map(_cell, row)] for name, row in rows],
        "count": len(table),
    }


def section(table: pd.DataFrame, label: str | None, *, ranked: bool = False) -> dict[str, Any]:
    """A table's cells as text, its picture if it has a `label`, and its reasons for having none."""
    answered = table["estimate"].notna()
    drawn = table[answered].sort_values("estimate") if ranked else table
    return table_cells(table) | {
        "answered": int(answered.sum()),
        "reasons": table.loc[~answered, "note"]
        .str.replace(r": \d.*", "", regex=True)
        .value_counts()
        .to_dict(),
        "image": figure_source(intervals(drawn, label))
        if label and answered.any() and len(table) > 1
        else None,
    }


def fill(package: str, template: str, **values: Any) -> str:
    """One of the package's templates, with every value escaped unless it is marked as safe."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template(template).render(values)
