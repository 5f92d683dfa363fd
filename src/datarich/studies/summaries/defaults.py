"""How the default estimators fare on each design, beside their targets."""

import dataclasses
import importlib
from collections.abc import Callable

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import ConfigError
from datarich.studies.summaries.claims import jackknife
from datarich.studies.summaries.rows import CellTrials, by_cell, tidy

_SIZE = ("units", "measurements", "periods")
_USUAL = 0.75  # A default that more than this share of the cells have goes unsaid.


def _rmse_ratio(results: Array) -> float:
    error, oracle = results.mean(axis=0)
    return np.sqrt(error / oracle)


def _se_ratio(results: Array) -> float:
    variance, error, bias = results.mean(axis=0)
    return np.sqrt(variance / (error - bias**2))


_RATIOS: dict[str, tuple[Callable[[Array], float], tuple[str, ...]]] = {
    "rmse": (_rmse_ratio, ("{}_mse", "oracle_variance")),
    "efficiency": (lambda results: _rmse_ratio(results) ** 2, ("{}_mse", "oracle_variance")),
    "se": (_se_ratio, ("{}_variance", "{}_mse", "{}_bias")),
}


def _describe(row: pd.Series, cells: pd.DataFrame) -> str:
    """The panel's size, and each setting that tells this row from the other `cells`."""
    study = importlib.import_module(row["study"])
    sizes = [f"{row[name]:.0f}" for name in _SIZE if name in row and pd.notna(row[name])]
    words = [" x ".join(sizes)]
    for field in (*dataclasses.fields(study.Data), *dataclasses.fields(study.Method)):
        value = row[field.name]
        if field.name in _SIZE or pd.isna(value):
            continue
        share = (cells[field.name].dropna() == value).mean()
        if value == field.default and share > _USUAL:
            continue
        name = field.name.replace("_", " ")
        if isinstance(value, str):
            words.append(value)
        elif isinstance(field.default, bool):
            words.append(name if value else f"not {name}")
        else:
            words.append(f"{name} {value:g}")
    return ", ".join(filter(None, words))


def _measure(cell: CellTrials, quantity: str) -> pd.DataFrame | None:
    """A result's mean, or the ratio that a name such as ate_rmse stands for."""
    name, _, kind = quantity.rpartition("_")
    statistic, inputs = _RATIOS.get(kind, (None, (quantity,)))
    columns = [column.format(name) for column in inputs]
    missing = [column for column in columns if column not in cell.trials]
    if missing:
        raise ConfigError("options.targets", f"no study has the result {missing[0]!r}")
    if len(cell.trials) and cell.trials[columns].isna().all(axis=None):
        return None
    # A refused row has no error or coverage, and is counted by a quantity of its own.
    cell = dataclasses.replace(cell, trials=cell.trials.dropna(subset=columns))
    if statistic is None or cell.trials.empty:
        return cell.mean(quantity)
    ratio = jackknife("", statistic, cell.trials[columns].to_numpy(float))
    return cell.rows(quantity, "mean", ratio.value, ratio.se)


def table(trials: pd.DataFrame, targets: dict[str, list[float | None]]) -> pd.DataFrame:
    """`targets` maps each quantity to its least and greatest acceptable values."""
    firsts = trials.groupby(["experiment", "cell"], sort=False).head(1)
    parts = []
    for cell, (_, first) in zip(by_cell(trials, ["experiment"]), firsts.iterrows(), strict=True):
        for quantity, (low, high) in targets.items():
            rows = _measure(cell, quantity)
            if rows is not None:
                parts.append(
                    rows.assign(design=_describe(first, firsts), target_low=low, target_high=high)
                )
    return tidy(parts)
