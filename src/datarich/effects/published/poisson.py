"""Poisson pseudo-likelihood with unit and period effects (Wooldridge, 1999).

    E[y_it] = n_it exp(c_i + d_t + x_it' g + b a_it),    for an exposure n.

A treated cell's effect is then y (1 - exp(-b a)), so on the relative scale it is exp(b) - 1. A dose
that is not adopted has the mean slope, b times the mean outcome. `log_ratio` is b itself.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.linear import independent_columns
from datarich.core.sandwich import cluster_sums
from datarich.data.observations import Observations
from datarich.effects.estimates import Gaps, Rows, count_clusters
from datarich.effects.estimator import Problem
from datarich.effects.published.fixed_effects import TwoWayFixedEffects
from datarich.effects.specification import FactorAdjustment
from datarich.panel_models.equations import Solved
from datarich.panel_models.poisson import Poisson
from datarich.panel_models.two_way import period_terms

_MOST_EFFECTS = 2000  # of periods, whose time grows as the cube


def _fit(rows: Observations, treatments: Array) -> tuple[Poisson, Solved, Array]:
    """The slopes on the treatments' columns come last, for each of the sizes that are returned.

    A unit or a period with no count is left out, since its effect would be minus infinity.
    """
    cells = rows.by_group()
    telling = (cells.by_unit(cells.outcomes)[cells.unit] > 0) & (
        cells.by_time(cells.outcomes)[cells.time] > 0
    )
    columns = np.column_stack(
        [(rows.covariates - rows.covariates.mean(axis=1)[:, None]).T, treatments]
    )
    sizes = np.abs(columns).max(axis=0)
    x = sparse.hstack([period_terms(rows), ratio(columns, sizes, empty=0)], format="csr")
    exposure = 1.0 if rows.exposure is None else rows.exposure
    weights = rows.weighted(telling) / rows.weighted(rows.complete).mean()
    model = Poisson(rows.outcomes, x, rows.unit, rows.shape[0], exposure, weights)
    information = model.information(np.zeros(x.shape[1]))
    free = independent_columns(information, 1e-10 * information.diagonal().max())
    return model, model.fit(free), sizes


class PoissonFixedEffects(TwoWayFixedEffects):
    title = "Poisson fixed effects"
    words = (
        "The estimator is Poisson pseudo-likelihood with unit and period effects, whose errors "
        "allow for any dispersion (Wooldridge, 1999)."
    )
    assumption = "parallel trends in the logarithm of the mean"
    links = ("log",)
    scale = "ratio"

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        rows = problem.rows
        if period_terms(rows).shape[1] > _MOST_EFFECTS:
            return f"it takes at most {_MOST_EFFECTS:,} period effects"
        return super().obstacle(problem, stated)

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        """It is usual for counts."""
        rows = problem.rows
        outcomes = rows.outcomes[rows.complete]
        return rows.exposure is not None or bool(outcomes.max() > 1 and not (outcomes % 1).any())

    def _regression(self, treatments: Array, count: int, clusters: Array | None) -> Rows:
        """With the refusals of the linear regression on the same terms, and its lack of errors."""
        linear = super()._regression(treatments, count, clusters)
        rows = self._observations
        treatments = treatments.reshape(len(rows), -1)
        doses = treatments[:, -count:]
        weights = rows.weighted(rows.complete)
        empty = (weights * rows.outcomes) @ np.abs(treatments) == 0
        kept: Array = np.count_nonzero(treatments[:, empty], axis=1) == 0
        _, solved, sizes = _fit(rows.only(kept), treatments[kept])
        slopes = ratio(solved.beta[-count:], sizes[-count:], empty=0)
        influence = ratio(solved.influence[:, -count:], sizes[-count:], empty=0)
        groups = max(
            count_clusters(np.abs(influence).sum(axis=1, keepdims=True) > 0, clusters).item(), 2
        )
        shares = cluster_sums(influence, clusters) * np.sqrt(groups / (groups - 1))
        details = {"log_ratio": slopes, "log_ratio_se": np.linalg.norm(shares, axis=0)}
        if self.problem.design == "doses":
            derivatives = np.full(count, np.average(rows.outcomes, weights=weights))
            effects = slopes * derivatives
        else:
            untreated = rows.outcomes[:, None] * np.exp(-doses * slopes)
            effects = ratio(weights @ (rows.outcomes[:, None] - untreated), weights @ doses)
            derivatives = ratio(weights @ (doses * untreated), weights @ doses, empty=0)
        shares = shares * derivatives
        se = np.linalg.norm(shares, axis=0) + 0 * linear.estimates.se
        reason = "these cells have no count, so their ratio has no finite logarithm"
        refusals = np.where(
            ~solved.free[-count:] & (linear.refusals == ""), reason, linear.refusals
        )
        estimates = Estimates(effects, se, np.full(count, groups - 1), shares)
        return replace(
            linear, estimates=estimates, refusals=refusals, details=details, shares=shares
        )

    def fitted_effects(self) -> Array:
        rows = self.problem.rows
        slope = self._regression(self._observations.treatments, 1, None).details["log_ratio"]
        return rows.wide(np.nan_to_num(-rows.outcomes * np.expm1(-slope * rows.treatments)), 0)

    def gaps(self) -> list[Gaps]:
        rows = self._observations
        model, solved, _ = _fit(rows, rows.treatments[:, None])
        treated = solved.beta[-1] * model.x[:, [-1]].toarray()[:, 0]
        untreated = model.means(solved.beta) * np.exp(-treated)
        untreated = np.where(np.greater(model.weights, 0), untreated, 0)
        return [Gaps(rows, Estimates(rows.outcomes - untreated, np.full(len(rows), np.nan)))]
