"""Run a study's estimator on a batch of trials, drawing the samples if none are stored."""

from datarich.studies.engine.batches import load_cell, read_samples, run_trials, write_results
from datarich.studies.engine.job import running
from datarich.studies.engine.plan import batch_trials

with running() as job:
    cell, truth = load_cell(job)
    trials = batch_trials(job.outputs[0])
    if job.step.settings["stores_samples"]:
        samples = read_samples(job.outputs[0].with_suffix(".samples"), trials)
    else:
        samples = (cell.generate(trial, truth) for trial in trials)
    write_results(job.partials[0], run_trials(cell, trials, truth, samples))
