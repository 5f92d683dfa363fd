"""Every file that a sweep publishes beside its trials."""

import io
import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from datarich.core.arrays import Array
from datarich.data.io.tables import to_csv
from datarich.figures import facets, performance, sweep
from datarich.plotting import page, style
from datarich.studies.engine.answers import LEVEL
from datarich.studies.engine.cell import WARNING_COLUMNS
from datarich.studies.engine.randomness import repeated_results
from datarich.studies.engine.replay import study_notes
from datarich.studies.summaries import performance as summaries
from datarich.studies.summaries import sweep as means

_CAPTION = "Performance of the methods, with Monte Carlo standard errors in brackets."
_LATEX_ROWS = 45  # that fit a page


def _images(name: str, figure: Figure) -> dict[str, bytes]:
    """With its caption, which only the report holds."""
    files = {f"{name}.txt": str(figure.get_label()).encode()}
    for kind in ("png", "pdf"):
        buffer = io.BytesIO()
        style.save(figure, buffer, kind)
        figure.set_layout_engine("none")  # Saving it again need not lay it out again.
        files[f"{name}.{kind}"] = buffer.getvalue()
    return files


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    """With a column for each level of the index."""
    return page.table_cells(table.reset_index(list(range(1, table.index.nlevels))))


def _messages(trials: pd.DataFrame, column: str, settings: list[str]) -> dict[str, Any]:
    """Each message of the column in each cell, with its count and the row of its first trial."""
    said = pd.DataFrame(
        {"cell": facets.captions(trials, settings), "note": trials[column], "row": trials.index},
        trials.index,
    )
    groups = said.groupby(["cell", "note"], sort=False)["row"]
    table = groups.agg(trials="size", first_row="first").reset_index("note")
    return page.table_cells(table[["trials", "first_row", "note"]]) | {"total": len(trials)}


def _latex(table: pd.DataFrame) -> str:
    """A table for each page."""
    flat = table.rename(columns=lambda name: name.replace("_over_", " / ")).reset_index()
    starts = range(0, len(flat), _LATEX_ROWS)
    pages = (flat[start : start + _LATEX_ROWS] for start in starts)
    return "\\clearpage\n".join(page.wide_latex(rows, _CAPTION) for rows in pages)


def _of_methods(trials: pd.DataFrame, seconds: Array, entry: Any) -> tuple[Any, Any]:
    cells = summaries.entrants(trials, seconds)
    measures = summaries.measures_of(trials, entry.get("measures", {}))
    level = entry.get("level", LEVEL)
    table = summaries.performance(cells, measures)
    paired = summaries.comparisons(cells, measures)
    data = list(cells[0][0].data)
    shown = performance.wide(table.assign(method=table["label"]), [*data, "method"], "measure")
    files = {
        "performance.csv": to_csv(table).encode(),
        "comparisons.csv": to_csv(paired).encode(),
        "performance.tex": _latex(shown.drop(columns="seconds")).encode(),
    }
    files |= _images("plot", performance.measures_plot(table, level, **entry.get("plot", {})))
    files |= _images("zip", performance.zip_plot(cells, table, level))
    tables = {"performance": _cells(shown)}
    if len(paired):
        tables["comparisons"] = _cells(
            performance.wide(paired, [*data, "method", "versus"], "measure")
        )
    return files, tables


def _of_results(trials: pd.DataFrame, plot: Any) -> tuple[Any, Any]:
    table = means.table(trials)
    files = {"summary.csv": to_csv(table).encode()} | _images("plot", sweep.draw(table, **plot))
    settings = list(table.columns[: table.columns.get_loc("quantity")]) or ["trials"]
    return files, {"summary": _cells(performance.wide(table, settings, "quantity"))}


def sweep_files(
    name: str, trials: pd.DataFrame, seconds: Array, provenance: Mapping[str, Any]
) -> dict[str, bytes]:
    entry = provenance["config"]["sweeps"][name]
    plot = entry.get("plot", {})
    compared = "methods" in entry
    with style.styled():
        files, tables = (
            _of_methods(trials, seconds, entry) if compared else _of_results(trials, plot)
        )
    labels = list(trials.columns[3 : trials.columns.get_loc("seed")].drop("definition", "ignore"))
    varied = facets.varied(trials, labels)
    warning = WARNING_COLUMNS[1]
    counts = trials.groupby("cell").size()
    vectors = [
        n for n in trials.select_dtypes(object) if trials[n].map(pd.api.types.is_list_like).any()
    ]
    html = page.fill(
        __package__,
        "sweep.html",
        name=name,
        entry=entry,
        counts=counts,
        notes=[*repeated_results(trials), *study_notes(trials)],
        tables=tables,
        images={n: page.image_source(b, "png") for n, b in files.items() if n.endswith(".png")},
        captions={n: text.decode() for n, text in files.items() if n.endswith(".txt")},
        vectors=[] if compared else vectors,
        failures=_messages(trials[~trials["converged"].astype(bool)], "note", varied),
        warned=_messages(trials[trials[warning] != ""], warning, varied)
        if warning in trials
        else None,
        level=entry.get("level", LEVEL),
        provenance=provenance,
        config=json.dumps(provenance["config"], indent=1),
    )
    return files | {"report.html": html.encode()}
