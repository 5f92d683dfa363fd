"""Write a sweep's tables, figures and report, beside a copy of its trials."""

import numpy as np
import pandas as pd

from datarich.figures.sweep_report import sweep_files
from datarich.studies.engine.job import running
from datarich.studies.engine.provenance import provenance

with running() as job:
    trials, seconds = job.inputs
    record = provenance(job.outdir, job.step)
    name = job.step.settings["sweep"]
    files = sweep_files(name, pd.read_parquet(trials), np.fromfile(seconds), record)
    files["trials.parquet"] = trials.read_bytes()
    for output, partial in zip(job.outputs, job.partials, strict=True):
        partial.write_bytes(files[output.name])
