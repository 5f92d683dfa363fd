"""Draw a figure from its table."""

import argparse
from pathlib import Path

import pandas as pd

from datarich.figures.style import save, styled
from datarich.studies.engine.job import job
from datarich.studies.engine.keys import import_checked
from datarich.studies.engine.plan import Plan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("plan", type=Plan.read)
parser.add_argument("outdir", type=Path)
parser.add_argument("figure")
args = parser.parse_args()
figure = args.plan.figures[args.figure]

with job(args.outdir / figure.image("pdf")) as ready, styled():
    plot = import_checked(figure.plot.module, figure.plot.source)
    ready()
    table = pd.read_csv(args.outdir / figure.table, keep_default_na=False, na_values="")
    drawing = plot.draw(table, **figure.plot.options)
    for suffix in ("pdf", "png"):
        save(drawing, args.outdir / figure.image(suffix))
