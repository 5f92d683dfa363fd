"""Run several small batches, from their truths to their results. Each is kept as it ends."""

from datarich.data.io.atomic import atomic
from datarich.studies.engine.batches import write_results
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.job import running
from datarich.studies.engine.plan import batch_trials, read_steps
from datarich.studies.engine.rounds import run_batch

with running() as job:
    batches = job.step.settings["batches"]
    steps = read_steps(job.outdir, batches.values())
    Cell(**steps[0].settings["cell"]).module  # noqa: B018 (imports it)
    job.ready()
    drawn = None
    for output, step in zip(batches, steps, strict=True):
        job.used_for = job.outdir / output
        if job.used_for.exists():  # from an earlier attempt
            continue
        cell = Cell(**step.settings["cell"])
        with atomic(job.used_for) as partial, job.checked(step):
            if step.needs != drawn:
                truth = cell.draw_truth()
                drawn = step.needs
            batch = run_batch(cell, batch_trials(output), truth, step.settings["goal"])
            write_results(partial, *batch)
    job.partials[0].touch()
