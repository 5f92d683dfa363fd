"""Errors of the counterfactual estimators against the numbers of outcomes and of units."""

import numpy as np
import pandas as pd

from datarich.studies.summaries.rows import by_cell, tidy

_ROOTS = {"counterfactual_mse": "counterfactual_rmse", "oracle_variance": "oracle_rmse"}


def table(trials: pd.DataFrame) -> pd.DataFrame:
    parts: list[pd.DataFrame] = []
    for cell in by_cell(trials, ["experiment", "estimator", "n", "outcomes", "k"]):
        parts += map(cell.mean, ("effect_ratio", "theta_error", "field_error"))
        for result, quantity in _ROOTS.items():
            if result in cell.trials and cell.trials[result].notna().any():
                square = cell.mean(quantity, cell.values(result))
                root = np.sqrt(square["value"])
                parts.append(square.assign(value=root, mc_se=square["mc_se"] / (2 * root)))
    return tidy(parts)
