"""Self-contained HTML pages."""

import base64
import io
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from datarich.core.errors import listing
from datarich.core.words import digits_within, table_number
from datarich.data.indexes import names
from datarich.plotting import style
from datarich.plotting.estimates import by_size, intervals

MAX_ROWS = 200  # of a table in a page; its CSV file has all
_MISSING_GLYPH = r"Glyph (\d+) .*missing"  # Matplotlib's warning, with the character's code
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # which would be read as options of the row before
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def image_source(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def figure_source(figure: Figure) -> str:
    """As SVG, whose text the browser draws, so that labels in any script are legible."""
    buffer = io.BytesIO()
    with style.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        style.save(figure, buffer, "svg")
    return image_source(buffer.getvalue(), "svg+xml")


def pdf(figures: Iterable[Figure]) -> tuple[bytes, str]:
    """With a page for each, and a sentence on any characters that no font could draw."""
    from matplotlib.backends.backend_pdf import PdfPages

    buffer = io.BytesIO()
    with style.styled(), warnings.catch_warnings(record=True, action="always") as caught:
        with PdfPages(buffer, metadata={"CreationDate": None}) as pages:
            for figure in figures:
                style.lay_out(figure)
                pages.savefig(figure, dpi=200)
        font = FontProperties().get_name()
    matches = (re.match(_MISSING_GLYPH, str(warning.message)) for warning in caught)
    lacking = dict.fromkeys(chr(int(match[1])) for match in matches if match)
    advice = (
        f"The font {font} lacks {listing(map(repr, lacking))}, which the PDF figures show as "
        "boxes. Name a font that has them under font.family in your matplotlibrc."
    )
    return buffer.getvalue(), advice if lacking else ""


def _escaped(text: Any) -> str:
    return str(text).translate(_LATEX)


def _latex_cell(value: Any, digits: int) -> str:
    if not isinstance(value, float):
        return _escaped(value)
    if np.isnan(value):
        return ""
    text = table_number(value, digits, zeros=True).replace(",", "{,}")
    return "$" + re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text) + "$"


def _latex_row(name: Any, estimate: float, se: float, lower: float, upper: float) -> list[str]:
    digits = digits_within(estimate, upper - lower, 3)
    ends = (_latex_cell(end, digits) for end in (lower, upper))
    label = rf"\raggedright {_escaped(name)}"
    return [label, _latex_cell(estimate, digits), _latex_cell(se, 3), *ends]


def estimates_latex(table: pd.DataFrame, caption: str, label: str) -> str:
    """A `table` environment, which needs booktabs. The caption gains the reason for any blank."""
    reasons = dict.fromkeys(table.loc[table["se"].isna(), "note"].str.rstrip("."))
    if reasons:
        caption += f" Where blank: {'; '.join(reasons)}."
    rows = table[["estimate", "se", "lower", "upper"]].itertuples()
    lines = [
        "\\begin{table}",
        "\\centering",
        f"\\caption{{{_escaped(caption)}}}",
        f"\\label{{{label}}}",
        *_tabular(
            r"p{0.45\linewidth}rrrr",  # in which a long label wraps
            [" & Estimate & SE & Lower & Upper \\\\"],
            itertools.starmap(_latex_row, rows),
        ),
        "\\end{table}",
    ]
    return "\n".join([*lines, ""])


def _tabular(alignment: str, headings: Iterable[str], rows: Iterable[list[str]]) -> list[str]:
    return [
        f"\\begin{{tabular}}{{{alignment}}}",
        "\\toprule",
        *headings,
        "\\midrule",
        *(" & ".join(row) + " \\\\" for row in rows),
        "\\bottomrule",
        "\\end{tabular}",
    ]


def _headings(columns: pd.Index, labels: list[str]) -> Iterator[str]:
    """A line for each level, in which a heading spans the columns under it."""
    names = [name if isinstance(name, tuple) else (name,) for name in columns]
    for depth in range(1, columns.nlevels):
        cells = [""] * len(labels)
        rules = []
        at = len(labels) + 1
        for name, group in itertools.groupby(name[:depth] for name in names):
            span = len(list(group))
            cells.append(f"\\multicolumn{{{span}}}{{c}}{{{_escaped(name[-1])}}}")
            rules.append(f"\\cmidrule(lr){{{at}-{at + span - 1}}}")
            at += span
        yield f"{' & '.join(cells)} \\\\ {' '.join(rules)}"
    yield " & ".join(map(_escaped, [*labels, *(name[-1] for name in names)])) + " \\\\"


def wide_latex(table: pd.DataFrame, caption: str) -> str:
    """Text, scaled down if it is wider than the page. It needs graphicx too."""
    labels = table.index.to_frame(index=False)
    rows = np.column_stack([labels, table])
    cells = ([re.sub(r"^-(?=\d)", "$-$", _escaped(text)) for text in row] for row in rows)
    body = "\n".join(_tabular("r" * rows.shape[1], _headings(table.columns, list(labels)), cells))
    width = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
    return (
        f"\\begin{{table}}\n\\centering\n\\caption{{{_escaped(caption)}}}\n"
        f"\\resizebox{{{width}}}{{!}}{{%\n{body}}}\n\\end{{table}}\n"
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        if np.isinf(value):
            return "∞"
        return "" if np.isnan(value) else table_number(value)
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


def has_number(table: pd.DataFrame) -> pd.Series:
    """Whether each row has a value in its table's main column."""
    main = table.filter(["estimate", "untreated", "rmse"])
    return (table.filter(["weight"]) if main.empty else main).notna().any(axis=1)


def reasons(table: pd.DataFrame, *said: str) -> dict[str, int]:
    """How many rows lack an estimate for each reason, but those that were `said` already."""
    notes = table.loc[~has_number(table), "note"]
    return notes[~notes.isin(said)].str.replace(r": \d.*", "", regex=True).value_counts().to_dict()


def section(table: pd.DataFrame, label: str | None, *, ranked: bool = False) -> dict[str, Any]:
    """A table's cells as text, its picture if it has a `label`, and its reasons for having none."""
    answered = table["estimate"].notna()
    drawn = by_size(table) if ranked else table
    return table_cells(table) | {
        "answered": int(answered.sum()),
        "reasons": reasons(table),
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
