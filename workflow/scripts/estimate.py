"""Run each cell's method on its samples in a batch."""

from datarich.studies.engine.batches import parts_of, write_results
from datarich.studies.engine.job import running
from datarich.studies.engine.running import run_batch

if __name__ == "__main__":  # A method's multiprocessing may import this file.
    with running() as job:
        parts = parts_of(job.step)
        job.ready()
        samples = job.open(job.inputs[0], "rb")
        results = run_batch(parts, samples, job.record, will_be_retried=job.will_be_retried)
        write_results(job.partials[0], job.step, results)
