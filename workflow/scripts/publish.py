"""Copy keyed files to their stable names."""

import argparse
import shutil
import sys

from datarich.data.atomic import atomic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sources", nargs="+")
parser.add_argument("--to", nargs="+", required=True)
args = parser.parse_args()

for source, target in zip(args.sources, args.to, strict=True):
    try:
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
    except OSError as error:
        sys.exit(f"error while making {target}: {error}")
