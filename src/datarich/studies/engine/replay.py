"""Running one trial again from its row of a per-trial table."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from datarich.core.errors import InputError
from datarich.studies.engine import settings
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import Trial, estimate
from datarich.studies.engine.modules import import_study
from datarich.studies.engine.protocol import method_class, setting_names


def _stored(kind: type, row: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the row has. Those added to the study since then keep their defaults."""
    values = {n: None if pd.isna(row[n]) else row[n] for n in setting_names(kind) if n in row}
    parsed = settings.parse(kind, values)
    return {name: getattr(parsed, name) for name in values}


def study_notes(trials: pd.DataFrame) -> list[str]:
    """What the study says of the data of its cells, if anything."""
    study = import_study(trials["study"].iloc[0], "study")
    if not hasattr(study, "notes"):
        return []
    rows = trials.drop_duplicates("cell").to_dict("records")
    found = (note for row in rows for note in study.notes(study.Data(**_stored(study.Data, row))))
    return list(dict.fromkeys(found))


def replay(row: Mapping[str, Any]) -> Trial:
    """Run one stored trial again.

    Args:
        row: A row of `trials.parquet`.

    Returns:
        Its `truth`, `sample` and `results`. If the estimator crashed, `crash` is the exception,
        with its traceback.
    """
    values = {name: v.item() if isinstance(v, np.generic) else v for name, v in dict(row).items()}
    try:
        study = import_study(values["study"], "study")
        data = _stored(study.Data, values)
        if {"method", "definition", "target"} <= values.keys():
            entry, method = json.loads(values["definition"]).values()
        else:
            entry, method = {}, _stored(method_class(study), values)
        truth_seed = int(values["truth_seed"]) if hasattr(study, "draw_truth") else 0
        seeds = values["seed"], truth_seed
        cell = Cell(values["experiment"], study.__name__, data, method, *seeds, entry)
        trial = int(values["trial"])
        same = cell.trial_seed(trial) == values["trial_seed"]
    except KeyError as error:
        raise InputError(f"the row has no column {error}; take it from trials.parquet") from None
    if not same:
        raise InputError(
            "the row's settings do not give its trial_seed: it or its study has changed"
        )
    with threadpool_limits(1):
        return next(estimate(cell, cell.draws([trial])))
