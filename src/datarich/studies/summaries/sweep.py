"""Any sweep: the mean of each numeric result in each cell."""

import importlib

import numpy as np
import pandas as pd

from datarich.studies.engine.cell import RESERVED
from datarich.studies.engine.protocol import setting_names
from datarich.studies.summaries.rows import CellTrials, by_cell, tidy


def table(trials: pd.DataFrame) -> pd.DataFrame:
    """A result that is not finite counts as a failure of that trial, for that result."""
    studies = map(importlib.import_module, trials["study"].unique())
    groups = [group for study in studies for group in (study.Data, study.Method)]
    settings = list(dict.fromkeys(name for group in groups for name in setting_names(group)))
    numeric = trials.drop(columns=[*RESERVED, *settings, "converged"], errors="ignore")
    results = numeric.select_dtypes(["number", "bool"]).columns
    parts = []
    for cell in by_cell(trials, settings):
        for result in results:
            finite = np.isfinite(cell.trials[result].astype(float))
            usable = CellTrials(cell.labels, cell.trials[finite], cell.failed + (~finite).sum())
            parts.append(usable.mean(result))
        if results.empty:
            parts.append(cell.rows("no numeric result", "descriptive", np.nan))
    return tidy(parts)
