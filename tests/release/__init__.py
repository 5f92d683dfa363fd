"""What release 0.1 (commit 5886f8f) stored, which every later release must open.

`trials/` has the first and the last row of each experiment's table at smoke scale, with the sum of
its sample added. `folders.tar.xz` has the output of `datarich family --graph`, and that of the
pipeline for Figure 1.1 and for a sweep of tests/pipeline/toy.py. `names.txt` has the
public names of its API reference. Never refresh them.
"""

import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def unpack(folder):
    with tarfile.open(HERE / "folders.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
