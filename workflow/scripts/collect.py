"""Gather an experiment's batches into its per-trial table."""

from datarich.studies.engine.batches import Part
from datarich.studies.engine.collect import collect
from datarich.studies.engine.finished import Finished
from datarich.studies.engine.goals import kept
from datarich.studies.engine.job import running

with running() as job:
    settings = job.step.settings
    parts = list(map(Part.restored, settings["parts"]))
    finished = Finished(job.inputs)
    counts = [kept(part, finished, settings["goal"], partial=settings["partial"]) for part in parts]
    collect(
        [part.cell for part in parts],
        lambda: (
            (number, piece)
            for number, part in enumerate(parts)
            for piece in finished.pieces(part.identity, counts[number])
        ),
        job.partials,
        truths=settings["truths"],
        partial=settings["partial"],
    )
