"""Learning the shape of a confounder that drifts, where a few vectors over the periods hold it."""

from dataclasses import dataclass, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.specification import Basis, Specification
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OTHER
from datarich.panel_models.interactive import (
    Regression,
    Regressors,
    affordable_rank,
    alternate,
    fit_interactive,
    shows_factor,
)

_MOST_VECTORS = 4  # Each costs every unit a degree of freedom, and a fit of the factors.


def as_basis(columns: Array) -> Basis:
    """The (periods, k) columns, each with a mean square of one."""
    return tuple(map(tuple, (columns / np.sqrt((columns**2).mean(axis=0))).T.tolist()))


def beyond_constant(columns: Array) -> Basis:
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    return as_basis(varying - varying.mean(axis=0))


def linear_trend(periods: int) -> Basis:
    return as_basis(np.linspace(-1, 1, periods)[:, None])


class _Factors:
    """The linear model with the regressors of `spec` and common slopes, beside hidden factors."""

    def __init__(self, panel: Panel, spec: Specification) -> None:
        design = Design.of(panel, replace(spec, link="linear", time_effects=False))
        unit, time = np.nonzero(design.used)
        if not len(unit):
            raise EstimationError("no unit has two complete periods in a row")
        values = design.x[:, unit, time] * design.scale[:, None]
        outcomes = design.y[unit, time] - design.y[unit, time].mean()
        covariates = values[design.terms.source == OTHER]
        self.rows = Observations(panel.shape, unit, time, outcomes, values[0], covariates)
        self._regressors = Regressors(design.terms, values.T, np.zeros((len(unit), 0)))

    def fit(self, vectors: int) -> Regression:
        """The factor model takes the unit effect as one more factor.

        Lags fitted first would take up a smooth factor and keep it, so they come second.
        """
        positions = np.arange(self.rows.shape[1])
        full = self._regressors
        if not vectors:
            return fit_interactive(self.rows, positions, full, 0)
        now = full.terms.lag == 0
        present = full.only(now)
        fit = fit_interactive(self.rows, positions, present, vectors + 1)
        return fit if now.all() else alternate(Regression(fit.absorbed, full), vectors + 1)


def _loadings(fit: Regression, vectors: int) -> Basis:
    """The strongest. There are fewer if the rest are only noise."""
    return as_basis(fit.absorbed.loadings[:, :vectors])


def learn_basis(panel: Panel, spec: Specification, vectors: int) -> Basis:
    factors = _Factors(panel, spec)
    return (
        _loadings(factors.fit(vectors), vectors) if affordable_rank(factors.rows) > vectors else ()
    )


@dataclass(frozen=True)
class Shown:
    """The `basis` of the factors that the residuals show. If there are more than the panel can
    afford, it is not `complete`, and `smaller` is that of one fewer.
    """

    basis: Basis
    smaller: Basis
    complete: bool


def shown_factors(panel: Panel, spec: Specification) -> Shown:
    factors = _Factors(panel, spec)
    bases: list[Basis] = [()]
    for vectors in range(min(max(affordable_rank(factors.rows) - 1, 0), _MOST_VECTORS) + 1):
        fit = factors.fit(vectors)
        bases.append(_loadings(fit, vectors))
        if not shows_factor(fit):
            return Shown(bases[-1], bases[-2], complete=True)
    return Shown(bases[-1], bases[-2], complete=False)
