"""Compare a run's tables with the reference run's."""

import argparse
import sys
from pathlib import Path

from datarich.core.errors import DatarichError
from datarich.studies.verify import compare_runs, describe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("provenance", type=Path, help="the run's provenance.json")
parser.add_argument("reference", type=Path)
args = parser.parse_args()

try:
    comparison = compare_runs(args.provenance.parent, args.reference)
except (DatarichError, OSError) as error:
    sys.exit(f"error: {error}")
print(describe(comparison))
sys.exit(int(comparison["mismatch"].any()))
