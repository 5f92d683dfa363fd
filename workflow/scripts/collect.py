"""Gather an experiment's batches into its per-trial table."""

import numpy as np

from datarich.studies.engine.collect import collect
from datarich.studies.engine.job import running

with running() as job:
    table, seconds = collect(job.inputs, **job.step.settings)
    table.to_parquet(job.partials[0], index=False)
    np.array(seconds).tofile(job.partials[1])
