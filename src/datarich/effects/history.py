"""What outcomes before any treatment say about each unit.

Outcomes are a period effect, a unit effect, factors, and noise whose autocorrelation may be
anything from 0 to 1. Working with differences removes the unit effect. With no factor this is
difference-in-differences: from the history's mean if noise is independent, and from its last
period if noise is a random walk.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array

MAX_PERIODS = 60
MAX_RANK = 8
_SERIAL = np.linspace(0, 1, 21)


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


def _variogram(serial: Array | float, lags: Array) -> Array:
    """Half the variance of the noise's change over each lag, in units of that for one period."""
    serial = np.minimum(serial, 1 - 1e-9)
    return (1 - serial ** np.abs(lags)) / (1 - serial)


def _structure(changes: Array, rank: int | None, limit: int) -> tuple[float, Array]:
    """The autocorrelation and the changes' loadings, by maximum likelihood.

    `changes` is (units, d), centred, with NaN. Factors are added while the next eigenvalue is
    beyond the Marchenko-Pastur edge.
    """
    d = changes.shape[1]
    known, filled = ~np.isnan(changes), np.nan_to_num(changes)
    pairs = (1.0 * known.T) @ known
    covariance = filled.T @ filled / pairs.clip(min=1)
    if d < 2 or not covariance.any():
        return 1.0, np.zeros((d, 0))
    lags, serial = np.subtract.outer(np.arange(d), np.arange(d)), _SERIAL[:, None, None]
    shapes = sum(sign * _variogram(serial, lags + k) for k, sign in ((1, 1), (0, -2), (-1, 1)))
    roots = np.linalg.cholesky(shapes)
    whiten = np.linalg.inv(roots)
    white = whiten @ covariance @ whiten.mT
    values = np.linalg.eigvalsh(white)[:, ::-1]
    values = np.maximum(values, 1e-12 * values[:, :1])
    volumes = 2 * np.log(np.einsum("gii->gi", roots)).sum(axis=1)
    for r in range(limit + 1) if rank is None else [min(rank, limit)]:
        noise = values[:, r:].mean(axis=1)
        best = np.argmin(volumes + np.log(values[:, :r]).sum(axis=1) + (d - r) * np.log(noise))
        vectors = np.linalg.eigh(white[best])[1][:, ::-1]
        # Units of unequal noise count for fewer.
        sizes = ((filled @ whiten[best].T @ vectors[:, r:]) ** 2).sum(axis=1) + 1e-300
        unequal = np.mean((sizes / sizes.mean()) ** 2) / (1 + 2 / (d - r))
        n, m = np.sqrt([pairs.mean() / max(unequal, 1), d - r])
        if values[best, r] < noise[best] * (1 + m / n) ** 2 * (
            1 + 2 * (1 / n + 1 / m) ** (1 / 3) / (n + m)
        ):
            break
    return _SERIAL[best], roots[best] @ vectors[:, :r] * np.sqrt(noise[best])


def read_history(outcomes: Array, ahead: int, controls: int, rank: int | None) -> History:
    """From (units, periods) untreated outcomes with NaN, for the next `ahead` periods."""
    changes = np.diff(outcomes[:, -MAX_PERIODS:], axis=1)
    # Use the latest stretch in which most units are seen in successive periods.
    thin = np.flatnonzero(np.isnan(changes).mean(axis=0) > 0.5)
    changes = changes[:, thin[-1] + 1 if thin.size else 0 :]
    periods = changes.shape[1] + 1
    trend = np.nanmean(changes, axis=0)
    outcomes = outcomes[:, -periods:] - np.r_[0, trend.cumsum()]
    serial, loadings = _structure(changes - trend, rank, largest_rank(periods, controls))
    n, r = len(outcomes), loadings.shape[1]
    loadings = np.vstack([np.zeros(r), loadings.cumsum(axis=0)])

    known = ~np.isnan(outcomes)
    usable = known.sum(axis=1) >= (r + 3 if r else 1)
    proxies, errors = np.zeros((r, n)), np.zeros((n, r * r))
    baseline, leaks = np.zeros((ahead, n)), []
    packed = np.packbits(known & usable[:, None], axis=1)
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    for units in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
        if not usable[units[0]]:
            continue
        *earlier, last = seen = np.flatnonzero(known[units[0]])
        # The covariance of the noise's changes from the last period seen, past and future.
        times = np.r_[seen[:-1], periods + np.arange(ahead)]
        apart = _variogram(serial, times - last)
        covariance = (
            apart[: len(earlier), None] + apart - _variogram(serial, seen[:-1, None] - times)
        )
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
