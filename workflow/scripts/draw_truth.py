"""Draw a cell's true parameters."""

import argparse

from datarich.studies.engine.batches import write_arrays
from datarich.studies.engine.job import job, load_cell

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cell")
parser.add_argument("output")
args = parser.parse_args()

with job(args.output) as ready:
    cell = load_cell(args.cell)
    ready()
    write_arrays(args.output, cell.draw_truth().items())
