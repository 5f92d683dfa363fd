"""Gather an experiment's batches into its per-trial table."""

import argparse
from pathlib import Path

from datarich.data.atomic import atomic
from datarich.studies.engine.collect import collect
from datarich.studies.engine.job import job
from datarich.studies.engine.plan import Plan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("plan", type=Plan.read)
parser.add_argument("outdir", type=Path)
parser.add_argument("experiment")
args = parser.parse_args()
experiment = args.plan.experiments[args.experiment]

with job(args.outdir / experiment.table), atomic(args.outdir / experiment.table) as partial:
    collect(args.outdir, experiment).to_parquet(partial, index=False)
