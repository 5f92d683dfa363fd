"""Draw a figure from its table."""

import argparse

import pandas as pd

from datarich.figures.style import save, styled
from datarich.studies.engine.job import job
from datarich.studies.engine.keys import import_checked
from datarich.studies.engine.plan import read_plan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("plan")
parser.add_argument("figure")
args = parser.parse_args()
outdir, plan = read_plan(args.plan)
figure = plan.figures[args.figure]

with job(outdir / figure.image("pdf")) as ready, styled():
    plot = import_checked(figure.plot.module, figure.plot.source)
    ready()
    table = pd.read_csv(outdir / figure.table, keep_default_na=False, na_values="")
    drawing = plot.draw(table, **figure.plot.options)
    for suffix in ("pdf", "png"):
        save(drawing, outdir / figure.image(suffix))
