"""Figures 4.3.2 and 4.6.1: the distribution of one column's errors.

The thesis does not say which column it shows, so its claims are judged over all of them.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.studies.engine.cell import Cell
from datarich.studies.summaries.claims import Claim, Measure, jackknife
from datarich.studies.summaries.panels import ESTIMATORS, check_columns, panels
from datarich.studies.summaries.rows import CellTrials, tidy

Column = int | Mapping[str, int] | None  # one for all experiments, or one for each
# In true standard deviations, so that every run has the same bins.
_EDGES = np.r_[-np.inf, np.arange(-5, 5.1, 0.25), np.inf]


def _stated(column: Column, experiment: str) -> int | None:
    return column.get(experiment) if isinstance(column, Mapping) else column


def check(cells: list[Cell], column: Column = None) -> None:
    for cell in cells:
        stated = _stated(column, cell.experiment)
        check_columns([cell], "column", 1 if stated is None else stated)
    check_columns(cells)


def _median_column(cell: CellTrials) -> int:
    """That whose biases of OI and IPW, in true standard deviations, are nearest their medians."""
    errors = np.stack([cell.values(f"errors_{name}") for name in ("oi", "ipw")])
    biases = np.abs(errors.mean(axis=1)) / cell.values("true_se")[0]
    return 1 + int(np.hypot(*(biases - np.median(biases, axis=1, keepdims=True))).argmin())


def _column_rows(cell: CellTrials, column: int) -> pd.DataFrame:
    errors = {name: cell.values(f"errors_{name}")[:, column - 1] for name in ESTIMATORS}
    true_sd = cell.values("true_se")[0, column - 1]
    bins = np.digitize(errors["dr"] / true_sd, _EDGES[1:-1])[:, None]
    inside = bins == np.arange(len(_EDGES) - 1)
    parts = [
        cell.rows("true_sd", "exact", true_sd, column=column),
        cell.sd("sd_dr", errors["dr"], column=column),
        *(cell.mean(f"bias_{name}", errors[name], column=column) for name in ESTIMATORS),
        cell.share("bin", inside, column=column, from_sds=_EDGES[:-1], to_sds=_EDGES[1:]),
    ]
    return pd.concat(parts)


def table(trials: pd.DataFrame, column: Column = None) -> pd.DataFrame:
    """With no `column`, the trials choose it, so its rows cannot be compared across runs."""
    parts = []
    for _, cell in panels(trials):
        stated = _stated(column, cell.labels["experiment"])
        rows = _column_rows(cell, stated or _median_column(cell))
        parts.append(rows if stated else rows.assign(statistic="descriptive"))
        for name in ESTIMATORS:
            errors = cell.values(f"errors_{name}")
            parts += [
                cell.rows(f"typical_bias_{name}", "descriptive", _rms(errors)),
                cell.mean(f"mse_{name}", np.mean(errors**2, axis=1)),
            ]
    return tidy(parts)


def _rms(errors: Array) -> float:
    """The root mean square of the columns' biases, less what Monte Carlo noise adds to it."""
    squares = errors.mean(axis=0) ** 2 - errors.var(axis=0, ddof=1) / len(errors)
    return np.sqrt(max(squares.mean(), 0))


def _over_columns(where: str, statistic: Callable[[Array], Array], errors: Array) -> Measure:
    """The root mean square of each column's statistic, free of Monte Carlo noise.

    Squaring an estimate would add its variance. The product of two halves' estimates does not.
    """
    pairs = errors[: len(errors) // 2 * 2].reshape(-1, 2, errors.shape[1])
    square = jackknife(where, lambda pairs: statistic(pairs).prod(axis=0).mean(), pairs)
    root = np.sqrt(np.maximum(square.value, 0))
    return Measure(where, root, np.sqrt(root**2 + square.se) - root, square.df)


def _skewness(errors: Array) -> Array:
    centred = errors - errors.mean(axis=0)
    return (centred**2 * centred).mean(axis=0) / (centred**2).mean(axis=0) ** 1.5


def _excess_kurtosis(errors: Array) -> Array:
    squares = (errors - errors.mean(axis=0)) ** 2
    return (squares**2).mean(axis=0) / squares.mean(axis=0) ** 2 - 3


def claims(trials: pd.DataFrame, column: Column = None) -> list[Claim]:
    found: dict[str, list[Measure]] = {name: [] for name in (*ESTIMATORS, "skew", "tails", "sd")}
    ranks = []
    for where, cell in panels(trials):
        errors = {n: cell.values(f"errors_{n}") / cell.values("true_se")[0] for n in ESTIMATORS}
        for name in ESTIMATORS:
            found[name].append(_over_columns(where, lambda e: e.mean(axis=0), errors[name]))
        found["skew"].append(_over_columns(where, _skewness, errors["dr"]))
        found["tails"].append(_over_columns(where, _excess_kurtosis, errors["dr"]))
        found["sd"].append(
            jackknife(where, lambda e: np.sqrt(e.var(axis=0, ddof=1).mean()), errors["dr"])
        )
        ranks.append((cell.labels["rank_propensity"], cell.labels["rank_outcome"]))

    at = "At ranks " + " and ".join(f"({p}, {t})" for p, t in ranks) + ","
    name = "4.6-ranks-" + "-".join(f"{p}.{t}" for p, t in ranks)
    rms = "root mean square over columns"
    bias = f"bias in true standard deviations, {rms}"
    statements = {
        "dr": ("DR has minimal bias.", "minimal", bias, -np.inf, 0.25),
        "oi": ("OI's bias is not negligible.", "non-negligible", bias, 0.25, np.inf),
        "ipw": ("IPW's bias is not negligible.", "non-negligible", bias, 0.25, np.inf),
        "skew": ("DR's errors are symmetric.", "Gaussian", f"skewness, {rms}", -np.inf, 0.5),
        "tails": ("DR's tails are Gaussian.", "Gaussian", f"excess kurtosis, {rms}", -np.inf, 1),
        "sd": (
            "DR's errors have the spread of Theorem 4.2.",
            "ratio 1",
            f"standard deviation over the theorem's, {rms}",
            0.9,
            1.1,
        ),
    }
    return [
        Claim(f"{name}-{key}", f"{at} {statement}", thesis, quantity, found[key], low, high)
        for key, (statement, thesis, quantity, low, high) in statements.items()
    ]
