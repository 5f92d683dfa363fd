"""Write claims.csv, provenance.json and report.html."""

import json
from pathlib import Path

import pandas as pd

from datarich.data.io.tables import write_table
from datarich.figures.report import render
from datarich.studies.engine.job import running
from datarich.studies.engine.provenance import provenance
from datarich.studies.summaries.claims import COLUMNS

with running() as job:
    names = job.step.settings["figures"]
    # The rule gives all figures' claims, then their tables, their images and their captions.
    figures = {
        name: dict(
            zip(("claims", "table", "image", "caption"), job.inputs[n :: len(names)], strict=True)
        )
        for n, name in enumerate(names)
    }
    claims = pd.concat(pd.read_csv(files["claims"], dtype=object) for files in figures.values())
    record = provenance(job.outdir, job.step)
    pages = {Path(file).stem: Path(file).read_text("utf-8") for file in job.step.files}
    reference = job.step.settings["reference"]
    page = render(figures, claims, reference, pages, record)
    write_table(job.partials[0], claims[COLUMNS])
    job.partials[1].write_text(json.dumps(record, indent=1) + "\n", "utf-8")
    job.partials[2].write_text(page, "utf-8")
