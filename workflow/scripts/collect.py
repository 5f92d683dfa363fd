"""Gather an experiment's batches into its per-trial table."""

from datarich.data.atomic import atomic
from datarich.studies.engine.arguments import planned_step
from datarich.studies.engine.collect import collect
from datarich.studies.engine.job import job

outdir, plan, name = planned_step(__doc__)
experiment = plan.experiments[name]

with job(outdir / experiment.table), atomic(outdir / experiment.table) as partial:
    collect(outdir, experiment).to_parquet(partial, index=False)
