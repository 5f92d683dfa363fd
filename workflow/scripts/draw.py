"""Draw a figure, and complete its caption, from its table."""

import importlib

import pandas as pd

from datarich.plotting.style import save, styled
from datarich.studies.engine.job import running

with running() as job, styled():
    plot = importlib.import_module(job.step.settings["module"])
    job.ready()
    (summary,) = job.needs()
    table = pd.read_csv(job.outdir / summary.outputs[0], keep_default_na=False, na_values="")
    figure = plot.draw(table)
    pdf, png, caption = job.partials
    save(figure, png, "png")
    figure.set_layout_engine("none")  # Saving it again need not lay it out again.
    save(figure, pdf, "pdf")
    caption.write_text(f"{job.step.settings['caption']} {figure.get_label()}".strip(), "utf-8")
