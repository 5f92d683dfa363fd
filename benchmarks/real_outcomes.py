"""An effect of 0.2 planted in real standardised outcomes, under four patterns of treatment.

The folder in DATARICH_DATA must hold cps.csv and prop99.csv, both from R's synthdid.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import datarich as dr

PATTERNS = [
    {"pattern": "cells"},
    {"pattern": "spells", "confounding": [0, 1]},
    {"pattern": "cells", "share": 0.05},
]
METHODS = {
    "default": {"estimator": "default"},
    "slope": {"call": "benchmarks.real_outcomes.slope"},
    "fixed": {"estimator": "two-way-fixed-effects"},
}


def slope(sample: dict[str, Any]) -> float:
    """The outcome model's own estimate, without the doubly robust correction."""
    return dr.treatment_effects(dr.Panel(**sample)).table("overall", "att")["oi"].item()


def sweep(folder: Path) -> dict[str, Any]:
    cps = {"file": str(folder / "cps.csv"), "unit": "state", "measurement": "year"}
    smoking = {"file": str(folder / "prop99.csv"), "unit": "State", "measurement": "Year"}
    panels: list[dict[str, Any]] = [
        cps | {"outcome": ["log_wage", "urate"]},
        smoking | {"outcome": "PacksPerCapita", "treatment": "treated"},
    ]
    cases = [panel | pattern for panel in panels for pattern in PATTERNS]
    study = "datarich.studies.simulations.planted"
    return {"study": study, "cases": cases, "methods": METHODS, "trials": 200}


def run() -> Iterator[str]:
    folder = os.environ.get("DATARICH_DATA")
    if not folder:
        yield "real_outcomes is skipped: DATARICH_DATA does not name the real panels"
        return
    with tempfile.TemporaryDirectory() as out:
        config = Path(out, "sweep.yaml")
        config.write_text(yaml.safe_dump({"outdir": out, "sweeps": {"real": sweep(Path(folder))}}))
        command = [sys.executable, "-m", "snakemake", "--cores", "1", "--configfile", str(config)]
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
        found = pd.read_csv(Path(out, "sweeps", "real", "performance.csv"))
    designs = ["outcome", "pattern", "share", "confounding"]
    table = found.pivot(index=designs, columns=["measure", "method"], values="value")
    errors = table["rmse"]
    ours = table.xs("default", axis=1, level="method")[["coverage", "failed"]]
    yield ours.join(errors).to_string(float_format="{:.3g}".format)
    for rival in ("slope", "fixed"):
        ratio = np.exp(np.log(errors["default"] / errors[rival]).mean())
        yield f"The ATT's error over that of {rival!r}, on geometric average: {ratio:.2f}"
