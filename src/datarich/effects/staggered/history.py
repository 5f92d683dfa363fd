"""What outcomes before any treatment say about each unit.

Less their period's mean, outcomes are y_t = a + l_t' f + e_t: a unit effect, factors, and noise
whose autocorrelation may be anything from 0 to 1. Contrasts z_t = y_t - y_L with the unit's last
period L are free of a. Their noise has the covariance

    V_st = g(s - L) + g(t - L) - g(s - t),

with g the variogram. With D the loadings' contrasts, generalised least squares gives the proxy
(D' V^-1 D)^-1 D' V^-1 z. The baseline y_L + w' z, with kriging weights w = V^-1 V_(past, ahead), is
what the unit effect and past noise add to a later outcome.

With no factor this is difference-in-differences: from the history's mean if noise is independent,
and from its last period if noise is a random walk.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.staggered.completion import complete
from datarich.effects.staggered.noise_model import NoiseModel, fit_noise_model, variogram
from datarich.effects.staggered.window import choose_window

MAX_RANK = 8  # Past this, so many periods leave the proxies mostly noise.
SPARE_PERIODS = 2  # of a history, beyond its factors: for the unit effect, and for the noise
_CONTROLS_PER_FACTOR = 10
# Times the typical variance of a proxy. One unit whose few periods cannot tell the factors apart
# would otherwise swamp its cohort's regression.
_MOST_IMPRECISION = 50


@dataclass(frozen=True)
class History:
    """For the `usable` units: factor `proxies` (rank, units), their flattened `errors`, and the
    `baseline` (periods ahead, units).

    At the `times` that were read, `paths` (units, times) are the outcomes less the period's mean
    and the unit's first baseline, and `loadings` (times, rank) are what the proxies add to them.
    `shapes` are those paths with their gaps filled, less their own means. `noise` is each unit's
    variance, from `noise_df` degrees of freedom. The history could lose `spare` periods and still
    hold its factors; if that is negative, it is too short for some. It is `faint` if it shows one
    of them less than it shows a period's noise.
    """

    usable: Array
    proxies: Array
    errors: Array
    baseline: Array
    times: Array
    paths: Array
    loadings: Array
    shapes: Array
    noise: Array
    noise_df: Array
    spare: int
    faint: bool

    @property
    def rank(self) -> int:
        return len(self.proxies)


def largest_rank(periods: int, controls: int) -> int:
    """With two periods for each factor, beyond one each for unit effects, noise and its memory."""
    return max(0, min((periods - 3) // 2, controls // _CONTROLS_PER_FACTOR, MAX_RANK))


def read_history(
    outcomes: Array, weights: Array, clusters: Array | None, start: int, rank: int | None
) -> History:
    """From (units, periods) untreated outcomes with NaN, for the periods from `start` on.

    The units' `weights` define each period's mean.
    """
    known = ~np.isnan(outcomes)
    window = choose_window(known, start)
    limit = largest_rank(len(window.periods), int(known[:, start:].any(axis=1).sum()))
    ranks = range(limit + 1) if rank is None else range(min(rank, limit), min(rank, limit) + 1)

    past = outcomes[:, window.times]
    present = known[:, window.times].any(axis=1)
    whole = complete(past[present])
    longer = whole
    if len(window.later):
        longer = complete(outcomes[np.ix_(window.units, window.periods)])
    clusters = None if clusters is None else clusters[window.units]
    model = fit_noise_model(longer, clusters, window.periods, len(window.times), ranks)
    room = max(len(window.times) - SPARE_PERIODS, 0)
    wanted = model.visible if rank is None else min(model.loadings.shape[1], room)
    model = replace(model, loadings=model.loadings[:, : min(wanted, room)])

    means = np.average(whole.filled, axis=0, weights=weights[present])
    filled = np.zeros_like(past)
    filled[present] = whole.filled - means
    future = np.arange(start, outcomes.shape[1])
    return _read_units(past - means, filled, model, window.times, future, room - wanted)


def _by_pattern(known: Array) -> Iterator[Array]:
    """The numbers of the units that share each pattern of known periods, if it has any."""
    packed = np.ascontiguousarray(np.packbits(known, axis=1))
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1)
    return (units for units in groups if known[units[0]].any())


def _kriging(serial: float, seen: Array, future: Array) -> tuple[Array, Array]:
    """V^-1 and w, for a unit that is seen at these times."""
    earlier = seen[:-1]
    others = np.r_[earlier, future]
    from_last = variogram(serial, others - seen[-1])
    between = variogram(serial, earlier[:, None] - others)
    past, ahead = np.split(from_last[: len(earlier), None] + from_last - between, [len(earlier)], 1)
    precision = np.linalg.inv(past)
    return precision, precision @ ahead


def _read_units(
    outcomes: Array, filled: Array, model: NoiseModel, times: Array, future: Array, spare: int
) -> History:
    known = ~np.isnan(outcomes)
    rank = model.loadings.shape[1]
    usable = known.sum(axis=1) >= (rank + SPARE_PERIODS if rank else 1)
    proxies = np.zeros((rank, len(outcomes)))
    errors = np.zeros((len(outcomes), rank * rank))
    baseline = np.zeros((len(future), len(outcomes)))
    noise, noise_df, imprecision = np.zeros((3, len(outcomes)))
    groups = []
    baseline_loadings = []
    for units in _by_pattern(known & usable[:, None]):
        seen = np.flatnonzero(known[units[0]])
        earlier = seen[:-1]
        last = seen[-1]
        precision, weights = _kriging(model.serial, times[seen], future)
        contrasts = (outcomes[np.ix_(units, earlier)] - outcomes[units, last, None]).T
        baseline[:, units] = outcomes[units, last] + weights.T @ contrasts
        design = model.loadings[earlier] - model.loadings[last]
        covariance = np.linalg.pinv(design.T @ precision @ design, hermitian=True)
        proxies[:, units] = covariance @ design.T @ precision @ contrasts
        residuals = contrasts - design @ proxies[:, units]
        noise_df[units] = df = len(earlier) - rank
        noise[units] = np.vecdot(residuals.T, residuals.T @ precision) / max(df, 1)
        errors[units] = noise[units, None] * covariance.ravel()
        imprecision[units] = np.trace(covariance)
        groups.append(units)
        baseline_loadings.append(model.loadings[last] + weights.T @ design)
    # A baseline holds some of the factors. Make that part the same whatever a unit lacks.
    typical = np.zeros((len(future), rank))
    if groups:
        typical = np.average(baseline_loadings, axis=0, weights=list(map(len, groups)))
        usable &= imprecision <= _MOST_IMPRECISION * np.median(imprecision[usable])
    for units, loadings in zip(groups, baseline_loadings, strict=True):
        baseline[:, units] -= (loadings - typical) @ proxies[:, units]
    paths = outcomes - baseline[0, :, None]
    shapes = filled - filled.mean(axis=1, keepdims=True)
    loadings = model.loadings - typical[0]
    faint = bool((model.signals[:rank] < 1).any())
    return History(
        usable,
        proxies,
        errors,
        baseline,
        times,
        paths,
        loadings,
        shapes,
        noise,
        noise_df,
        spare,
        faint,
    )
