"""Power laws and ratios among mean errors.

Each is a weighted sum of the logarithms of independent cells' means, so the delta method gives
its standard error, with Satterthwaite's degrees of freedom.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.studies.summaries.claims import Measure


def _contrast(where: str, means: pd.DataFrame, weights: Array) -> Measure:
    if len(means) < 2 or not (means["mc_se"] > 0).all():
        return Measure(where, np.nan, np.nan, np.nan)
    value, se, trials = means[["value", "mc_se", "trials"]].to_numpy(float).T
    variances = (weights * se / value) ** 2
    df = variances.sum() ** 2 / (variances**2 / (trials - 1)).sum()
    return Measure(where, weights @ np.log(value), np.sqrt(variances.sum()), df)


def _lines(
    means: pd.DataFrame, by: list[str]
) -> Iterator[tuple[dict[str, Any], str, pd.DataFrame]]:
    for values, line in means.groupby(by):
        labels = dict(zip(by, values, strict=True))
        yield labels, ", ".join(f"{name} = {value}" for name, value in labels.items()), line


def exponent(where: str, line: pd.DataFrame, x: str) -> Measure:
    """The least squares slope of the log mean against log x."""
    centred = np.log(line[x].to_numpy(float))
    centred -= centred.mean()
    return _contrast(where, line, centred / max(centred @ centred, 1e-300))


def exponents(means: pd.DataFrame, x: str, by: list[str]) -> list[Measure]:
    return [exponent(where, line, x) for _, where, line in _lines(means, by) if len(line) > 1]


def exponent_rows(means: pd.DataFrame, x: str, by: list[str], quantity: str) -> pd.DataFrame:
    rows = []
    for labels, where, line in _lines(means, by):
        fit = exponent(where, line, x)
        counts = {"trials": line["trials"].min(), "failed": line["failed"].sum()}
        measured = {"statistic": "exponent", "value": fit.value, "mc_se": fit.se}
        rows.append(labels | {"quantity": quantity} | measured | counts)
    return pd.DataFrame(rows)


def steps(means: pd.DataFrame, x: str, by: list[str]) -> list[Measure]:
    """The log ratio of the means at each value of x and at the one before it."""
    measures = []
    for _, where, line in _lines(means.sort_values(x), by):
        for pair in (line.iloc[i : i + 2] for i in range(len(line) - 1)):
            step = f"{where}, {x} from {pair[x].iloc[0]} to {pair[x].iloc[1]}"
            measures.append(_contrast(step, pair, np.array([-1, 1])))
    return measures
