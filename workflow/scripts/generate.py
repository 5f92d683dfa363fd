"""Draw the samples of a batch of trials."""

import argparse

from datarich.studies.engine.batches import parse_range, read_arrays, write_samples
from datarich.studies.engine.job import job, load_cell

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cell")
parser.add_argument("trials", type=parse_range)
parser.add_argument("output")
parser.add_argument("--truth", nargs="?")
args = parser.parse_args()

with job(args.output) as ready:
    cell = load_cell(args.cell)
    ready()
    write_samples(args.output, cell, args.trials, read_arrays(args.truth))
