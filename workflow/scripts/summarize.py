"""Reduce per-trial tables to a figure's table and claims."""

import pandas as pd

from datarich.data.tables import write_table
from datarich.studies.engine.arguments import planned_step
from datarich.studies.engine.job import job
from datarich.studies.engine.keys import import_checked
from datarich.studies.summaries.claims import claims_table

outdir, plan, name = planned_step(__doc__)
figure = plan.figures[name]

with job(outdir / figure.table) as ready:
    summary = import_checked(figure.summary.module, figure.summary.source)
    ready()
    paths = [outdir / plan.experiments[name].table for name in figure.experiments]
    trials = pd.concat(map(pd.read_parquet, paths), ignore_index=True)
    claims = summary.claims(trials, **figure.summary.options) if hasattr(summary, "claims") else []
    write_table(outdir / figure.claims, claims_table(name, claims))
    write_table(outdir / figure.table, summary.table(trials, **figure.summary.options))
