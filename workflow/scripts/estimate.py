"""Run a study's estimator on a batch of trials, drawing the samples if none are stored."""

from datarich.studies.engine.arguments import batch
from datarich.studies.engine.batches import read_arrays, read_samples, write_results
from datarich.studies.engine.job import job, load_cell

args = batch(__doc__)

with job(args.output) as ready:
    cell = load_cell(args.cell)
    ready()
    truth = read_arrays(args.truth)
    samples = (
        read_samples(args.samples, args.trials)
        if args.samples
        else (cell.generate(trial, truth) for trial in args.trials)
    )
    pairs = zip(args.trials, samples, strict=True)
    write_results(args.output, [cell.estimate(trial, truth, sample) for trial, sample in pairs])
