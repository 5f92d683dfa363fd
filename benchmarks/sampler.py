"""The truncated Gaussian at dimension 128, against SciPy's truncnorm and R's tmvtnorm."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

import datarich as dr
from benchmarks.timing import Ratio, timed
from datarich.studies.simulations import imputation as study

N = 8192
SWEEPS = 10
DIM = 128
# One chain thinned by the same number of sweeps, so that the work is equal.
TMVTNORM = f"""
suppressMessages(library(tmvtnorm)); set.seed(1)
h <- unname(as.matrix(read.table("precision"))); m <- scan("mean", quiet = TRUE)
t <- system.time(x <- rtmvnorm({N}, m, H = h, lower = rep(-1, {DIM}), upper = rep(1, {DIM}),
                               algorithm = "gibbs", burn.in.samples = 100, thinning = {SWEEPS}))
write.table(x, "draws", row.names = FALSE, col.names = FALSE); cat(t[["elapsed"]])
"""


def scipy_gibbs(law: dr.TruncatedGaussian) -> np.ndarray:
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (DIM, N)) - law.mean[:, None]
    for _ in range(SWEEPS):
        for t, row in enumerate(law.precision):
            mean = law.mean[t] + x[t] - row @ x / row[t]
            sd = row[t] ** -0.5
            draws = stats.truncnorm.rvs(
                (-1 - mean) / sd, (1 - mean) / sd, mean, sd, random_state=rng
            )
            x[t] = draws - law.mean[t]
    return x.T + law.mean


def agreement(ours: np.ndarray, theirs: np.ndarray) -> str:
    z = stats.ttest_ind(np.hstack([ours, ours**2]), np.hstack([theirs, theirs**2])).statistic
    return f"{len(z)} moments: rms z = {np.sqrt(np.mean(z**2)):.2f}, where 1 is chance"


def run() -> Iterator[Ratio]:
    precision = 2 * study.draw_truth(np.random.default_rng(0), DIM, 4, 0.15, 4)["quadratic"]
    precision = (precision + precision.T) / 2
    mean = np.linalg.solve(precision, np.ones(DIM))
    law = dr.TruncatedGaussian(mean, precision, dr.Box(-1, 1, DIM))
    ours, x = timed(lambda: law.gibbs(N, 0, sweeps=SWEEPS))
    theirs, peer = timed(lambda: scipy_gibbs(law), 2)
    yield Ratio("Gibbs sampler / scipy.stats.truncnorm", ours, theirs, agreement(x, peer))

    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "precision"), precision)
        np.savetxt(Path(folder, "mean"), mean)
        command = ["Rscript", "-e", TMVTNORM]
        r = shutil.which("Rscript") and subprocess.run(command, cwd=folder, capture_output=True)
        if not r or r.returncode:
            print("R's tmvtnorm did not run. Debian has it as r-cran-tmvtnorm.")
            return
        peer = np.loadtxt(Path(folder, "draws"))
    yield Ratio("Gibbs sampler / R's tmvtnorm", ours, float(r.stdout), agreement(x, peer))
