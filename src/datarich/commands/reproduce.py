"""`datarich reproduce`: Snakemake on the packaged workflow, in the current folder."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

import yaml

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package. A checkout has it at the top.
ROOT = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
_TARGETS = ("all", "extensions", "verify")


def _check_configs(arguments: list[str]) -> None:
    """Snakemake gives a traceback for a missing file, and no line for a malformed one."""
    parser = argparse.ArgumentParser("datarich reproduce", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", default=[], type=Path)
    for path in parser.parse_known_args(arguments)[0].configfile:
        try:
            with path.open("rb") as file:
                if path.suffix.lower() != ".json":  # JSON allows tabs, and YAML does not.
                    yaml.compose(file)
        except (OSError, yaml.YAMLError) as error:
            sys.exit(f"datarich: error: {' '.join(str(error).split())}")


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
    _check_configs(forwarded)
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
    os.execv(sys.executable, [*command, *forwarded])
