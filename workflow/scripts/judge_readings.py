"""Write sensitivity.csv. Where the reference has our reading at full scale, that stands for it."""

import pandas as pd

from datarich.data.io.tables import write_table
from datarich.studies.engine.job import running
from datarich.studies.reference import OURS
from datarich.studies.summaries.readings import sensitivity

with running() as job:
    claims = {
        name: pd.concat(pd.read_csv(job.outdir / path, dtype=object) for path in paths)
        for name, paths in job.step.settings["claims"].items()
    }
    claims[OURS] = claims[OURS].set_index("id")
    for row in job.step.settings["reference"]:
        for column in ("measured", "mc_se", "verdict"):
            claims[OURS].loc[row["id"], column] = row[column]
    claims[OURS] = claims[OURS].reset_index()
    write_table(job.partials[0], sensitivity(claims, job.step.settings["choices"]))
