"""Draw a figure from its table."""

import importlib

import pandas as pd

from datarich.plotting.style import save, styled
from datarich.studies.engine.job import running

with running() as job, styled():
    plot = importlib.import_module(job.step.settings["module"])
    job.ready()
    (summary,) = job.needs()
    table = pd.read_csv(job.outdir / summary.outputs[0], keep_default_na=False, na_values="")
    figure = plot.draw(table, **job.step.settings["options"])
    for output, partial in zip(job.outputs, job.partials, strict=True):
        save(figure, partial, output.suffix[1:])
