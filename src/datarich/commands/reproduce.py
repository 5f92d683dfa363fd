"""`datarich reproduce`: Snakemake on the packaged workflow, in the current folder."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import yaml

from datarich.commands.config_options import config_options
from datarich.core.locations import PIPELINE

_PROFILES = PIPELINE / "profiles"
_TARGETS = ("all", "extensions", "theorems", "sensitivity", "verify", "partial")


def _check_config(path: Path) -> None:
    """Snakemake gives a traceback for a missing file, and no line for a malformed one."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() != ".json":  # JSON allows tabs, and YAML does not.
                yaml.compose(file)
    except (OSError, yaml.YAMLError) as error:
        sys.exit(f"datarich: error: {' '.join(str(error).split())}")


def _default_profile(arguments: list[str]) -> list[str]:
    """Snakemake uses a profiles/default here in place of ours, so ours is laid under it."""
    if not any(Path(name).exists() for name in ("default", "profiles/default")):
        return []
    # Naming any profile hides the one in the environment.
    named = any(argument.partition("=")[0] == "--profile" for argument in arguments)
    inherited = None if named else os.getenv("SNAKEMAKE_PROFILE")
    if "none" in (inherited, *arguments):
        return []
    return [f"--profile={profile}" for profile in (_PROFILES / "default", inherited) if profile]


def snakemake_arguments(arguments: list[str]) -> list[str]:
    """With targets first, the packaged profiles found, and repeated config options merged."""
    targets: list[str] = []
    options: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        option, equals, value = argument.rpartition("=")
        slurm = "--profile" in (before, option) and value in ("slurm", "profiles/slurm")
        if slurm and not Path(value).exists():
            argument = f"{option}{equals}{_PROFILES / 'slurm'}"
        # After --config, Snakemake would take a target for one more setting.
        is_target = argument in _TARGETS and not before.startswith("-")
        (targets if is_target else options).append(argument)
    uses, others = config_options(options)
    merged = []
    for option, lists in uses.items():
        values = [value for values in lists for value in values]
        merged += [f"--{option}", *values] if values else []
    for file in (file for files in uses["configfile"] for file in files):
        _check_config(Path(file))
    snakefile = f"--snakefile={PIPELINE / 'Snakefile'}"  # which also ends the list before it
    return [*targets, *merged, snakefile, *_default_profile(others), *others]


def run(arguments: list[str]) -> NoReturn:
    """Become Snakemake, so that signals and the exit status are its own."""
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *snakemake_arguments(arguments)])
