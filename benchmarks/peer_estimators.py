"""Runs in the peers' own environment: prints each one's overall ATT and seconds, as JSON."""

import json
import sys
import time

import numpy as np
import pandas as pd
import pyfixest
from causaltensor import cauest
from diff_diff import CallawaySantAnna, ChaisemartinDHaultfoeuille

y, a = np.load(sys.argv[1])


units, periods = np.indices(y.shape).reshape(2, -1)
first = np.where(a.any(axis=1), a.argmax(axis=1) + 1, 0)[units]
frame = pd.DataFrame(
    {"y": y.ravel(), "a": a.ravel(), "unit": units, "time": periods + 1, "first": first}
)


def callaway_santanna() -> float:
    estimator = CallawaySantAnna(control_group="not_yet_treated")
    return estimator.fit(frame, "y", "unit", "time", "first").overall_att


def switchers() -> float:
    estimator = ChaisemartinDHaultfoeuille(drop_larger_lower=False, twfe_diagnostic=False)
    return estimator.fit(frame, "y", unit="unit", time="time", treatment="a").overall_att


def completion() -> float:
    """Its own tuning takes many minutes, so the penalty is where the true rank's noise begins."""
    residuals = np.where(a == 0, y - cauest.DID(y, a)[0], 0)
    return cauest.MC_NNM_with_l(y, 1 - a, np.linalg.svd(residuals, compute_uv=False)[3])[3]


peers = {
    "debiased convex": lambda: cauest.DC_PR_auto_rank(y, a)[1],
    "two-way fixed effects": lambda: pyfixest.feols("y ~ a | unit + time", frame).coef()["a"],
}
if not a.all(axis=1).any():  # which it refuses
    peers["MC-NNM"] = completion
if (np.diff(a) >= 0).all():
    peers["Callaway-Sant'Anna"] = callaway_santanna
else:
    peers["de Chaisemartin-D'Haultfoeuille"] = switchers
peers["two-way fixed effects"]()  # Its first call loads and compiles.
results = {}
for name, estimate in peers.items():
    start = time.perf_counter()
    results[name] = float(np.ravel(estimate())[0]), time.perf_counter() - start
print(json.dumps(results))
