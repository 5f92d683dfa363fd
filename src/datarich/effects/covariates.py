"""Taking observed covariates out of the outcomes before their factors are counted."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.data.adoption import Adoption
from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.interactive import Regressors, fit_interactive
from datarich.panel_models.two_way import TwoWay

# More factors than there are do slopes little harm (Moon and Weidner, 2015), and later regressions
# fit the covariates again.
_RANK = 4
_MOST_EFFECTS = 2000  # for cohorts and periods. With so many cohorts, controls are not few.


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


def trait_effects(rows: Observations, adoption: Adoption | None) -> Array:
    """What the traits add to each row, by a slope in each period.

    Each cohort has period effects of its own, so the adopters inform the slopes too. That matters
    where the controls are few.
    """
    assert rows.traits is not None
    kinds = [np.zeros(rows.shape[0]) if rows.groups is None else rows.groups]
    kinds += [] if adoption is None else [adoption.starts]
    groups = np.unique(kinds, axis=1, return_inverse=True)[1].ravel()
    if (groups.max() + 1) * rows.shape[1] > _MOST_EFFECTS or adoption is None:
        used = rows.only(rows.complete & ~rows.treated)
    else:
        used = replace(rows.only(rows.complete), groups=groups)
    periods = TwoWay(used, used.weights).fit(used.outcomes[:, None])[1][:, 0]
    slopes = periods[used.by_group().shape[1] :].reshape(-1, rows.shape[1])[: rows.traits.shape[1]]
    return np.vecdot(rows.traits[rows.unit], slopes.T[rows.time])
