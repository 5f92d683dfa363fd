"""Reduce per-trial tables to a figure's table and claims."""

import importlib

import pandas as pd

from datarich.data.io.tables import write_table
from datarich.studies.engine.job import running
from datarich.studies.summaries.claims import claims_table

with running() as job:
    summary = importlib.import_module(job.step.settings["module"])
    job.ready()
    options = job.step.settings["options"]
    trials = pd.concat(map(pd.read_parquet, job.inputs), ignore_index=True)
    claims = summary.claims(trials, **options) if hasattr(summary, "claims") else []
    write_table(job.partials[0], summary.table(trials, **options))
    figure, changes = (job.step.settings[name] for name in ("figure", "changes"))
    write_table(job.partials[1], claims_table(figure, claims, changes))
