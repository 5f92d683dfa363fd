"""The modifiers that make a pooled slope count all cells alike.

A slope weights the cells of a unit or period with the treated share s by s (1 - s). The ATE weights
them by 1, and the ATT by s. The ratios of those weights are sums of 1 / s and 1 / (1 - s), so a
slope that varies with both averages rightly, however the effect follows s. A line in s is more
precise, and serves where the effect does not clearly follow it.
"""

from collections.abc import Container

import numpy as np

from datarich.core.arrays import Array, ratio, varies
from datarich.data.observations import Observations

SHARES = ("the unit's treated share", "the period's treated share")


def _names(share: str) -> tuple[str, str, str]:
    return share, f"one over {share}", f"one over {share.replace('treated', 'untreated')}"


SHARE_TERMS = tuple(name for share in SHARES for name in _names(share))


def treated_shares(rows: Observations, treated: Array) -> dict[str, Array]:
    """Those of each row's unit and period, with the rows' weights, if they vary."""
    weights = rows.weighted(np.ones(len(rows)))
    shares = {
        name: ratio(np.bincount(groups, weights * treated), np.bincount(groups, weights))[groups]
        for name, groups in zip(SHARES, (rows.unit, rows.time), strict=True)
    }
    return {name: share for name, share in shares.items() if varies(share)}


def _mixed(share: Array) -> Array:
    return (share > 0) & (share < 1)


def with_inverses(name: str, share: Array) -> dict[str, Array]:
    """A share of 0 or 1 shows no effect, and is taken as the nearest that does."""
    mixed = share[_mixed(share)]
    if not (len(mixed) and varies(mixed)):
        return {}
    share = share.clip(mixed.min(), mixed.max())
    return dict(zip(_names(name), (share, 1 / share, 1 / (1 - share)), strict=True))


def arm_terms(
    rows: Observations, arm: Array, target: Array, inverted: Container[str] = ()
) -> dict[str, Array]:
    """An arm's indicator times its own shares, and the inverses of any that are `inverted`.

    Each is measured from its mean with the `target` weights. Units or periods that always or never
    have the arm do not count in that mean, so nothing is extrapolated to them.
    """
    terms = {}
    for share_name, share in treated_shares(rows, arm).items():
        wanted = target * _mixed(share)
        for name, values in with_inverses(share_name, share).items():
            if wanted.any() and (name == share_name or share_name in inverted):
                terms[name] = arm * (values - np.average(values, weights=wanted)) / values.std()
    return terms
