"""The effect on all units under staggered adoption, by way of the factors that they share."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.arm_means import ColumnEffects, shortage
from datarich.effects.cells import Cells, Estimand
from datarich.effects.staggered.comparison import MIN_GROUP, UNITS_PER_COEFFICIENT, regressors
from datarich.effects.staggered.history import Histories
from datarich.panel_models.corrected import CorrectedRegression
from datarich.panel_models.regression import shares, weighted_mean


@dataclass(frozen=True)
class CommonHistory:
    """Each period's ATE, from both arms' regressions on what came before the first adoption."""

    cells: Cells
    start: int
    history: Histories
    small_sample = True

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        cells = self.cells
        later = slice(self.start, None)
        n, m = cells.outcomes.shape
        features, outcomes = regressors(cells, np.arange(n), self.start, self.history)
        if units is not None:
            features = np.concatenate(
                [features, np.broadcast_to(units, (len(features), 1, n))], axis=1
            )
        goal = weighted_mean(
            features, shares(cells.weighted(cells.target("ate", units))[:, later].T)
        )
        means = np.zeros((2, m))
        scores = np.zeros((n, m))
        for arm, members in enumerate((cells.control, cells.treated)):
            fit = CorrectedRegression(
                features, outcomes, cells.weighted(members)[:, later].T, self.history.errors
            )
            means[arm, later] = fit.predict(goal)
            scores[:, later] += fit.scores(goal).T
        return ColumnEffects(
            means,
            scores,
            shortage(
                cells, units, max(2 * MIN_GROUP, UNITS_PER_COEFFICIENT * (features.shape[1] + 1))
            ),
        )
