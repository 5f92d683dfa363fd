"""The unit effects, period effects and factors that a regression takes out of a panel's rows."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio
from datarich.data.observations import Observations
from datarich.panel_models.absorption import GroupBasis, absorb, summing
from datarich.panel_models.factors import FactorModel
from datarich.panel_models.two_way import TwoWay

_LEAST_RESIDUAL_SHARE = 0.3  # so that a row which is fitted nearly alone gets no wild value
_LOADING_NOISE = 3  # times periods over units: loadings that are smaller are only their own error


class Absorbed:
    """`positions` place the periods in time.

    With `by_arm`, each period has an effect and loadings for each value of the treatment, and the
    factor `model` has a layer for each.

    Residuals are multiplied by `scale`, the root of each row's weight, so that least squares on
    them is weighted least squares.
    """

    def __init__(
        self,
        rows: Observations,
        positions: Array,
        model: FactorModel | None = None,
        by_arm: bool = False,
    ) -> None:
        self.rows = rows
        self.positions = positions
        self.model = model
        self.by_arm = by_arm
        grouped = rows.by_group()
        units, periods = grouped.shape
        self.columns = grouped.time + periods * (by_arm & (rows.treatments == 1))
        count = periods * (1 + by_arm)
        known: tuple[Array, Array] = rows.factors or (np.zeros((units, 0)), np.zeros((count, 0)))
        self.scores, self.loadings = known
        if model is not None:
            self.scores = model.scores
            self.loadings = _beyond_unit_effects(model)
        weights = rows.weighted(np.ones(len(rows), bool))
        self.scale = np.sqrt(weights / weights.mean())
        self.by_unit = GroupBasis(rows.unit, units, self.loadings[self.columns], self.scale)
        features = self.scores if rows.traits is None else np.hstack([self.scores, rows.traits])
        self.by_period = GroupBasis(self.columns, count, features[rows.unit], self.scale)
        self.rank = self.scores.shape[1]
        self.unit_sums = summing(rows.unit, units)

    def residuals(self, variables: Array) -> Array:
        # Where few units share a period, iterating would take a step for each link between periods.
        if (self.rows.sparse or self.rows.crossed) and not self.rank:
            return self.scale[:, None] * self._two_way.residuals(variables)
        return absorb(self.scale[:, None] * variables, self.by_unit, self.by_period)

    @cached_property
    def _two_way(self) -> TwoWay:
        return TwoWay(self.rows, self.rows.weights)

    @cached_property
    def residual_share(self) -> Array:
        """About one less each row's leverage."""
        return ((1 - self.by_unit.leverage) * (1 - self.by_period.leverage)).clip(min=0)

    def held_out(self, residuals: Array) -> Array:
        """About what they would be, unscaled, had each row been left out of its own fit."""
        return residuals / self.scale / self.residual_share.clip(min=_LEAST_RESIDUAL_SHARE)

    def variances(self, residuals: Array) -> Array:
        """Each row's noise variance, as that of its unit times a factor for its period."""
        squares = residuals**2
        share = self.residual_share
        by_unit = (self.unit_sums @ squares / (self.unit_sums @ share).clip(min=1e-6))[
            self.rows.unit
        ]
        seen = np.bincount(self.columns, squares)
        expected = np.bincount(self.columns, share * by_unit)
        return by_unit * ratio(seen, np.maximum(expected, 1e-6 * seen), empty=0)[self.columns]

    def lag_sums(self, later: Iterable[Array], earlier: Array) -> Array:
        """For each of the `later` factors and each distance d, the sum over all units of

            later_t P(t, t - d) earlier_(t - d),

        where P is a unit's projection on its own terms.
        """
        periods = self.rows.shape[1]
        behind = self._by_time(earlier).T
        sums = []
        for factor in later:
            products = sparse.coo_array(self._by_time(factor) @ behind)
            distance = self.positions[products.row] - self.positions[products.col]
            ahead = (distance > 0) & (distance < periods)
            sums.append(np.bincount(distance[ahead], products.data[ahead], periods))
        return np.array(sums)

    def _by_time(self, factor: Array) -> Array | sparse.csr_array:
        """The units' bases times a factor for each row, with a row for each period."""
        rows = self.rows
        basis = self.by_unit
        units, periods = rows.shape
        values = basis.values * factor[:, None]
        if rows.sparse:
            places = rows.time.repeat(values.shape[1]), basis.columns.ravel()
            return sparse.csr_array((values.ravel(), places), (periods, basis.matrix.shape[1]))
        cells = np.zeros((periods * units, values.shape[1]))
        cells[rows.time * units + rows.unit] = values
        return cells.reshape(periods, -1)


def _beyond_unit_effects(model: FactorModel) -> Array:
    """The loadings, less their mean and less any direction that is then only their own error."""
    used = np.isfinite(model.scale)
    loadings = np.zeros_like(model.loadings)
    if not (used.any() and model.rank):
        return loadings[:, :0]
    natural = model.loadings[used] * model.scale[used, None]
    noise_sd = (model.scale * np.sqrt(model.noise))[used]
    natural -= np.average(natural, axis=0, weights=noise_sd**-2)
    _, sizes, directions = np.linalg.svd(natural / noise_sd[:, None], full_matrices=False)
    chance = (1 / model.mask[used].sum(axis=1)).sum()
    loadings[used] = natural / noise_sd.mean()
    return loadings @ directions[sizes**2 > _LOADING_NOISE * chance].T
