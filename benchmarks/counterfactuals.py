"""A fit and one counterfactual for every unit, against eq. 3.12 as the thesis describes it.

The baseline takes fixed projected gradient steps on Theta and all units' coefficients, and then
averages draws from scipy.stats.truncnorm. It would run for many minutes, so the time of its
sampler is that of a few sweeps, times the sweeps that our Monte Carlo error would take it.
"""

from collections.abc import Iterator

import numpy as np
from scipy import stats

import datarich as dr
from benchmarks.timing import Ratio, peak_memory, timed
from datarich.counterfactual.loss import exponents
from datarich.distributions.norms import project_l1
from datarich.studies.simulations import counterfactuals as study

N = 16_000
P = 64
ALPHA = 6
BETA = 4
DOSE = 0.5
RNG = np.random.default_rng(0)
TOLERANCE = 0.01  # the default, as a share of an outcome's standard deviation


def simulate(n: int) -> tuple[np.ndarray, np.ndarray]:
    sample = study.generate(study.Data(n=n, outcomes=P), {}, np.random.default_rng(0))
    return sample["y"], sample["a"]


def ours(y: np.ndarray, a: np.ndarray) -> np.ndarray:
    return dr.fit_counterfactuals(y, a, bounds=(-1, 1)).expected_outcomes(DOSE)


def projected_gradient(y: np.ndarray, a: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Until a step gains under 1e-7. A block's step is one over its curvature at 0."""
    x = np.hstack([y, a])
    own = np.diag_indices(P)
    theta = np.zeros((P, 2 * P))
    effects = np.zeros((len(y), 1))
    previous = np.inf
    step = 1 / (4 * np.linalg.norm((x * y[:, :1]).T @ (x * y[:, :1]) / len(y), 2))
    for steps in range(1, 20_001):  # noqa: B007
        terms = np.exp(exponents(x, effects, theta, 0, 1 / 3))
        if previous - terms.mean() < 1e-7 * previous:
            break
        previous = terms.mean()
        gradient = -2 * (terms * y).T @ x / len(y)
        gradient[own] = -(terms * (y**2 - 1 / 3)).mean(axis=0)
        theta = project_l1(theta - step * gradient, BETA, ALPHA)
        theta[:, :P] = (theta[:, :P] + theta[:, :P].T) / 2
        effects = (effects + (terms * y).mean(axis=1, keepdims=True)).clip(-ALPHA, ALPHA)
    return theta, effects, steps


def scipy_sweep(y: np.ndarray, theta: np.ndarray, effects: np.ndarray) -> np.ndarray:
    y = y.copy()
    fields = effects + 2 * DOSE * theta[:, P:].sum(axis=1)
    for t in range(P):
        variance = -0.5 / theta[t, t]
        mean = variance * (fields[:, t] + 2 * y @ theta[t, :P]) + y[:, t]
        sd = np.sqrt(variance)
        y[:, t] = stats.truncnorm.rvs((-1 - mean) / sd, (1 - mean) / sd, mean, sd, random_state=RNG)
    return y


def largest() -> float:
    y, a = simulate(N)
    return timed(lambda: ours(y, a), 1)[0]


def run() -> Iterator[Ratio | str]:
    seconds, gigabytes = peak_memory(largest)
    y, a = simulate(N)
    fitting, (theta, effects, steps) = timed(lambda: projected_gradient(y, a), 1)
    sweep, state = timed(lambda: scipy_sweep(y, theta, effects))
    variance = np.mean((scipy_sweep(state, theta, effects) - state) ** 2) / 2
    for name, error in (("our", TOLERANCE), ("five times our", 5 * TOLERANCE)):
        sweeps = round(variance / (error * y.std()) ** 2)
        note = f"{steps} steps in {fitting:.0f} s, then {sweeps:,} sweeps of {sweep:.2f} s"
        yield Ratio(
            f"counterfactuals / eq. 3.12 at {name} Monte Carlo error",
            seconds,
            fitting + sweeps * sweep,
            note,
        )
    quarter = timed(lambda: ours(y[: N // 4], a[: N // 4]), 1)[0]
    yield Ratio(f"{N // 4:,} units / four times as many", quarter, seconds, "4 is linear")
    yield f"{N:,} units by {P} outcomes: peak memory {gigabytes:.2f} GB"
