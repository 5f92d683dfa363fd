"""Write sensitivity.csv. Where the reference has our reading at full scale, that stands for it."""

import pandas as pd

from datarich.data.io.tables import write_table
from datarich.studies.engine.job import running
from datarich.studies.reference import OURS
from datarich.studies.summaries.readings import sensitivity

with running() as job:
    choices = job.step.settings["choices"]
    tables = [pd.read_csv(path, dtype=object) for path in job.inputs]
    figures = len(tables) - len(choices)
    ours = pd.concat(tables[:figures]).set_index("id")
    for row in job.step.settings["reference"]:
        for column in ("measured", "mc_se", "verdict"):
            ours.loc[row["id"], column] = row[column]
    claims = {OURS: ours.reset_index()} | dict(zip(choices, tables[figures:], strict=True))
    settings = job.step.settings
    table = sensitivity(claims, choices, settings["suggested"], settings["errata"])
    write_table(job.partials[0], table)
