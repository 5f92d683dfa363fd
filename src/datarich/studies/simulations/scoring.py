"""Holding a table of effects to the truth."""

from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.studies.engine.protocol import Arrays


def score(name: str, table: Any, truth: Array | float) -> Arrays:
    """How an effects table's rows fared against the truth, averaged over those with a number."""
    answered = table["estimate"].notna().to_numpy()
    if not answered.any():
        raise EstimationError(f"{name}: {table['note'].iloc[-1]}")
    rows = table[answered]
    truth = np.broadcast_to(truth, len(table))[answered]
    return {
        f"{name}_coverage": ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean(),
        f"{name}_band": ((rows["band_lower"] <= truth) & (truth <= rows["band_upper"])).all(),
        f"{name}_bias": (rows["estimate"] - truth).mean(),
        f"{name}_mse": ((rows["estimate"] - truth) ** 2).mean(),
        f"{name}_variance": (rows["se"] ** 2).mean(),
        f"{name}_rows": answered.sum(),
    }


def judge(name: str, table: Any, truth: Array | float) -> Arrays:
    """As `score`, but a refusal is counted too: the shares of rows right, refused and wrong.

    A row is right if its interval covers the truth. It is confidently wrong if it misses the truth
    by more than half of its own width, which a correct interval does once in 10,000 times.
    """
    answered = table["se"].notna().to_numpy()
    lower = table["lower"].to_numpy()
    upper = table["upper"].to_numpy()
    outside = np.maximum(lower - truth, truth - upper)
    shares = {
        f"{name}_right": np.mean(outside <= 0),
        f"{name}_refused": 1 - answered.mean(),
        f"{name}_wrong": np.mean(outside > (upper - lower) / 2),
    }
    if not answered.any():
        return shares
    return shares | score(name, table[answered], np.broadcast_to(truth, len(table))[answered])


def average(effects: Array, cells: Array, axis: int | None) -> Array:
    """The true effects' mean over some cells."""
    return (effects * cells).sum(axis=axis) / cells.sum(axis=axis).clip(min=1)
