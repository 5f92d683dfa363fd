"""Analyse one outcome of a user's file."""

import argparse
import json
from pathlib import Path

from datarich.studies.engine.job import job
from datarich.studies.engine.keys import import_checked

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("step", type=json.loads)
parser.add_argument("outputs", type=Path, nargs="+", help="in one folder")
args = parser.parse_args()

with job(args.outputs[0]) as ready:
    analysis = import_checked(args.step["module"], args.step["source"])
    ready()
    print(analysis.run(analysis.Analysis(**args.step["options"]), args.outputs[0].parent))
