"""Draw a cell's true parameters."""

from datarich.studies.engine.batches import load_cell, write_arrays
from datarich.studies.engine.job import running

with running() as job:
    cell, _ = load_cell(job)
    write_arrays(job.partials[0], cell.draw_truth().items())
