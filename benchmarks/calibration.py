"""Coverage and power for laws with no effect in real outcomes, beside Callaway and Sant'Anna's.

Power is for one effect in each outcome: 2.8 times our error, which a normal interval with the true
standard error finds four times in five. Adding it moves each estimate and no standard error.
"""

import os
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from diff_diff import CallawaySantAnna

import datarich as dr
from benchmarks import fake_laws, packaged

DRAWS = 100


def callaway_santanna(y: np.ndarray, a: np.ndarray) -> list[float]:
    unit, period = np.indices(y.shape).reshape(2, -1)
    first = np.where(a.any(axis=1), 1 + a.argmax(axis=1), 0)[unit]
    frame = pd.DataFrame({"y": y.ravel(), "unit": unit, "period": 1 + period, "first": first})
    with warnings.catch_warnings(action="ignore"):
        fit = CallawaySantAnna().fit(frame, "y", "unit", "period", "first")
    return [fit.overall_att, *fit.overall_conf_int]


def ours(y: np.ndarray, a: np.ndarray) -> list[float]:
    row = dr.staggered_effects(dr.Panel(y, a)).table("overall").iloc[0]
    return list(row[["estimate", "lower", "upper"]])


def measures(y: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Coverage, power and the error over ours, each for us and for the peer."""
    laws = [fake_laws.law(y, chances, seed) for seed in range(DRAWS)]
    estimate, lower, upper = np.transpose([[ours(y, a), callaway_santanna(y, a)] for a in laws])
    error = np.sqrt(np.mean(estimate**2, axis=1))
    effect = 2.8 * error[0]
    coverage = np.mean((lower < 0) & (upper > 0), axis=1)
    power = np.mean([lower + effect > 0, upper - effect < 0], axis=(0, 2))
    return np.array([coverage, power, error / error[0]])


def run() -> Iterator[str]:
    outcomes = [packaged.real(*outcome) for outcome in packaged.OUTCOMES]
    groups = {"from wooldridge": [(y, np.ones(len(y))) for y in outcomes]}
    folder = os.environ.get("DATARICH_DATA")
    for name, y, chances in fake_laws.designs(folder) if folder else ():
        kind = "selected adopters" if name.endswith("selected") else "public panels"
        groups.setdefault(kind, []).append((y, chances))
    if folder:
        groups["unseen panels"] = [pair for _, *pair in fake_laws.designs(folder, fake_laws.UNSEEN)]
    for name, designs in groups.items():
        results = np.array([measures(*design) for design in designs])
        coverage, power, _ = results.mean(axis=0)
        yield (
            f"{len(designs)} designs, {name}: coverage {coverage[0]:.3f} (least "
            f"{results[:, 0, 0].min():.2f}) and {coverage[1]:.3f}; power {power[0]:.2f} and "
            f"{power[1]:.2f}; its error over ours {np.exp(np.log(results[:, 2, 1]).mean()):.2f}"
        )
