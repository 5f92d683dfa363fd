"""Draw the samples of a batch of trials."""

from datarich.studies.engine.arguments import batch
from datarich.studies.engine.batches import read_arrays, write_samples
from datarich.studies.engine.job import job, load_cell

args = batch(__doc__)

with job(args.output) as ready:
    cell = load_cell(args.cell)
    ready()
    write_samples(args.output, cell, args.trials, read_arrays(args.truth))
