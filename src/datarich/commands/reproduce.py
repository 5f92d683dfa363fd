"""`datarich reproduce`: Snakemake on the packaged workflow, in the current folder."""

import os
import sys
from pathlib import Path
from typing import NoReturn

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package. A checkout has it at the top.
ROOT = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
_TARGETS = ("all", "extensions", "verify")


def run(arguments: list[str]) -> NoReturn:
    """Become Snakemake, so that signals and the exit status are its own."""
    forwarded: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        option, equals, value = argument.rpartition("=")
        slurm = "--profile" in (before, option) and value in ("slurm", "profiles/slurm")
        if slurm and not Path(value).exists():
            argument = f"{option}{equals}{ROOT / 'profiles' / 'slurm'}"
        # After --config, Snakemake would take a target for one more setting.
        target = argument in _TARGETS and not before.startswith("-")
        forwarded.insert(0 if target else len(forwarded), argument)
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
    os.execv(sys.executable, [*command, *forwarded])
