"""What earlier releases stored, which every later one must open. Never refresh these files.

From 0.1 (commit 5886f8f), `trials/` has the first and the last row of each experiment's table at
smoke scale, with the sum of its sample added. `folders.tar.xz` has the output of `datarich family
--graph`, and that of the pipeline for Figure 1.1 and for a sweep of tests/pipeline/toy.py.
`names.txt` has the public names of its API reference.

`stored.tar.xz` has a working folder of 0.2 (b6c854d) and one of 0.3 (bfcf873), each with a
simulated panel, the commands' outputs for it, and a comparison of methods without its cache.
"""

import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def unpack(folder, name="folders"):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
