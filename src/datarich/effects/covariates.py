"""Taking observed covariates out of the outcomes before factors are estimated."""

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.cells import Cells
from datarich.panel_models.factors import fit_factors
from datarich.panel_models.projection import Projection

# Later regressions fit the covariates again, so these slopes need only be near.
_SWEEPS = 10  # of removing unit and measurement means in turn
_ROUNDS = 3  # of fitting factors and slopes in turn
_RIDGE = 1e-3  # the share of a covariate's variation below which its slope is left alone


def _slopes(values: Array, ridge: float) -> Array:
    """Of the last of the values on the others. The ridge is for those with no variation left."""
    flat = values.reshape(len(values), -1)
    products = flat[:-1] @ flat.T
    return np.linalg.solve(products[:, :-1] + (ridge or 1) * np.eye(len(products)), products[:, -1])


def less_covariates(cells: Cells, groups: list[Array]) -> Array:
    """Outcomes less the covariates' pooled effect, which would otherwise be noise in the factors.

    The slopes come from the cells in `groups`: first beside unit and measurement effects, and then
    beside the factors too, which may confound them. Later regressions include the covariates
    again, with slopes of their own.
    """
    if not len(cells.covariates):
        return cells.outcomes
    values = np.concatenate([cells.covariates, cells.outcomes[None]]).mT
    masks = np.stack([group.T for group in groups])
    within = values[:, None] * masks
    for axis in (-1, -2) * _SWEEPS:
        count = masks.sum(axis=axis, keepdims=True).clip(min=1)
        within -= masks * (within.sum(axis=axis, keepdims=True) / count)
    within = within.sum(axis=1)
    slopes = _slopes(within, 1e-6 * masks.sum())
    for _ in range(_ROUNDS):
        residuals = within[-1] - np.tensordot(slopes, within[:-1], 1)
        model = fit_factors(residuals, masks, spare=1)
        if not model.rank:
            break
        projection = Projection(model, len(groups))
        layers = map(projection.standardise, (*within[:-1], residuals))
        rest = [projection.less_loadings(projection.less_factors(x, model.scores)) for x in layers]
        ridge = _RIDGE * (projection.mask.sum(axis=1) / projection.noise_sd**2).sum()
        slopes += _slopes(np.array(rest), ridge)
    return cells.outcomes - np.tensordot(slopes, cells.covariates, 1)
