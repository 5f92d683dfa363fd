"""Taking observed covariates out of the outcomes before their factors are counted."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.interactive import Regressors, fit_interactive

# More factors than there are do slopes little harm (Moon and Weidner, 2015), and later regressions
# fit the covariates again.
_RANK = 4


def covariate_slopes(cells: Cells, used: Array) -> Array:
    """Those of one regression on the `used` cells, with unit effects, factors that may confound
    the covariates, and period effects and loadings for each arm.
    """
    if not (len(cells.covariates) and used.any()):
        return np.zeros(len(cells.covariates))
    rows = Observations.of_table(np.where(used, cells.outcomes, np.nan))
    rows = replace(rows, treatments=1.0 * cells.treated[used])
    regressors = Regressors.present(cells.covariates[:, used].T)
    by_arm = bool(rows.treatments.any())
    fit = fit_interactive(rows, np.arange(rows.shape[1]), regressors, _RANK, by_arm)
    return fit.slopes[OUTCOME]


def less_covariates(cells: Cells, used: Array) -> Array:
    """Outcomes less the covariates' pooled effect, which would be noise in the factors."""
    if not len(cells.covariates):
        return cells.outcomes
    return cells.outcomes - np.tensordot(covariate_slopes(cells, used), cells.covariates, 1)
