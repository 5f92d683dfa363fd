"""`--label COLUMN=TEXT`: the names of variables in figures and text."""

from collections.abc import Mapping, Sequence

import pandas as pd

from datarich.core.errors import InputError, suggestion
from datarich.data.io.columns import normal
from datarich.data.panel import Panel

_NAMES = (
    "outcome_name",
    "treatment_name",
    "cluster_name",
    "weight_name",
    "exposure_name",
)


def relabel(
    panel: Panel, labels: Sequence[str], adopted: str | None, subgroups: pd.Series | None = None
) -> dict[str, str]:
    """Rename the panel's variables in place. Returns the column behind each new name."""
    axes = [*panel.units.names, panel.measurements.name]
    others = [*panel.group_names, *([] if subgroups is None else [subgroups.name])]
    known = [str(name) for name in (*(getattr(panel, name) for name in _NAMES), *axes, *others)]
    columns = {
        normal(name): name for name in (*known, *panel.covariate_columns, *panel.row_covariates)
    }
    if adopted is not None:
        columns[normal(adopted)] = panel.treatment_name
    texts = {}
    for label in labels:
        column, _, text = label.partition("=")
        if not text.strip():
            raise InputError(f"a --label is COLUMN=TEXT, not {label!r}")
        if normal(column) not in columns:
            advice = suggestion(column, list(columns.values()))
            raise InputError(
                f"--label names {column!r}, which this analysis does not use; {advice}"
            )
        texts[columns[normal(column)]] = text.strip()
    for name in _NAMES:
        setattr(panel, name, texts.get(getattr(panel, name), getattr(panel, name)))
    names = [texts.get(str(name), name) for name in axes]
    if len(set(names)) < len(set(axes)):
        raise InputError("the unit and the measurement need different labels")
    panel.units = panel.units.set_names(names[:-1])
    panel.measurements = panel.measurements.set_names(names[-1:])
    parts = (str(name).partition(": ") for name in panel.covariate_names)
    panel.covariate_names = [texts.get(name, name) + colon + level for name, colon, level in parts]
    panel.row_covariates = [texts.get(name, name) for name in panel.row_covariates]
    if len(set(panel.covariate_names)) < len(panel.covariate_names):
        raise InputError("two covariates need different labels")
    panel.group_names = [texts.get(name, name) for name in panel.group_names]
    if subgroups is not None:
        axes.append(subgroups.name)
        subgroups.name = texts.get(str(subgroups.name), subgroups.name)
        names.append(subgroups.name)
    return {str(new): str(old) for new, old in zip(names, axes, strict=True)}


def with_columns(table: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """For a file, whose headings stay those of the data."""
    return table.rename_axis([columns.get(str(name), name) for name in table.index.names])
