"""Write the provenance of the extensions."""

import json

from datarich.studies.engine.job import running
from datarich.studies.engine.provenance import provenance

with running() as job:
    job.partials[0].write_text(json.dumps(provenance(job.outdir, job.step), indent=1) + "\n")
