"""A numbered result on trial: the means of some results, and claims that the config states.

Each of the `results` has a `title` and a setting to be drawn `against`, and perhaps the `exponent`
or the `value` that the thesis states. One with an exponent, or with `log`, has a logarithmic axis.

A claim is about one `result`, in the cells that match `where`. With `exponent_of` it is about the
exponent of that setting on each line, and otherwise about each mean. They must lie from `low` to
`high`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from datarich.studies.summaries import sweep
from datarich.studies.summaries.claims import Claim, Measure
from datarich.studies.summaries.scaling import exponent


def table(
    trials: pd.DataFrame, results: Mapping[str, Any], statements: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Only the settings that vary are kept."""
    means = sweep.table(trials).query("trials > 0")
    means = pd.concat(
        means[means["quantity"] == name].assign(
            title=shown["title"],
            against=shown["against"],
            stated_exponent=shown.get("exponent", np.nan),
            stated_value=shown.get("value", np.nan),
            log=shown.get("log", "exponent" in shown),
        )
        for name, shown in results.items()
    )
    fixed = [name for name in _settings(means) if means[name].nunique(dropna=False) == 1]
    return means.drop(columns=fixed)


def _settings(means: pd.DataFrame) -> list[str]:
    return list(means.columns[: means.columns.get_loc("quantity")])


def _claim(name: str, stated: Mapping[str, Any], means: pd.DataFrame) -> Claim:
    means = means[means["quantity"] == stated["result"]]
    for setting, value in stated.get("where", {}).items():
        means = means[
            means[setting].isna() if value is None else means[setting].isin(np.ravel(value))
        ]
    x = stated.get("exponent_of")
    others = [setting for setting in _settings(means) if setting != x]
    words = means[others].astype(object).fillna("unset").to_dict("records")
    means = means.assign(line=[", ".join(f"{n} = {v}" for n, v in row.items()) for row in words])
    quantity = stated["result"].replace("_", " ")
    if x:
        lines = means.groupby("line")
        measures = [exponent(str(where), line, x) for where, line in lines if len(line) > 1]
        quantity = f"exponent of {x} in the {quantity}"
    else:
        rows = means[["line", "value", "mc_se", "trials"]].itertuples(index=False)
        measures = [Measure(line, value, se, trials - 1) for line, value, se, trials in rows]
    limits = stated.get("low", -np.inf), stated.get("high", np.inf)
    return Claim(name, stated["statement"], stated["thesis"], quantity, measures, *limits)


def claims(
    trials: pd.DataFrame, results: Mapping[str, Any], statements: Mapping[str, Any] | None = None
) -> list[Claim]:
    means = table(trials, results)
    return [_claim(name, stated, means) for name, stated in (statements or {}).items()]
