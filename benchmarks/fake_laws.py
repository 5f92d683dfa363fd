"""Laws with no effect, given to a few units of real panels, beside synthetic DiD and TROP.

The folder in DATARICH_DATA must hold the panels. TROP runs on the three designs of its paper
(Athey, Imbens, Qu and Viviano, 2025), with the penalties of its replication code. It is slow, so it
has fewer draws, and its ratio is of our error on those same draws.
"""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from trop.estimator import TROP_TWFE_average

import datarich as dr
from benchmarks.packaged import complete_block
from datarich.effects import rivals

DRAWS = 100
TROP_DRAWS = 50
# On units, on time, and on the nuclear norm.
TROP_PENALTIES = {
    "cps log_wage, selected": (0.01, 0.2, 0.2),
    "cps hours, selected": (1.8, 0.2, 0.031),
    "cps urate, selected": (1.6, 0.35, 0.011),
}
ADOPTERS = 10
# File, unit, period, outcome, and the treatment, whose cells are not used. These shaped our
# constants, and the `UNSEEN` ones did not.
PANELS = [
    *(("cps", ["state"], "year", name, None) for name in ("log_wage", "hours", "urate")),
    ("prop99", ["State"], "Year", "PacksPerCapita", "treated"),
    ("castle", ["state"], "year", "l_homicide", "post"),
    ("turnout", ["abb"], "year", "turnout", "policy_edr"),
    ("hh2019", ["bfs"], "year", "nat_rate_ord", "indirect"),
    ("mpdta", ["countyreal"], "year", "lemp", "d"),
    ("democracy", ["wbcode2"], "year", "y", None),
    ("wagepan", ["nr"], "year", "lwage", "union"),
    ("orange_juice", ["store", "brand"], "week", "logmove", None),
    ("empluk", ["firm"], "year", "n", None),
    ("psid_lfp", ["ID"], "TIME", "LFP", None),
]
UNSEEN = [
    ("texas", ["state"], "year", "bmprison", "treated"),
    ("geolift", ["location"], "date", "Y", "treated"),
    ("organ", ["State"], "Quarter_Num", "Rate", "treated"),
    ("seatbelts", ["state"], "year", "frate", None),
    ("fatalities", ["state"], "year", "frate", None),
    ("newspapers", ["cnty90"], "year", "prestout", None),
    ("epilepsy", ["subject"], "period", "rate2wk", "treated"),
]


def designs(
    folder: str, panels: list[Any] = PANELS
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each outcome and its units' chances. States' follow their minimum-wage laws, too."""
    for file, unit, period, outcome, treatment in panels:
        frame = pd.read_csv(Path(folder, f"{file}.csv"))
        if treatment:
            frame = frame[frame.groupby(unit)[treatment].transform("max") == 0]
        y = complete_block(frame.pivot(index=unit, columns=period, values=outcome))
        yield f"{file} {outcome}", y, np.ones(len(y))
        if file == "cps":
            factors = np.linalg.svd(y, full_matrices=False)[0][:, :4] * np.sqrt(len(y))
            laws = frame.groupby("state")["min_wage"].max()
            chances = LogisticRegression(C=1e4).fit(factors, laws).predict_proba(factors)[:, 1]
            yield f"{file} {outcome}, selected", y, chances


def law(y: np.ndarray, chances: np.ndarray, seed: int | np.random.Generator) -> np.ndarray:
    units, periods = y.shape
    rng = np.random.default_rng(seed)
    chosen = rng.choice(units, min(ADOPTERS, units // 4), False, chances / chances.sum())
    late = np.arange(periods) >= periods - min(10, periods // 3)
    return np.outer(np.isin(range(units), chosen), late)


def trop(y: np.ndarray, a: np.ndarray, penalties: tuple[float, ...]) -> float:
    return TROP_TWFE_average(y, a, np.flatnonzero(a[:, -1]), *penalties, int(a.sum(axis=1).max()))


def trials(y: np.ndarray, chances: np.ndarray, penalties: tuple[float, ...] | None) -> pd.DataFrame:
    rows = []
    for seed in range(DRAWS):
        a = law(y, chances, seed)
        panel = dr.Panel(y, a)
        ours = dr.staggered_effects(panel).table("overall").iloc[0]
        synthetic = rivals.overall(panel, "synthetic-did", placebos=False)
        rows.append(
            {
                "ours": ours["estimate"],
                "covers": ours["lower"] <= 0 <= ours["upper"],
                "synthetic": synthetic.estimates.estimate.item(),
                "trop": trop(y, a, penalties) if penalties and seed < TROP_DRAWS else np.nan,
            }
        )
    return pd.DataFrame(rows)


def error_ratio(rows: pd.DataFrame, peer: str) -> float:
    return float(np.divide(*np.linalg.norm(rows[["ours", peer]].dropna(), axis=0)))


def run() -> Iterator[str]:
    folder = os.environ.get("DATARICH_DATA")
    if not folder:
        yield "fake_laws is skipped: DATARICH_DATA does not name the real panels"
        return
    for group, panels in (("that shaped our constants", PANELS), ("that did not", UNSEEN)):
        ratios = []
        for name, y, chances in designs(folder, panels):
            with warnings.catch_warnings(action="ignore"):  # of TROP's solver
                rows = trials(y, chances, TROP_PENALTIES.get(name))
            ratios.append(error_ratio(rows, "synthetic"))
            line = f"{name}, {y.shape[0]} x {y.shape[1]}: coverage {rows['covers'].mean():.3f}"
            line += f"; our error over synthetic DiD's {ratios[-1]:.2f}"
            if name in TROP_PENALTIES:
                line += f", over TROP's {error_ratio(rows, 'trop'):.2f}"
            yield line
        yield f"Panels {group}, on geometric average: {np.exp(np.log(ratios).mean()):.2f}"
