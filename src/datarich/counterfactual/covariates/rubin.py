"""Rubin's (1987) rules, for an analysis that is repeated on m random imputations.

With W the mean of its squared standard errors and B the variance of its estimates,

    variance = W + (1 + 1 / m) B,

and the degrees of freedom are Barnard and Rubin's (1999).
"""

from typing import Any

import numpy as np
import pandas as pd

from datarich.core.errors import InputError
from datarich.core.inference import Estimates


def _as_table(result: Any) -> pd.DataFrame:
    table = result.table() if hasattr(result, "table") else result
    if not (isinstance(table, pd.DataFrame) and {"estimate", "se"} <= set(table)):
        raise InputError("the analysis must return a fit, or a data frame with estimate and se")
    return table


def pool(results: list[Any], level: float) -> pd.DataFrame:
    tables = list(map(_as_table, results))
    labels = tables[0].index
    if not all(table.index.equals(labels) for table in tables):
        raise InputError(
            "the analysis has other rows for other imputations; state its model, so that each "
            "has the same terms"
        )
    m = len(tables)
    estimates, errors = (np.array([t[name] for t in tables], float) for name in ("estimate", "se"))
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    variance = (errors**2).mean(axis=0) + between
    share = between / variance.clip(min=1e-300)
    complete = np.mean([t.get("df", np.full(len(t), np.inf)) for t in tables], axis=0)
    observed = (1 - 2 / (complete + 3)) * complete * (1 - share)
    df = 1 / (share**2 / (m - 1) + 1 / observed + 1e-300)
    pooled = Estimates(estimates.mean(axis=0), np.sqrt(variance), df)
    notes = np.array([t.get("note", np.full(len(t), "")) for t in tables], object)
    first = [next(filter(None, column), "") for column in notes.T]
    return pd.DataFrame(pooled.columns(level), labels).assign(imputed_share=share, note=first)
