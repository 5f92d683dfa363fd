"""The estimator by period, on outcomes less what a pooled regression finds that the past adds.

Those outcomes still hold the slopes' error, and the bias that a unit's own terms bring when
treatment follows its outcomes. Plain least squares on them has both too. So the pooled estimate
less that of least squares is added to every period's effect, which removes them.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.effects.arm_means import ColumnEffects, ColumnEstimator
from datarich.effects.cells import Cells, Estimand
from datarich.effects.switching.adjustment import Adjuster
from datarich.effects.switching.history import with_past_modifiers
from datarich.effects.switching.pooled import effect_gradient
from datarich.panel_models.absorption import GroupBasis, absorb
from datarich.panel_models.autoregression import OUTCOME, TREATMENT
from datarich.panel_models.interactive import Regression
from datarich.panel_models.regression import shares


class GivenPast:
    """`fit` is the pooled regression, with any dependence of the effect on the last period."""

    def __init__(self, plain: Regression) -> None:
        everything = np.ones(len(plain.rows), bool)
        regressors = with_past_modifiers(plain, plain.regressors, everything)
        same = regressors is plain.regressors
        self.fit = plain if same else Regression(plain.absorbed, regressors)

    def adjuster(self, rank: int | None) -> Adjuster:
        """With the past taken out of the treatments too, or the next one would show an outcome."""
        fit = self.fit
        rows = fit.rows
        past = (fit.slopes * (fit.regressors.terms.lag > 0)) @ fit.regressors.values.T
        cells = Cells.of_rows(replace(rows, outcomes=rows.outcomes - past[OUTCOME]))
        return Adjuster(cells, rank, innovations=rows.wide(rows.treatments - past[TREATMENT], 0))

    @cached_property
    def _least_squares_excess(self) -> Array:
        """Each unit's share of what least squares would add to the slope of the treatment.

        Like the estimator by period, it has a unit effect only if that is one of the factors.
        """
        fit = self.fit
        rows = fit.rows
        present = fit.regressors.values[:, (fit.regressors.terms.lag == 0) & fit.free]
        rest = rows.outcomes - fit.regressors.values @ fit.slopes[OUTCOME]
        loadings = np.zeros((rows.shape[1], 0))
        if (model := fit.absorbed.model) is not None:
            loadings = model.loadings * np.nan_to_num(model.scale, posinf=0)[:, None]
        scale = fit.absorbed.scale
        features = loadings[rows.time] / rest.std()
        by_unit = GroupBasis(rows.unit, rows.shape[0], features, scale, constant=0)
        variables = scale[:, None] * np.column_stack([present, rest])
        within = absorb(variables, by_unit, fit.absorbed.by_period)
        weights = np.linalg.solve(within[:, :-1].T @ within[:, :-1], within[:, :-1].T)[0]
        return rows.by_unit(weights * within[:, -1])

    def shift(self, estimand: Estimand) -> tuple[float, Array]:
        """What is added to each effect, and each unit's share of its error."""
        fit = self.fit
        excess = self._least_squares_excess
        target = fit.rows.weighted((fit.rows.treatments == 1) | (estimand == "ate"))
        gradient = shares(target) @ effect_gradient(fit)
        gradient[1:] *= fit.regressors.terms.lag[1:] > 0  # The periods have the trend already.
        value = gradient[1:] @ fit.slopes[OUTCOME, 1:] - excess.sum()
        return value, fit.influence @ gradient - excess


class Shifted:
    small_sample = True

    def __init__(self, columns: ColumnEstimator, past: GivenPast) -> None:
        self._columns = columns
        self._past = past

    def effects(self, estimand: Estimand, units: Array | None) -> ColumnEffects:
        effects = self._columns.effects(estimand, units)
        value, scores = self._past.shift(estimand)
        details = {name: v + value * (name in ("oi", "ipw")) for name, v in effects.details.items()}
        means = effects.means + np.array([[0], [value]])
        return replace(effects, means=means, details=details, shared_scores=scores)
