"""Write a sweep's tables, figures and report."""

import numpy as np
import pandas as pd

from datarich.figures.sweep_report import sweep_files
from datarich.studies.engine.job import running
from datarich.studies.engine.provenance import provenance

with running() as job:
    trials, seconds = (job.outdir / path for path in job.needs()[0].outputs)
    record = provenance(job.outdir, job.step)
    name = job.step.settings["sweep"]
    files = sweep_files(name, pd.read_parquet(trials), np.fromfile(seconds), record)
    for output, partial in zip(job.outputs, job.partials, strict=True):
        partial.write_bytes(files[output.name])
