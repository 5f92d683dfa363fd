"""Figure 4.6.2: how often each column's 95% interval covers its average effect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.inference import critical_value
from datarich.studies.engine.cell import Cell
from datarich.studies.summaries.claims import Claim, jackknife
from datarich.studies.summaries.panels import check_columns, panels
from datarich.studies.summaries.rows import CellTrials, tidy

_BRADLEY = (0.925, 0.975)  # Bradley (1978): half to one and a half times the nominal error rate
_VARIANCES = {"estimated": "se", "true": "true_se"}


def check(cells: list[Cell], accepted: Sequence[float] = _BRADLEY) -> None:
    check_columns(cells)


def _covered(cell: CellTrials, variance: str) -> Array:
    margin = critical_value(0.95) * cell.values(_VARIANCES[variance])
    return np.abs(cell.values("errors_dr")) <= margin


def table(trials: pd.DataFrame, accepted: Sequence[float] = _BRADLEY) -> pd.DataFrame:
    """Every panel has the same number of trials, since the spread over columns depends on it."""
    cells = [cell for _, cell in panels(trials)]
    least = min(len(cell.trials) for cell in cells)
    parts = []
    for cell in (replace(cell, trials=cell.trials[:least]) for cell in cells):
        for variance in _VARIANCES:
            covered = _covered(cell, variance)
            spread = covered.mean(axis=0).std()
            columns = np.arange(1, covered.shape[1] + 1)
            parts += [
                cell.mean("mean_coverage", covered.mean(axis=1), variance=variance),
                cell.rows("sd_over_columns", "descriptive", spread, variance=variance),
                cell.share("coverage", covered, variance=variance, column=columns),
            ]
    return tidy(parts)


def claims(trials: pd.DataFrame, accepted: Sequence[float] = _BRADLEY) -> list[Claim]:
    return [
        Claim(
            f"4.6-coverage-{variance}",
            f"With the {variance} variance, intervals have small size distortion at every N.",
            "near 0.95",
            "coverage, mean over columns",
            [jackknife(where, np.mean, _covered(cell, variance)) for where, cell in panels(trials)],
            accepted[0],
            accepted[1],
        )
        for variance in _VARIANCES
    ]
