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
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.completion import complete
from datarich.effects.staggered.factor_model import variogram
from datarich.effects.staggered.window import find_window
from datarich.panel_models.regression import shares

SPARE_PERIODS = 2  # of a history, beyond its factors: for the unit effect, and for the noise
# Times the typical variance of a proxy. One unit whose few periods cannot tell the factors apart
# would otherwise swamp its cohort's regression.
_MAX_IMPRECISION = 50


@dataclass(frozen=True)
class Histories:
    """For the `usable` units: factor `proxies` (rank, units), their flattened `errors`, and the
    `baseline` (periods ahead, units).

    At the `times` that were read, `outcomes` (units, times) are less the period's mean, and are
    `filled` where they have gaps. `loadings` (times, rank) are what the proxies add to the `paths`.
    `noise` is each unit's variance, from `noise_df` degrees of freedom.
    """

    usable: Array
    proxies: Array
    errors: Array
    baseline: Array
    times: Array
    outcomes: Array
    filled: Array
    loadings: Array
    noise: Array
    noise_df: Array

    @property
    def rank(self) -> int:
        return len(self.proxies)

    @cached_property
    def paths(self) -> Array:
        """The outcomes less each unit's first baseline."""
        return self.outcomes - self.baseline[0, :, None]

    @cached_property
    def shapes(self) -> Array:
        """The filled outcomes less each unit's mean."""
        return self.filled - self.filled.mean(axis=1, keepdims=True)

    @property
    def spare_periods(self) -> int:
        """How many the history could lose, and still hold its factors."""
        return len(self.times) - SPARE_PERIODS - self.rank


def read_histories(
    outcomes: Array, weights: Array, end: int, future: Array, spec: FactorAdjustment
) -> Histories:
    """From (units, periods) untreated outcomes with NaN. The history is the periods before `end`.

    The units' `weights` define each period's mean. Baselines are for the `future` periods.
    """
    assert spec.rank is not None
    assert spec.serial_correlation is not None
    window = find_window(~np.isnan(outcomes), end, spec.factor_periods or 0)
    rank = min(spec.rank, window.largest_rank)
    loadings = np.zeros((len(window.times), 0))
    if rank:
        changes = window.changes(outcomes, bool(spec.equalize_noise))
        if changes.informative:
            (spectrum,) = changes.spectra(np.array([spec.serial_correlation]))
            room = max(len(window.times) - SPARE_PERIODS, 0)
            loadings = spectrum.loadings(rank, len(window.times))[:, :room]

    past = outcomes[:, window.times]
    present = _marked(~np.isnan(past).all(axis=1))
    completed = complete(past[present]).filled
    means = shares(weights[present]) @ completed
    filled = np.zeros_like(past)
    filled[present] = completed - means
    past -= means
    return generalised_least_squares(
        past, filled, loadings, spec.serial_correlation, window.times, future
    )


def _marked(marks: Any) -> Any:
    """An index for them, which makes no copy if they are all marked."""
    return slice(None) if marks.all() else np.flatnonzero(marks)


def _by_pattern(known: Array) -> Iterator[tuple[Any, Array]]:
    """The units that share each pattern of known periods, and those periods, if there are any."""
    if known.all():
        yield slice(None), np.arange(known.shape[1])
        return
    packed = np.ascontiguousarray(np.packbits(known, axis=1))
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    for units in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
        if known[units[0]].any():
            yield units, np.flatnonzero(known[units[0]])


def _kriging(serial: float, seen: Array, future: Array) -> tuple[Array, Array]:
    """V^-1 and w, for a unit that is seen at these times."""
    earlier = seen[:-1]
    others = np.r_[earlier, future]
    from_last = variogram(serial, others - seen[-1])
    between = variogram(serial, earlier[:, None] - others)
    past, ahead = np.split(from_last[: len(earlier), None] + from_last - between, [len(earlier)], 1)
    precision = np.linalg.inv(past)
    return precision, precision @ ahead


def generalised_least_squares(
    outcomes: Array, filled: Array, loadings: Array, serial: float, times: Array, future: Array
) -> Histories:
    """From the (units, times) centred `outcomes`, and the same with their gaps `filled`."""
    known = ~np.isnan(outcomes)
    rank = loadings.shape[1]
    usable = known.sum(axis=1) >= (rank + SPARE_PERIODS if rank else 1)
    proxies = np.zeros((rank, len(outcomes)))
    errors = np.zeros((len(outcomes), rank * rank))
    baseline = np.zeros((len(future), len(outcomes)))
    noise, noise_df, imprecision = np.zeros((3, len(outcomes)))
    groups = []
    baseline_loadings = []
    for units, seen in _by_pattern(known & usable[:, None]):
        earlier = seen[:-1]
        last = seen[-1]
        precision, weights = _kriging(serial, times[seen], future)
        own = outcomes[units].T
        contrasts = own[earlier]
        contrasts -= own[last]
        baseline[:, units] = weights.T @ contrasts + own[last]
        design = loadings[earlier] - loadings[last]
        if rank:
            covariance = np.linalg.pinv(design.T @ precision @ design, hermitian=True)
            proxies[:, units] = covariance @ design.T @ precision @ contrasts
            contrasts -= design @ proxies[:, units]
        df = len(earlier) - rank
        noise_df[units] = df
        noise[units] = np.einsum("tu,tu->u", contrasts, precision @ contrasts) / max(df, 1)
        if rank:
            errors[units] = noise[units, None] * covariance.ravel()
            imprecision[units] = np.trace(covariance)
            groups.append(units)
            baseline_loadings.append(loadings[last] + weights.T @ design)
    # A baseline holds some of the factors. Make that part the same whatever a unit lacks.
    typical = np.zeros((len(future), rank))
    if groups:
        sizes = [len(noise[units]) for units in groups]
        typical = np.average(baseline_loadings, axis=0, weights=sizes)
        usable &= imprecision <= _MAX_IMPRECISION * np.median(imprecision[usable])
    for units, own in zip(groups, baseline_loadings, strict=True):
        baseline[:, units] -= (own - typical) @ proxies[:, units]
    return Histories(
        usable=usable,
        proxies=proxies,
        errors=errors,
        baseline=baseline,
        times=times,
        outcomes=outcomes,
        filled=filled,
        loadings=loadings - typical[0],
        noise=noise,
        noise_df=noise_df,
    )
