"""Every file that a sweep publishes beside its trials."""

import io
import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from datarich.data.io.tables import to_csv
from datarich.figures import facets, marks, paper_table, performance, sweep
from datarich.plotting import page, style
from datarich.studies.engine.answers import LEVEL
from datarich.studies.engine.collect import PARTIAL
from datarich.studies.summaries import performance as summaries
from datarich.studies.summaries import sweep as means
from datarich.studies.summaries.tally import Messages, Tally

_CAPTION = "Performance of the methods, with Monte Carlo standard errors in brackets."
_UNFINISHED = "PARTIAL RESULTS, from an unfinished run."


def _images(name: str, figure: Figure, partial: bool) -> dict[str, bytes]:
    """With its caption, which only the report holds."""
    if partial:
        marks.warn(figure, _UNFINISHED)
    files = {f"{name}.txt": str(figure.get_label()).encode()}
    for kind in ("png", "pdf"):
        buffer = io.BytesIO()
        style.save(figure, buffer, kind)
        files[f"{name}.{kind}"] = buffer.getvalue()
    return files


def _csv(table: pd.DataFrame, partial: bool) -> bytes:
    marked = table.assign(**{PARTIAL: True})[[PARTIAL, *table]] if partial else table
    return to_csv(marked).encode()


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    """With a column for each level of the index."""
    return page.table_cells(table.reset_index(list(range(1, table.index.nlevels))))


def _messages(messages: Messages, cells: pd.Series) -> dict[str, Any]:
    """Each message in each cell, with its count and the row of its first trial."""
    rows = [(cells[cell], *counts, text) for (cell, text), counts in messages.kinds.items()]
    table = pd.DataFrame(rows, columns=["cell", "trials", "first_row", "note"]).set_index("cell")
    return page.table_cells(table) | {"total": messages.total}


def _of_methods(tally: Tally, entry: Any, partial: bool) -> tuple[Any, Any]:
    measures = summaries.measures_of(tally.trials.names, entry.get("measures", {}))
    level = entry.get("level", LEVEL)
    rows = []
    pairs = []
    zips: list[performance.Zips] = []
    for cell in summaries.entrants(tally):
        own, paired = summaries.assessed(cell, measures)
        rows += own
        pairs += paired
        if len(zips) < performance.ZIP_CELLS:
            zips.append(
                (cell[0].data, {each.label: performance.zipped(each.answers) for each in cell})
            )
    table = pd.DataFrame(rows)
    differences = summaries.comparisons_table(pairs, tally.data)
    labelled = table.assign(method=table["label"])
    caption = f"{_UNFINISHED} {_CAPTION}" if partial else _CAPTION
    layout = entry.get("table", {})
    files = {
        "performance.csv": _csv(table, partial),
        "comparisons.csv": _csv(differences, partial),
        "performance.tex": paper_table.latex(labelled, tally.data, caption, **layout).encode(),
    }
    plot = performance.measures_plot(table, level, **entry.get("plot", {}))
    files |= _images("plot", plot, partial)
    files |= _images("zip", performance.zip_plot(zips, table, level), partial)
    shown = paper_table.wide(labelled, [*tally.data, "method"], ["measure"])
    tables = {"performance": _cells(shown)}
    if pairs:
        names = [*tally.data, "method", "versus"]
        tables["comparisons"] = _cells(paper_table.wide(differences, names, ["measure"]))
    return files, tables


def _of_results(tally: Tally, entry: Any, partial: bool) -> tuple[Any, Any]:
    table = means.streamed(tally, entry.get("measures", {}))
    files = {"summary.csv": _csv(table, partial)}
    files |= _images("plot", sweep.draw(table, **entry.get("plot", {})), partial)
    settings = list(table.columns[: table.columns.get_loc("quantity")]) or ["trials"]
    return files, {"summary": _cells(paper_table.wide(table, settings, ["quantity"]))}


def sweep_files(
    name: str, tally: Tally, provenance: Mapping[str, Any], *, partial: bool
) -> dict[str, bytes]:
    entry = provenance["config"]["sweeps"][name]
    compared = "methods" in entry
    with style.styled():
        files, tables = (_of_methods if compared else _of_results)(tally, entry, partial)
    settings = tally.cell_settings
    cells = facets.captions(settings, facets.varied(settings, list(settings)))
    progress = pd.DataFrame({"cell": cells, "finished_trials": tally.counts}).set_index("cell")
    html = page.fill(
        __package__,
        "sweep.html",
        name=name,
        entry=entry,
        counts=tally.counts,
        planned=tally.planned,
        progress=page.table_cells(progress) if partial else None,
        notes=tally.notes(),
        tables=tables,
        images={n: page.image_source(b, "png") for n, b in files.items() if n.endswith(".png")},
        captions={n: text.decode() for n, text in files.items() if n.endswith(".txt")},
        vectors=[] if compared else tally.trials.vectors,
        failures=_messages(tally.failures, cells),
        warned=_messages(tally.warnings, cells) if tally.warnings.total else None,
        level=entry.get("level", LEVEL),
        provenance=provenance,
        config=json.dumps(provenance["config"], indent=1),
    )
    return files | {"report.html": html.encode()}
