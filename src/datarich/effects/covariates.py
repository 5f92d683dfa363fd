"""Taking observed covariates out of the outcomes before factors are estimated."""

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.columns import Cells


def less_covariates(cells: Cells, groups: list[Array]) -> Array:
    """Outcomes less the covariates' pooled effect, which would otherwise be noise in the factors.

    The slopes come from the cells in `groups`, with an effect for each unit and each measurement
    in each group. Later regressions include the covariates again, with slopes of their own.
    """
    if not len(cells.covariates):
        return cells.outcomes
    k = len(cells.covariates)
    products = np.zeros((k + 1, k + 1))
    for group in groups:
        within = np.concatenate([cells.covariates, cells.outcomes[None]]) * group
        for axis in (0, 1) * 10:
            count = group.sum(axis=axis, keepdims=True).clip(min=1)
            within -= group * (within.sum(axis=axis + 1, keepdims=True) / count)
        products += np.tensordot(within, within, ((1, 2), (1, 2)))
    # Covariates are standardised, so the ridge touches only those that the effects have absorbed.
    ridge = 1e-6 * cells.outcomes.size * np.eye(k)
    slopes = np.linalg.solve(products[:k, :k] + ridge, products[:k, k])
    return cells.outcomes - np.tensordot(slopes, cells.covariates, 1)
