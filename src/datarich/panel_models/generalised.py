"""Generalised least squares beside fixed effects, for noise that is AR(1).

With L the matrix that makes such noise white, and M the projection off a unit's own whitened terms,
each regressor x gets the instrument L' M L x. The equations hold whatever the noise's true
correlation, so a wrong one costs only precision. Near 1, this takes first differences.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array
from datarich.panel_models.absorption import GroupBasis
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.effects_and_factors import Absorbed
from datarich.panel_models.interactive import Regression, Regressors

MAX_SERIAL = 0.99  # At 1 a unit's level would have no estimate.


def prais_winsten(unit: Array, time: Array, serial: float) -> sparse.csr_array:
    """L, for rows in order of unit and time: (e_t - r e_s) / sqrt(1 - r^2).

    Here s is the unit's last period before t, and r = serial^(t - s), or 0 if there is none.
    """
    follows = np.r_[False, np.diff(unit) == 0]
    correlation = follows * serial ** np.abs(np.diff(time, prepend=0))
    scale = 1 / np.sqrt(1 - correlation**2)
    return sparse.diags_array([scale, -(correlation * scale)[1:]], offsets=[0, -1], format="csr")


def instruments_for(x: Array, unit: Array, time: Array, own: Array, serial: float) -> Array:
    """L' M L x for the (rows, k) regressors, beside each unit's `own` (rows, r) terms."""
    whiten = prais_winsten(unit, time, serial)
    basis = GroupBasis(unit, unit[-1] + 1, whiten @ own, constant=0)
    return whiten.T @ basis.residuals(whiten @ x)


def serial_correlation(outcome_lags: Array) -> float:
    """From the slopes of an autoregression whose outcome lags only describe the noise."""
    return round(float(np.clip(outcome_lags.sum(), 0, MAX_SERIAL)), 2)


class GeneralisedRegression(Regression):
    """For regressors that no earlier error moves. Only the outcome has an equation."""

    def __init__(self, absorbed: Absorbed, regressors: Regressors, serial: float) -> None:
        super().__init__(absorbed, Regressors.present(regressors.values))
        self.regressors = regressors
        self._serial = serial
        rows = self.rows
        x = self.within[:, self.free]
        y = self.residuals[:, OUTCOME] + self.within @ self.slopes[OUTCOME]
        times = absorbed.positions[rows.time]
        instruments = instruments_for(x, rows.unit, times, absorbed.by_unit.values, serial)
        instruments = absorbed.residuals(instruments / absorbed.scale[:, None])
        self._solver = np.linalg.solve(instruments.T @ x, instruments.T)
        self.slopes[OUTCOME, self.free] = self._solver @ y
        self.residuals[:, OUTCOME] = y - self.within @ self.slopes[OUTCOME]

    def on(self, regressors: Regressors) -> Regression:
        return GeneralisedRegression(self.absorbed, regressors, self._serial)

    @cached_property
    def influence(self) -> Array:
        influence = np.zeros((self.rows.shape[0], len(self.free)))
        residuals = self._inflation * self.residuals[:, OUTCOME]
        influence[:, self.free] = self.absorbed.unit_sums @ (self._solver * residuals).T
        return influence
