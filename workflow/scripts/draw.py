"""Draw a figure from its table."""

import pandas as pd

from datarich.figures.style import save, styled
from datarich.studies.engine.arguments import planned_step
from datarich.studies.engine.job import job
from datarich.studies.engine.keys import import_checked

outdir, plan, name = planned_step(__doc__)
figure = plan.figures[name]

with job(outdir / figure.image("pdf")) as ready, styled():
    plot = import_checked(figure.plot.module, figure.plot.source)
    ready()
    table = pd.read_csv(outdir / figure.table, keep_default_na=False, na_values="")
    drawing = plot.draw(table, **figure.plot.options)
    for suffix in ("pdf", "png"):
        save(drawing, outdir / figure.image(suffix))
