"""Analyse one outcome of a user's file."""

from datarich.commands.effects import Analysis
from datarich.studies.engine.job import running

with running() as job:
    results = Analysis(**job.step.settings).run(iter)
    for output, partial in zip(job.outputs, job.partials, strict=True):
        results.write(output.name, partial)
    print(results.summary)
