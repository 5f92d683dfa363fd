"""Run a cell's method on a batch of trials, drawing the samples if none are stored."""

from datarich.studies.engine.batches import load_cell, read_samples, write_results
from datarich.studies.engine.job import running
from datarich.studies.engine.plan import batch_trials
from datarich.studies.engine.rounds import run_batch, run_trials

with running() as job:
    cell, truth = load_cell(job)
    trials = batch_trials(job.outputs[0])
    if job.step.settings["sample_bytes"]:
        draws = read_samples(job.outputs[0].with_suffix(".samples"), trials, truth)
        batch = run_trials(cell, trials, draws)
    else:
        batch = run_batch(cell, trials, truth, job.step.settings["goal"])
    write_results(job.partials[0], *batch)
