"""Draw the samples of a batch's trials."""

from datarich.studies.engine.batches import parts_of
from datarich.studies.engine.job import running
from datarich.studies.engine.samples import draws_of, write_samples

if __name__ == "__main__":  # A study's multiprocessing may import this file.
    with running() as job:
        parts = parts_of(job.step)
        job.ready()
        write_samples(job.open(job.partials[0], "wb"), draws_of(parts), job.record)
