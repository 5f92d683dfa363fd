"""Each of several named treatments against the control."""

import numpy as np

from datarich.core.arrays import Array
from datarich.data.observations import Observations
from datarich.effects.estimates import Rows
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.interactive import Regressors, fit_interactive


def fixed_effects(rows: Observations, positions: Array, count: int) -> Array:
    """The slopes on the arms' indicators, from one regression with unit and period effects."""
    rows = rows.only(rows.complete)
    indicators = rows.arms == np.arange(1, count + 1)[:, None]
    regressors = Regressors.present(np.vstack([indicators, rows.covariates]).T)
    fit = fit_interactive(rows, positions, regressors, 0)
    return np.where(fit.free, fit.slopes[OUTCOME], np.nan)[:count]


def stacked(tables: list[Rows]) -> Rows:
    rows = tables[0]
    for table in tables[1:]:
        rows = rows.followed_by(table)
    return rows
