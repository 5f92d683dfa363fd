"""How the default estimator's time and memory grow with the panel."""

from collections.abc import Iterator

import numpy as np

import datarich as dr
from benchmarks.timing import Ratio, peak_memory, timed
from datarich.studies.simulations.designs import strong_design


def simulate(units: int, measurements: int) -> dr.Panel:
    rng = np.random.default_rng(0)
    truth = strong_design(rng, units, measurements, 3)
    treated = rng.random((units, measurements)) < truth["propensity"]
    outcomes = np.where(treated, truth["treated"], truth["control"])
    return dr.Panel(outcomes + 4 * rng.standard_normal(treated.shape), treated)


def largest() -> float:
    """The seconds for every table of a 20,000 x 1,000 panel, tuning included."""
    panel = simulate(20_000, 1000)

    def work() -> None:
        fit = dr.treatment_effects(panel)
        for by in ("measurement", "overall", "unit"):
            fit.table(by)

    return timed(work, 1)[0]


def run() -> Iterator[Ratio | str]:
    method = dr.FactorAdjustment(rank=4)
    small, large = (
        timed(lambda p=panel: dr.treatment_effects(p, method=method).table(), 2)[0]
        for panel in (simulate(1000, 300), simulate(10_000, 300))
    )
    yield Ratio("1,000 x 300 at rank 4 / ten times the units", small, large, "10 is linear")
    seconds, gigabytes = peak_memory(largest)
    yield f"20,000 x 1,000, every table: {seconds:.0f} s, peak memory {gigabytes:.1f} GB"
