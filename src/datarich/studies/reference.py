"""The full-scale run that comes with the package."""

import csv
import json
from collections.abc import Iterable, Mapping
from typing import Any

from datarich.core.locations import PIPELINE

FOLDER = PIPELINE / "results" / "reference"
OURS = "ours"  # the name of our own reading of the thesis, beside the others


def design(config: Mapping[str, Any], figure: str) -> dict[str, Any]:
    """The settings that decide a figure's numbers, apart from Monte Carlo error."""
    entry = config["figures"].get(figure, {})
    found = {"truth_seed": config["truth_seed"], f"figures.{figure}.options": entry.get("options")}
    for name in entry.get("experiments", []):
        for group in ("data", "cases", "method", "truth_seed"):
            found[f"experiments.{name}.{group}"] = config["experiments"][name].get(group)
    return found


def full_scale_claims(config: Mapping[str, Any], figures: Iterable[str]) -> list[dict[str, str]]:
    """The reference's claims, for those of the figures whose design is the reference's.

    Each has its `overall` verdict over all readings of the text.
    """
    theirs = json.loads((FOLDER / "provenance.json").read_bytes())["config"]
    same = {name for name in figures if design(config, name) == design(theirs, name)}
    with (FOLDER / "sensitivity.csv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return [row for row in rows if row["reading"] == OURS and row["figure"] in same]
