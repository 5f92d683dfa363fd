"""Running one trial again from its row of a per-trial table."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from datarich.core.errors import InputError
from datarich.studies.engine import settings
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import Trial, estimate, failure
from datarich.studies.engine.isolation import isolated
from datarich.studies.engine.modules import import_study
from datarich.studies.engine.protocol import method_class, setting_names


def _stored(kind: type, row: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the row has. Those added to the study since then keep their defaults."""
    values = {n: None if pd.isna(row[n]) else row[n] for n in setting_names(kind) if n in row}
    parsed = settings.parse(kind, values)
    return {name: getattr(parsed, name) for name in values}


def _in_a_worker(cell: Cell, number: int, note: str) -> Trial:
    """Its time limit, if it passed one, is in the note."""
    limit = re.search(r"time_limit of (\S+) s$", note)
    cell = replace(cell, time_limit=float(limit[1]) if limit else None)
    draw = next(cell.draws([number]))
    (ended,) = isolated(lambda _: (trial.results for trial in estimate(cell, [draw])), 1)
    if isinstance(ended, Exception):
        return Trial(draw.truth, draw.sample, failure(ended), ended)
    return Trial(draw.truth, draw.sample, ended)


def replay(row: Mapping[str, Any]) -> Trial:
    """Run one stored trial again.

    Args:
        row: A row of `trials.parquet`.

    Returns:
        Its `truth`, `sample` and `results`. If the estimator crashed, `crash` is the exception,
        with its traceback. A trial that ended its process or passed the time limit is run in a
        process of its own, which prints where it stopped.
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
    note = str(values.get("note"))
    with threadpool_limits(1):
        if note.startswith(("ProcessEnded:", "TooSlow:", "MemoryError: its process")):
            return _in_a_worker(cell, trial, note)
        return next(estimate(cell, cell.draws([trial])))
