"""Effects on the treated as a share of the untreated outcome, or as a total.

The treated cells' outcomes are observed, so all error is in the effect t. With S their weighted
sum and W the weighted sum of their doses, the total is W t, and the share is W t / (S - W t). Both
rise with t, so the ends of an interval map to those of the new one. Under a log link, the share's
interval is instead symmetric in the log ratio, log(S / (S - W t)).
"""

from typing import Literal

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.data.observations import Observations
from datarich.effects.estimates import Request
from datarich.effects.estimator import Estimator
from datarich.effects.staggered.treated import TreatedCells

Scale = Literal["absolute", "relative", "total"]
_ON_THE_SCALE = ["estimate", "lower", "upper", "band_lower", "band_upper"]
_MIRRORED = ["estimate", "upper", "lower", "band_upper", "band_lower"]
_OTHER_ESTIMATES = ["oi", "ipw", "fixed_effects"]
NEGLIGIBLE = 1e-4  # of the treated outcomes, for the untreated ones under a log link
_NO_COUNT = "these cells have no count, so their ratio has no interval"
_NO_BASE = "the outcome expected without treatment is not above zero"


def treated_sums(rows: Observations, estimator: Estimator, request: Request) -> Array:
    """The `sums` that `rescaled` takes."""
    adoption = estimator.adoption
    cells = TreatedCells(rows, adoption, every_unit=adoption is None)
    cells.known = estimator.averaged(cells.treated)
    return cells.sums(request)


def _of_log_ratios(table: pd.DataFrame, logs: Array, se: Array) -> pd.DataFrame:
    """With the table's own critical values."""
    ends = table[_ON_THE_SCALE].sub(table["estimate"], axis=0).div(table["se"], axis=0)
    ends["estimate"] = 0.0
    table = table.assign(se=np.exp(logs) * se)
    with np.errstate(over="ignore"):
        table[_ON_THE_SCALE] = np.expm1(
            logs[:, None] + np.nan_to_num(se)[:, None] * ends.to_numpy()
        )
    statistics = Estimates(logs, se, table["df"].to_numpy()).columns()
    return table.assign(p_value=statistics["p_value"], p_adjusted=statistics["p_adjusted"])


def from_log_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """The share by which one more unit of treatment changes the mean, for any cells."""
    logs, se = table[["log_ratio", "log_ratio_se"]].to_numpy().T
    table = table.drop(columns=[*_OTHER_ESTIMATES, "cumulative"], errors="ignore")
    return _of_log_ratios(table, logs + 0 * table["estimate"].to_numpy(), se)


def rescaled(
    table: pd.DataFrame, scale: Scale, sums: Array, step: float, logarithmic: bool
) -> pd.DataFrame:
    """`sums` has each row's S and W, and its numbers of treated cells with an effect and in all.

    Each dose is a `step` from the unit's first level. The scales are those of that change, so after
    a step down they have the other sign.
    """
    outcomes, doses, known, wanted = sums
    doses = doses * step
    table = table.drop(columns=_OTHER_ESTIMATES, errors="ignore")
    totals = table[_ON_THE_SCALE if step > 0 else _MIRRORED].to_numpy() * doses[:, None]
    se = table["se"].to_numpy() * np.abs(doses)
    if step < 0:
        table["note"] = ("that of the cut in the treatment; " + table["note"]).str.removesuffix(
            "; "
        )
    if scale == "total":
        table[_ON_THE_SCALE] = totals
        partial = (known < wanted) & table["estimate"].notna()
        remarks = [
            f"sums the {k:,.0f} of the {w:,.0f} treated cells that have an estimate"
            for k, w in zip(known, wanted, strict=True)
        ]
        return table.assign(se=se, note=table["note"].mask(partial, np.array(remarks)))
    untreated = outcomes[:, None] - totals
    if logarithmic:
        untreated = np.where(untreated > NEGLIGIBLE * outcomes[:, None], untreated, 0 * untreated)
        base = np.where(untreated[:, 0] > 0, untreated[:, 0], np.nan)
        counted = np.where(outcomes > 0, outcomes, np.nan)
        table = _of_log_ratios(table, np.log(counted / base), se / base)
        table.loc[(outcomes == 0) & (base > 0), ["estimate", "note"]] = -1.0, _NO_COUNT
    else:
        table[_ON_THE_SCALE] = np.where(untreated <= 0, np.inf, ratio(totals, untreated))
        table["se"] = se * ratio(outcomes, untreated[:, 0] ** 2)
    baseless = (untreated[:, 0] <= 0) | ((outcomes < 0) & table["estimate"].notna())
    table.loc[baseless, [*_ON_THE_SCALE, "se", "df", "p_value", "p_adjusted"]] = np.nan
    table.loc[baseless, "note"] = _NO_BASE
    return table
