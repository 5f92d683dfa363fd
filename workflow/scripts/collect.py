"""Gather an experiment's batches into its per-trial table."""

import argparse

from datarich.data.atomic import atomic
from datarich.studies.engine.collect import collect
from datarich.studies.engine.job import job
from datarich.studies.engine.plan import read_plan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("plan")
parser.add_argument("experiment")
args = parser.parse_args()
outdir, plan = read_plan(args.plan)
experiment = plan.experiments[args.experiment]

with job(outdir / experiment.table), atomic(outdir / experiment.table) as partial:
    collect(outdir, experiment).to_parquet(partial, index=False)
