"""Compare a run's tables with the reference run's."""

import sys

from datarich.studies.engine.job import arguments, plain_errors
from datarich.studies.reference import FOLDER
from datarich.studies.verify import EXTENSIONS_FILE, compare_runs, describe

args = arguments()
with plain_errors():
    extensions = any(path.name == EXTENSIONS_FILE for path in args.input)
    comparison = compare_runs(args.outdir, FOLDER, extensions)
print(describe(comparison))
sys.exit(int(comparison["mismatch"].any()))
