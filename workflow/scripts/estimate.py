"""Run each cell's method on its samples in a batch."""

from datarich.studies.engine.batches import parts_of, write_results
from datarich.studies.engine.job import running
from datarich.studies.engine.rounds import run_part
from datarich.studies.engine.samples import read_samples

with running() as job:
    parts = parts_of(job.step)
    job.ready()
    samples = read_samples(job.open(job.inputs[0], "rb"), parts)
    goal = job.step.settings["goal"]
    results = [run_part(part.cell, part.trials, draws, goal) for part, draws in samples]
    write_results(job.partials[0], job.step, results)
