"""Compare a run's tables with the reference run's."""

import sys

from datarich.studies.engine.job import arguments, plain_errors
from datarich.studies.reference import FOLDER
from datarich.studies.verify import compare_runs, describe

with plain_errors():
    comparison = compare_runs(arguments().outdir, FOLDER)
print(describe(comparison))
sys.exit(int(comparison["mismatch"].any()))
