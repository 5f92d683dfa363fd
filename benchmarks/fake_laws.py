"""Laws with no effect, given to a few units of real panels, beside synthetic DiD and TROP.

The folder in DATARICH_DATA must hold the panels. TROP is slow, so it is tuned once for each
outcome, on laws at random, and is run on fewer draws. Its ratio is of our error on those same
draws.
"""

import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from diff_diff import SyntheticDiD
from sklearn.linear_model import LogisticRegression
from trop.estimator import TROP_TWFE_average

import datarich as dr
from benchmarks.packaged import complete_block

DRAWS = 200
TROP_DRAWS = 50
TUNING_DRAWS = 8
PENALTIES = list(itertools.product([0, 1], [0.05, 0.4], [0.1, np.inf]))  # unit, time, nuclear norm
ADOPTERS = 10
# File, unit, period, outcome, and the treatment, whose cells are not used.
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


def designs(folder: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each outcome and its units' chances. States' follow their minimum-wage laws, too."""
    for file, unit, period, outcome, treatment in PANELS:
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


def synthetic(y: np.ndarray, a: np.ndarray) -> float:
    unit, period = np.indices(y.shape).reshape(2, -1)
    frame = pd.DataFrame({"y": y.ravel(), "unit": unit, "period": period, "ever": 1 * a[unit, -1]})
    estimator = SyntheticDiD(variance_method="jackknife")
    return estimator.fit(frame, "y", "ever", "unit", "period", list(np.flatnonzero(a.any(0)))).att


def trials(y: np.ndarray, chances: np.ndarray) -> pd.DataFrame:
    placebos = [law(y, np.ones(len(y)), DRAWS + seed) for seed in range(TUNING_DRAWS)]
    penalties = min(PENALTIES, key=lambda p: sum(trop(y, a, p) ** 2 for a in placebos))
    rows = []
    for seed in range(DRAWS):
        a = law(y, chances, seed)
        ours = dr.staggered_effects(dr.Panel(y, a)).table("overall").iloc[0]
        rows.append(
            {
                "ours": ours["estimate"],
                "covers": ours["lower"] <= 0 <= ours["upper"],
                "synthetic": synthetic(y, a),
                "trop": trop(y, a, penalties) if seed < TROP_DRAWS else np.nan,
            }
        )
    return pd.DataFrame(rows)


def run() -> Iterator[str]:
    folder = os.environ.get("DATARICH_DATA")
    if not folder:
        yield "fake_laws is skipped: DATARICH_DATA does not name the real panels"
        return
    ratios = []
    for name, y, chances in designs(folder):
        with warnings.catch_warnings(action="ignore"):  # of the peers' own standard errors
            found = trials(y, chances)
        pairs = (found[["ours", peer]].dropna() for peer in ("synthetic", "trop"))
        ratios.append([np.divide(*np.linalg.norm(pair, axis=0)) for pair in pairs])
        yield (
            f"{name}, {y.shape[0]} x {y.shape[1]}: our error over synthetic DiD's "
            f"{ratios[-1][0]:.2f}, over TROP's {ratios[-1][1]:.2f}; coverage "
            f"{found['covers'].mean():.3f}"
        )
    yield "On geometric average: {:.2f} and {:.2f}".format(*np.exp(np.log(ratios).mean(axis=0)))
