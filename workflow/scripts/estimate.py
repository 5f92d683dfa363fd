"""Run a study's estimator on a batch of trials, drawing the samples if none are stored."""

import argparse

from datarich.studies.engine.batches import parse_range, read_arrays, read_samples, write_results
from datarich.studies.engine.job import job, load_cell

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cell")
parser.add_argument("trials", type=parse_range)
parser.add_argument("output")
parser.add_argument("--truth", nargs="?")
parser.add_argument("--samples", nargs="?")
args = parser.parse_args()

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
