"""Compare a run's tables with the reference run's."""

import sys

from datarich.core.locations import PIPELINE
from datarich.studies.engine.job import arguments, plain_errors
from datarich.studies.verify import compare_runs, describe

with plain_errors():
    comparison = compare_runs(arguments().outdir, PIPELINE / "results" / "reference")
print(describe(comparison))
sys.exit(int(comparison["mismatch"].any()))
