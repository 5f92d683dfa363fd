"""Draw the samples of a batch of trials."""

from datarich.studies.engine.batches import load_cell, write_samples
from datarich.studies.engine.job import running
from datarich.studies.engine.plan import batch_trials

with running() as job:
    cell, truth = load_cell(job)
    write_samples(job.partials[0], cell, batch_trials(job.outputs[0]), truth)
