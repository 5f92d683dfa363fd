"""Figure 4.H.1: each estimator's bias and standard deviation in the first columns."""

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.studies.engine.cell import Cell
from datarich.studies.summaries.claims import Claim, jackknife
from datarich.studies.summaries.panels import ESTIMATORS, check_columns, panels
from datarich.studies.summaries.rows import CellTrials, tidy


def check(cells: list[Cell], columns: int = 50) -> None:
    check_columns(cells, "columns", columns)


def table(trials: pd.DataFrame, columns: int = 50) -> pd.DataFrame:
    parts = []
    for _, cell in panels(trials):
        for name in ESTIMATORS:
            errors = cell.values(f"errors_{name}")[:, :columns]
            labels = {"estimator": name, "column": np.arange(1, columns + 1)}
            parts += [cell.mean("bias", errors, **labels), cell.sd("sd", errors, **labels)]
    return tidy(parts)


def _bias_ratio(errors: Array) -> float:
    dr, rival = np.abs(errors.mean(axis=0)).mean(axis=1)
    return dr / rival


def _sd_ratio(errors: Array) -> float:
    dr, rival = errors.std(axis=0).mean(axis=1)
    return dr / rival


def claims(trials: pd.DataFrame, columns: int = 50) -> list[Claim]:
    def against(cell: CellTrials, rival: str) -> Array:
        return np.stack([cell.values(f"errors_{n}")[:, :columns] for n in ("dr", rival)], axis=1)

    measures = ("bias", "absolute bias", _bias_ratio), ("sd", "standard deviation", _sd_ratio)
    return [
        Claim(
            f"4.H-{key}-{rival}",
            f"DR has a smaller {measure} than {rival.upper()}.",
            "consistently outperforms",
            f"DR's mean over the first {columns} columns, over {rival.upper()}'s",
            [jackknife(where, ratio, against(cell, rival)) for where, cell in panels(trials)],
            high=1,
        )
        for key, measure, ratio in measures
        for rival in ("oi", "ipw")
    ]
