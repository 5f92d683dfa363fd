"""Any sweep: the mean of each numeric result in each cell."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.errors import ConfigError
from datarich.studies.engine.cell import OF_THE_TRIAL, RESERVED
from datarich.studies.engine.measuring import numbers_of, own_statistic
from datarich.studies.engine.protocol import method_class, setting_names
from datarich.studies.summaries.rows import CellTrials, by_cell, tidy
from datarich.studies.summaries.tally import Tally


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


def _means(cell: CellTrials, results: list[str]) -> Iterator[pd.DataFrame]:
    """A result that is not finite counts as a failure of that trial, for that result."""
    for result in results:
        values = cell.trials[[result]].astype(float)
        finite = np.isfinite(values[result])
        usable = CellTrials(cell.labels, values[finite], cell.failed + (~finite).sum())
        yield usable.mean(result, usable.trials[result].to_numpy())
    if not results:
        yield cell.rows("no numeric result", "descriptive", np.nan)


def table(trials: pd.DataFrame) -> pd.DataFrame:
    settings = list(dict.fromkeys([*data_settings(trials), *study_settings(trials, "Method")]))
    numeric = trials.drop(columns=[*RESERVED, *settings, *OF_THE_TRIAL], errors="ignore")
    results = numeric.select_dtypes(["number", "bool"]).columns
    return tidy(rows for cell in by_cell(trials, settings) for rows in _means(cell, list(results)))


def streamed(tally: Tally, own: Mapping[str, Any]) -> pd.DataFrame:
    """The same for a sweep, one cell at a time, with the user's `own` functions of its trials."""
    statistics = {name: own_statistic(call, f"measures.{name}") for name, call in own.items()}
    results = tally.trials.numbers
    for name in set(own) & set(results):
        raise ConfigError(f"measures.{name}", "is the name of one of the study's results")
    settings = tally.cell_settings
    parts: list[pd.DataFrame] = []
    for number, pieces in enumerate(tally.cells()):
        numbers = numbers_of(pieces)
        converged = numbers.pop("converged").astype(bool)
        lacking = np.full(len(converged), np.nan)
        numbers = {name: numbers.pop(name, lacking)[converged] for name in results}
        trials = pd.DataFrame(numbers, range(converged.sum()), copy=False)
        labels = {name: settings[name].iloc[number] for name in settings}
        cell = CellTrials(labels, trials, int((~converged).sum()))
        parts += _means(cell, results)
        for name, statistic in statistics.items():
            found = statistic(numbers)
            value, mc_se = (found.value, found.mc_se) if found else (np.nan, np.nan)
            parts.append(cell.rows(name, "bootstrap", value, mc_se))
    return tidy(parts)
