"""The whole command `datarich effects` on panels in which nearly every cell is absent."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import peak_memory, timed
from datarich.cli import main

SIZES = ((3609, 277, 13), (40_000, 2000, 5))  # units, periods, and rows for each unit


def command(units: int, periods: int, rows: int, staggered: bool) -> tuple[float, float]:
    """Its seconds and its estimate of an effect of 2. Each unit is seen in one run of periods."""
    rng = np.random.default_rng(0)
    times = rng.integers(periods - rows + 1, size=(units, 1)) + np.arange(rows)
    adopted = np.arange(rows) >= rng.integers(1, 2 * rows, (units, 1))
    a = adopted if staggered else rng.random(times.shape) < 0.4
    y = (
        rng.normal(size=(units, 1))
        + rng.normal(size=periods)[times]
        + 2 * a
        + rng.normal(size=a.shape)
    )
    columns = {
        "unit": np.arange(units).repeat(rows),
        "measurement": times,
        "treatment": a,
        "outcome": y,
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        file = Path(folder, "panel.csv")
        pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}).to_csv(file)
        arguments = [
            "effects",
            str(file),
            "--out",
            folder,
            *(f"--{name}={name}" for name in columns),
        ]
        seconds = timed(lambda: main(arguments), 1)[0]
        return seconds, pd.read_csv(Path(folder, "overall.csv"))["estimate"].item()


def run() -> Iterator[str]:
    for units, periods, rows in SIZES:
        for staggered in (True, False):
            (seconds, effect), gigabytes = peak_memory(
                partial(command, units, periods, rows, staggered)
            )
            design = f"{'Staggered' if staggered else 'Switching'}, {units:,} x {periods:,}"
            size = f"{units * rows:,} rows"
            yield f"{design}, {size}: {seconds:.0f} s, {gigabytes:.1f} GB, effect {effect:.2f}"
