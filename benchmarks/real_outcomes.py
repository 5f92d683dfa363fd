"""An effect of 0.2 planted in real standardised outcomes, under four patterns of treatment.

The folder in DATARICH_DATA must hold cps.csv and prop99.csv, both from R's synthdid.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest
from scipy.special import expit

import datarich as dr
from datarich.studies.simulations.scoring import judge

DRAWS = 200
EFFECT = 0.2
PATTERNS = ("cells", "spells", "confounded spells", "rare")


def outcomes(folder: str) -> dict[str, np.ndarray]:
    cps = pd.read_csv(Path(folder, "cps.csv"))
    smoking = pd.read_csv(Path(folder, "prop99.csv")).query("State != 'California'")
    tables = {
        name: cps.pivot(index="state", columns="year", values=name)
        for name in ("log_wage", "urate")
    }
    tables["packs"] = smoking.pivot(index="State", columns="Year", values="PacksPerCapita")
    arrays = {name: table.to_numpy() for name, table in tables.items()}
    return {name: (y - y.mean()) / y.std() for name, y in arrays.items()}


def assign(y: np.ndarray, pattern: str, rng: np.random.Generator) -> np.ndarray:
    """In spells a unit keeps its treatment with chance 0.9. Three factors of `y` confound."""
    chance = np.full(y.shape, 0.05 if pattern == "rare" else 0.4)
    if pattern == "confounded spells":
        left, values, right = np.linalg.svd(y - y.mean(axis=0), full_matrices=False)
        hidden = left[:, :3] * values[:3] @ right[:3]
        chance = expit(hidden / hidden.std() - 0.4)
    treated = 1.0 * (rng.random(y.shape) < chance)
    for t in range(1, y.shape[1] * ("spells" in pattern)):
        treated[:, t] = np.where(rng.random(len(y)) < 0.9, treated[:, t - 1], treated[:, t])
    return treated


def fixed_effects(y: np.ndarray, a: np.ndarray) -> float:
    unit, period = np.indices(y.shape).reshape(2, -1)
    frame = pd.DataFrame({"y": y.ravel(), "a": a.ravel(), "unit": unit, "period": period})
    return pyfixest.feols("y ~ a | unit + period", frame).coef()["a"]


def trial(y: np.ndarray, pattern: str, seed: int) -> dict[str, float]:
    a = assign(y, pattern, np.random.default_rng(seed))
    y = y + EFFECT * a
    fit = dr.treatment_effects(dr.Panel(y, a))
    att = fit.table("overall", "att")
    rivals = {"slope_mse": att["oi"].item(), "fixed_mse": fixed_effects(y, a)}
    results = judge("att", att, EFFECT) | judge("ate", fit.table("overall", "ate"), EFFECT)
    return results | {name: (estimate - EFFECT) ** 2 for name, estimate in rivals.items()}


def run() -> Iterator[str]:
    if not (folder := os.environ.get("DATARICH_DATA")):
        yield "real_outcomes is skipped: DATARICH_DATA does not name the real panels"
        return
    rows = {
        (name, pattern): pd.DataFrame(trial(y, pattern, seed) for seed in range(DRAWS)).mean()
        for name, y in outcomes(folder).items()
        for pattern in PATTERNS
    }
    table = pd.DataFrame(rows).T.astype(float)
    errors = np.sqrt(table.filter(like="_mse")).rename(
        columns=lambda name: name.replace("mse", "rmse")
    )
    shares = table[["att_right", "att_refused", "att_wrong", "ate_right"]]
    yield shares.join(errors).to_string(float_format="{:.3g}".format)
    for rival in ("slope", "fixed"):
        ratio = np.exp(np.log(errors["att_rmse"] / errors[f"{rival}_rmse"]).mean())
        yield f"The ATT's error over that of {rival!r}, on geometric average: {ratio:.2f}"
