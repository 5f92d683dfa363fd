"""What outcomes before any treatment say about each unit.

Outcomes are a period effect, a unit effect, factors, and noise whose autocorrelation may be
anything from 0 to 1. With no factor this is
difference-in-differences: from the history's mean if noise is independent, and from its last
period if noise is a random walk.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.staggered.noise_model import complete, structure, variogram

MAX_PERIODS = 60
MAX_RANK = 8
MIN_SEEN = 0.25  # a period with fewer units than this share of the fullest one is skipped


@dataclass(frozen=True)
class History:
    """For the `usable` units: factor `proxies` (rank, units), their flattened `errors`, and the
    `baseline` (periods ahead, units) that unit effect and past noise add to later outcomes.
    """

    usable: Array
    proxies: Array
    errors: Array
    baseline: Array

    @property
    def rank(self) -> int:
        return len(self.proxies)


def largest_rank(periods: int, controls: int) -> int:
    return max(0, min((periods - 3) // 2, controls // 10, MAX_RANK))


def read_history(outcomes: Array, ahead: int, controls: int, rank: int | None) -> History:
    """From (units, periods) untreated outcomes with NaN, for the next `ahead` periods."""
    periods, seen = outcomes.shape[1], (~np.isnan(outcomes)).sum(axis=0)
    times = np.flatnonzero(seen >= MIN_SEEN * seen.max())[-MAX_PERIODS:]
    outcomes = outcomes[:, times]
    known = ~np.isnan(outcomes)
    filled, hidden = complete(outcomes[known.any(axis=1)])
    outcomes, changes = outcomes - filled.mean(axis=0), np.diff(filled - filled.mean(axis=0))
    limit = largest_rank(len(times), controls)
    ranks = range(limit + 1) if rank is None else range(min(rank, limit), min(rank, limit) + 1)
    size = (
        known.sum() ** 2 / len(filled) / len(times) ** 2
    )  # units seen in a typical pair of periods
    serial, loadings = structure(changes, np.diff(np.diff(hidden), axis=0), times, size, ranks)
    n, r = len(outcomes), loadings.shape[1]
    loadings = np.vstack([np.zeros(r), loadings.cumsum(axis=0)])

    usable = known.sum(axis=1) >= (r + 3 if r else 1)
    proxies, errors = np.zeros((r, n)), np.zeros((n, r * r))
    baseline, leaks = np.zeros((ahead, n)), []
    packed = np.ascontiguousarray(np.packbits(known & usable[:, None], axis=1))
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    for units in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
        if not usable[units[0]]:
            continue
        *earlier, last = seen = np.flatnonzero(known[units[0]])
        # The covariance of the noise's changes from the last period seen, past and future.
        others = np.r_[times[earlier], periods + np.arange(ahead)]
        apart = variogram(serial, others - times[last])
        between = variogram(serial, times[earlier][:, None] - others)
        covariance = apart[: len(earlier), None] + apart - between
        precision = np.linalg.inv(covariance[:, : len(earlier)])
        forecast = precision @ covariance[:, len(earlier) :]
        contrasts = (outcomes[np.ix_(units, seen[:-1])] - outcomes[units, last, None]).T
        baseline[:, units] = outcomes[units, last] + forecast.T @ contrasts
        if r:
            design = loadings[earlier] - loadings[last]
            spread = np.linalg.pinv(design.T @ precision @ design, hermitian=True)
            proxies[:, units] = spread @ design.T @ precision @ contrasts
            residuals = contrasts - design @ proxies[:, units]
            variance = np.vecdot(residuals.T, residuals.T @ precision) / (len(earlier) - r)
            errors[units] = variance[:, None] * spread.ravel()
            leaks.append((units, loadings[last] + forecast.T @ design))
    if len(leaks) > 1:
        # A baseline holds some of the factors. Make that part the same whatever a unit lacks.
        typical = np.average(
            [leak for _, leak in leaks], axis=0, weights=[len(u) for u, _ in leaks]
        )
        for units, leak in leaks:
            baseline[:, units] -= (leak - typical) @ proxies[:, units]
    return History(usable, proxies, errors, baseline)
