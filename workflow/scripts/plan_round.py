"""Judge each cell's precision so far, and deal out the trials that its goal needs next."""

import json

from datarich.studies.engine.dealing import Dealer
from datarich.studies.engine.job import running

with running() as job:
    batches, later = Dealer.restored(job.step.settings).steps(job.outdir)
    answer = {"batches": list(map(vars, batches)), "later": later and vars(later)}
    job.partials[0].write_text(json.dumps(answer), "utf-8")
