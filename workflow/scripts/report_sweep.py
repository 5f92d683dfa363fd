"""Write a sweep's tables, figures and report, beside a copy of its trials."""

import shutil

from datarich.figures.sweep_report import sweep_files
from datarich.studies.engine.batches import Part
from datarich.studies.engine.collected import Collected
from datarich.studies.engine.job import running
from datarich.studies.engine.plan import read_steps
from datarich.studies.engine.provenance import provenance
from datarich.studies.summaries.tally import Tally

with running() as job:
    (collection,) = read_steps(job.outdir, job.step.needs)
    partial = collection.settings["partial"]
    parts = list(map(Part.restored, collection.settings["parts"]))
    record = provenance(job.outdir, job.step, job.outdir.parent if partial else job.outdir)
    tally = Tally(parts, Collected(*job.inputs))
    files = sweep_files(job.step.settings["sweep"], tally, record, partial=partial)
    for output, path in zip(job.outputs, job.partials, strict=True):
        if output.name in files:
            path.write_bytes(files[output.name])
        else:
            shutil.copyfile(job.inputs[0], path)
