"""Draw a figure, and complete its caption, from its table."""

import importlib
import json
import shutil

import pandas as pd

from datarich.figures.marks import warn
from datarich.plotting.style import save, styled
from datarich.studies.engine.job import running

with running() as job, styled():
    plot = importlib.import_module(job.step.settings["module"])
    job.ready()
    pdf, png, caption, table, settings = job.partials
    shutil.copyfile(job.inputs[0], table)
    figure = plot.draw(pd.read_csv(table, keep_default_na=False, na_values=""))
    changes = job.step.settings["changes"]
    if changes:
        warn(figure, f"Not the thesis's experiment: {changes}.")
    save(figure, png, "png")
    save(figure, pdf, "pdf")
    caption.write_text(f"{job.step.settings['caption']} {figure.get_label()}".strip(), "utf-8")
    settings.write_text(json.dumps(job.step.settings["config"], indent=1) + "\n", "utf-8")
