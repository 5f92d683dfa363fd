"""Running one trial again from its row of a per-trial table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from datarich.core.errors import InputError
from datarich.studies.engine import settings
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.config import import_study
from datarich.studies.engine.protocol import Arrays


@dataclass(frozen=True)
class Trial:
    truth: Arrays
    sample: Arrays
    results: Arrays


def _settings(kind: type, row: Mapping[str, Any]) -> dict[str, Any]:
    # A table stores an unset number as NaN, which alone differs from itself.
    values = {name: row[name] if row[name] == row[name] else None for name in settings.fields(kind)}
    return vars(settings.parse(kind, values))


def replay(row: Mapping[str, Any]) -> Trial:
    """The true parameters, sample and results of the trial in a row of `trials.parquet`."""
    values = {name: v.item() if isinstance(v, np.generic) else v for name, v in dict(row).items()}
    try:
        study = import_study(values["study"], "study")
        data, method = _settings(study.Data, values), _settings(study.Method, values)
        truth_seed = int(values["truth_seed"]) if hasattr(study, "draw_truth") else 0
        cell = Cell(values["experiment"], study.__name__, data, method, values["seed"], truth_seed)
        trial = int(values["trial"])
        same = cell.trial_seed(trial) == values["trial_seed"]
    except KeyError as error:
        raise InputError(f"the row has no column {error}; take it from trials.parquet") from None
    if not same:
        raise InputError(
            "the row's settings do not give its trial_seed: it or its study has changed"
        )
    with threadpool_limits(1):
        truth = cell.draw_truth()
        sample = cell.generate(trial, truth)
        return Trial(truth, sample, cell.estimate(trial, truth, sample))
