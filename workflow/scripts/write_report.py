"""Write claims.csv, provenance.json and report.html."""

import argparse
import json
from pathlib import Path

import pandas as pd

from datarich.data.atomic import write_text
from datarich.data.tables import write_table
from datarich.figures.report import render
from datarich.studies.engine.job import job
from datarich.studies.engine.plan import read_plan
from datarich.studies.engine.provenance import provenance
from datarich.studies.summaries.claims import COLUMNS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("plan")
parser.add_argument("departures", type=Path)
parser.add_argument("snakemake_version")
args = parser.parse_args()
outdir, plan = read_plan(args.plan)
paths = {name: outdir / source for name, source in plan.published().items()}

with job(paths["report.html"]):
    figures = {name: plan.figures[name] for name in plan.config["run"]}
    claims = pd.concat(pd.read_csv(outdir / f.claims, dtype=object) for f in figures.values())
    record = provenance(outdir, plan, args.snakemake_version)
    page = render(outdir, figures, claims, args.departures.read_text("utf-8"), record)
    write_table(paths["claims.csv"], claims[COLUMNS])
    write_text(paths["provenance.json"], json.dumps(record, indent=1) + "\n")
    write_text(paths["report.html"], page)
