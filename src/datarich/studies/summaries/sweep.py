"""Any sweep: the mean of each numeric result in each cell."""

import importlib

import numpy as np
import pandas as pd

from datarich.studies.engine.cell import OF_THE_TRIAL, RESERVED
from datarich.studies.engine.protocol import method_class, setting_names
from datarich.studies.summaries.rows import CellTrials, by_cell, tidy


def study_settings(trials: pd.DataFrame, group: str) -> list[str]:
    """The names in the studies' `Data` or `Method`."""
    studies = map(importlib.import_module, trials["study"].unique())
    groups = [study.Data if group == "Data" else method_class(study) for study in studies]
    return list(dict.fromkeys(name for group in groups for name in setting_names(group)))


def data_settings(trials: pd.DataFrame) -> list[str]:
    """With `truth_seed`, where that is an axis."""
    names = study_settings(trials, "Data")
    if "truth_seed" not in trials:
        return names
    shared = trials.groupby(["experiment", "cell"])["truth_seed"].nunique().max() == 1
    return [*names, "truth_seed"] if shared and trials["truth_seed"].nunique() > 1 else names


def table(trials: pd.DataFrame) -> pd.DataFrame:
    """A result that is not finite counts as a failure of that trial, for that result."""
    settings = list(dict.fromkeys([*data_settings(trials), *study_settings(trials, "Method")]))
    numeric = trials.drop(columns=[*RESERVED, *settings, *OF_THE_TRIAL], errors="ignore")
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
