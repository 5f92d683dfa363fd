"""The command lines of the workflow's scripts."""

import argparse
from pathlib import Path

from datarich.studies.engine.batches import parse_range
from datarich.studies.engine.plan import Plan, read_plan


def planned_step(description: str | None) -> tuple[Path, Plan, str]:
    """The output folder, the run's plan, and the name of an experiment or a figure in it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("plan")
    parser.add_argument("name")
    arguments = parser.parse_args()
    return *read_plan(arguments.plan), arguments.name


def batch(description: str | None) -> argparse.Namespace:
    """A cell, a range of its trials, the output, and any stored truth and samples."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cell")
    parser.add_argument("trials", type=parse_range)
    parser.add_argument("output")
    parser.add_argument("--truth", nargs="?")
    parser.add_argument("--samples", nargs="?")
    return parser.parse_args()
