"""The mean path of some treated units against its counterfactual, for a plot."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.data.indexes import mark, names
from datarich.effects.tables import within_window

_OUTCOMES = ("observed", "untreated", "lower", "upper")
_LEAST_SHARE = 0.1  # of the units, without which an event time's mean is of other units altogether


def _means(cells: pd.DataFrame, places: Array, labels: pd.Index) -> pd.DataFrame:
    """Of the cells that have a counterfactual or, at a place where none has, of all."""
    known = cells["gap"].notna()
    weights = cells.get("weight", 1.0) * (known | ~known.groupby(places).transform("any"))
    columns = ["treated", *_OUTCOMES]
    sums = cells[columns].mul(weights, axis=0).groupby(places).sum(min_count=1)
    table = sums.div(weights.groupby(places).sum(), axis=0).astype(float)
    return table.reindex(range(len(labels))).set_axis(labels)


def _aligned(cells: pd.DataFrame, unit: Array) -> pd.DataFrame:
    """With every unit moved to their mean level before adoption.

    Event times hold different units, whose levels would otherwise show as jumps in the mean.
    """
    levels = cells["observed"].mask(cells["treated"]).groupby(unit).transform("mean")
    weights = cells.get("weight", 1.0) * levels.notna()
    shift = (levels * weights).sum() / weights.sum() - levels
    return cells.assign(**{name: cells[name] + shift for name in _OUTCOMES})


def mean_paths(
    fit: Any,
    starts: Array | None,
    units: Iterable[Any] | None,
    cohort: Any,
    level: float,
    window: tuple[int, int] | None,
) -> pd.DataFrame:
    """By measurement or, if the units have different `starts` of adoption, by event time."""
    panel = fit.panel
    if cohort is not None:
        if starts is None or units is not None:
            raise InputError("a cohort is for staggered adoption, and takes the place of units")
        chosen: Any = mark(panel.measurements, cohort, "measurements")
        units = np.isin(starts, np.flatnonzero(chosen))
    cells = fit.paths(units, level=level)
    unit = panel.units.get_indexer(cells.index.droplevel(-1))
    times = panel.measurements.get_indexer(cells.index.get_level_values(-1))
    count = len(set(unit))
    by = "measurement"
    if starts is None or len(set(starts[unit])) == 1:
        table = _means(cells, times, panel.measurements)
        if starts is not None:
            since = panel.positions - panel.positions[starts[unit[0]]]
            table = table[np.isin(since, within_window(pd.DataFrame(index=since), window).index)]
    else:
        by = "event_time"
        since = panel.positions[times] - panel.positions[starts[unit]]
        labels, places, sizes = np.unique(since, return_inverse=True, return_counts=True)
        table = _means(_aligned(cells, unit), places, pd.Index(labels, name=by))
        table = within_window(table[sizes >= _LEAST_SHARE * sizes.max()], window)
    if count > 1 and not panel.observations().on_off:
        table = table.assign(lower=np.nan, upper=np.nan)
    elif count > 1:  # The interval is then the mean effect's, where all are treated.
        effects = fit.table(by, "att", level=level, units=units).reindex(table.index)
        margin = (effects["upper"] - effects["estimate"]).where(table["treated"] > 1 - 1e-9)
        table = table.assign(lower=table["untreated"] - margin, upper=table["untreated"] + margin)
    one = names(panel.units[unit[:1]])[0]
    aligned = ", aligned at their earlier levels" if by == "event_time" else ""
    rows = panel.observations()
    changed = starts is not None and rows.of_units(rows.treatments)[unit].all()
    verb = "change" if changed else "are treated"
    table.attrs["title"] = one if count == 1 else f"Mean of the {count:,} that {verb}{aligned}"
    table.attrs["by"] = by
    table.attrs["changed"] = changed
    return table
