"""The modifiers that make a pooled slope count all cells alike.

A slope weights the cells of a unit or period with the treated share s by s (1 - s). The ATE weights
them by 1, and the ATT by s. The ratios of those weights are sums of 1 / s and 1 / (1 - s), so a
slope that varies with both averages rightly, however the effect follows s. A line in s is more
precise, and serves where the effect does not clearly follow it.
"""

import numpy as np

from datarich.core.arrays import Array, ratio, varies
from datarich.data.observations import Observations

SHARES = ("the unit's treated share", "the period's treated share")


def _names(share: str) -> tuple[str, str, str]:
    return share, f"one over {share}", f"one over {share.replace('treated', 'untreated')}"


SHARE_TERMS = tuple(name for share in SHARES for name in _names(share))


def treated_shares(rows: Observations) -> dict[str, Array]:
    """Those of each row's unit and period, if they vary."""
    shares = {
        name: ratio(np.bincount(groups, rows.treatments), np.bincount(groups))[groups]
        for name, groups in zip(SHARES, (rows.unit, rows.time), strict=True)
    }
    return {name: share for name, share in shares.items() if varies(share)}


def with_inverses(name: str, share: Array) -> dict[str, Array]:
    """A share of 0 or 1 shows no effect, and is taken as the nearest that does."""
    mixed = share[(share > 0) & (share < 1)]
    if not (len(mixed) and varies(mixed)):
        return {}
    share = share.clip(mixed.min(), mixed.max())
    return dict(zip(_names(name), (share, 1 / share, 1 / (1 - share)), strict=True))
