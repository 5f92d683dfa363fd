"""Checking what a sweep asks of its measures, its table and its plot, before any trial is run."""

from collections.abc import Iterable, Mapping
from typing import Any

from datarich.core.errors import listing, suggestion
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.measuring import own_measure
from datarich.studies.engine.protocol import require
from datarich.studies.measures import EXTRA, MEASURES


def _known(names: Iterable[str], known: list[str], kind: str, key: str) -> None:
    for name in names:
        require(name in known, key, f"no {kind} {name!r}; {suggestion(name, known)}")


def check_sweep(key: str, entry: Mapping[str, Any], cells: list[Cell]) -> None:
    """`key` is its place in the config. Only the trials can show the names of their results."""
    compared = "methods" in entry
    for setting in ("level", "table"):
        require(
            compared or setting not in entry, f"{key}.{setting}", "is for a sweep with `methods`"
        )
    own = entry.get("measures", {})
    for name, call in own.items():
        place = f"{key}.measures.{name}"
        taken = compared and name in (*MEASURES, "seconds")
        require(not taken, place, "is the name of a built-in measure")
        problem = "a function of each trial is for a sweep with `methods`; use {of_cell: function}"
        require(compared or not isinstance(call, str), place, problem)
        own_measure(call, place)
    settings = [*cells[0].data, *(["method"] if compared else cells[0].method)]
    settings += ["truth_seed"] if len({cell.truth_seed for cell in cells}) > 1 else []
    plot = entry.get("plot", {})
    table = entry.get("table", {})
    _known([plot["x"]] if "x" in plot else [], settings, "setting", f"{key}.plot.x")
    _known(plot.get("facets", ()), settings, "setting", f"{key}.plot.facets")
    require(plot.get("x") not in plot.get("facets", ()), f"{key}.plot.facets", "has the x axis")
    for side in ("rows", "columns"):
        _known(table.get(side, ()), [*settings, "measure"], "setting", f"{key}.table.{side}")
    both = set(table.get("rows", ())) & set(table.get("columns", ()))
    require(not both, f"{key}.table", f"has {listing(sorted(both))} in both rows and columns")
    named = {"plot.y": plot.get("y", ()), "table.measures": table.get("measures", ())}
    for place, names in named.items() if compared else ():
        plain = (name for name in names if not name.startswith(EXTRA))
        _known(plain, [*MEASURES, *own, "seconds"], "measure", f"{key}.{place}")
