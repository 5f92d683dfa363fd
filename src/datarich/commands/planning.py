"""Planning a run, in a process of its own: `python -m` this module, with a file to answer in.

Planning imports every study with its libraries. Snakemake's process may lack those, or may have
loaded system libraries that clash with them. Both sides pass pickles.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

from datarich.commands.analyses import analysis_steps
from datarich.studies.engine.job import plain_errors
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.planner import Planner
from datarich.studies.engine.schema import check_config


def plan(
    config: dict[str, Any],
    outdir: Path,
    context: list[str],
    cores: int,
    snakemake: str,
    partial: Path | None,
) -> tuple[Any, ...]:
    """The checked config, the steps by name, and those whose files hold a key.

    `context` enters every key, and `snakemake` is its version. `partial` is the folder for results
    so far, if they are the target.
    """
    config = check_config(config) | {"outdir": str(outdir)}
    keys = Keys(outdir, *context)
    planner = Planner(config, keys, cores, snakemake, Keys(partial, *context) if partial else None)
    steps = planner.steps | {step.name: step for step in analysis_steps(config, keys)}
    return config, steps, planner.keyed


if __name__ == "__main__":
    with plain_errors():
        Path(sys.argv[1]).write_bytes(pickle.dumps(plan(**pickle.load(sys.stdin.buffer))))
