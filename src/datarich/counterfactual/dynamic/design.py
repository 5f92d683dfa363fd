"""A dynamic model's regressors as arrays, and which coefficient multiplies each in each period."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.specification import Specification
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME, Terms
from datarich.panel_models.fixed_effects import orthonormal
from datarich.panel_models.poisson import Poisson


def _finite_periods(spec: Specification, y: Array) -> Array:
    """A period's effect is finite only if it has an event and, in a logit, a cell without one."""
    if not spec.logit:
        return np.count_nonzero(y > 0, axis=0) > 0
    moving = ((y == 0).any(axis=1) & (y == 1).any(axis=1)) | (not spec.unit_effects)
    return (y[moving] == 0).any(axis=0) & (y[moving] == 1).any(axis=0)


@dataclass(frozen=True)
class Design:
    """`x` holds the regressors less `centre` over `scale`, and zeros in cells that are not `used`.

    `index[j, t]` numbers the coefficient of regressor j in period t. A count's mean is in
    proportion to its `exposure`.
    """

    spec: Specification
    names: list[str]
    terms: Terms
    y: Array
    x: Array
    used: Array
    centre: Array
    scale: Array
    index: Array
    own: list[int]
    exposure: Array

    @classmethod
    def of(cls, panel: Panel, spec: Specification) -> "Design":
        regressors = spec.regressors(panel, panel.treatments)
        names = [regressor.name for regressor in regressors]
        source, lag = np.array([(regressor.source, regressor.lag) for regressor in regressors]).T
        x = np.array([regressor.values for regressor in regressors])
        y = panel.outcomes if spec.explained == OUTCOME else panel.treatments
        used = ~np.isnan(y + x.sum(axis=0))
        if spec.link != "linear" and spec.time_effects:
            used &= _finite_periods(spec, np.where(used, y, np.nan))
        cells = x[:, used] if used.any() else np.zeros((len(x), 1))
        constant = np.ptp(cells, axis=1) == 0
        centre = np.where(constant, cells[:, 0], cells.mean(axis=1))
        scale = np.where(constant, 1, cells.std(axis=1))
        # A shift is harmless only if some effect takes it up, in every period.
        centre *= spec.time_effects or not spec.time_slopes
        centre[: int(spec.time_effects)] = 0
        if spec.logit and spec.lags:
            centre[-spec.lags :] = 0
            scale[-spec.lags :] = 1
        periods = used.shape[1]
        varying = np.array([spec.time_slopes or j < spec.time_effects for j in range(len(x))])
        varying &= lag >= 0
        starts = np.r_[0, np.cumsum(np.where(varying, periods, 1))][:-1]
        index = starts[:, None] + varying[:, None] * np.arange(periods)
        own = spec.own(len(panel.covariates))
        terms = Terms(source, lag, np.zeros_like(lag))
        exposure = np.ones(used.shape) if panel.exposure is None else panel.exposure
        design = cls(
            spec, names, terms, np.nan_to_num(y), x, used, centre, scale, index, own, exposure
        )
        return replace(design, x=np.where(used, design.standardized(x), 0))

    def only(self, periods: Array) -> "Design":
        """With the cells of other periods unused."""
        return replace(self, x=self.x * periods, used=self.used & periods)

    def standardized(self, x: Array) -> Array:
        return (x - self.centre[:, None, None]) / self.scale[:, None, None]

    @property
    def size(self) -> int:
        return int(self.index.max()) + 1

    @property
    def lag_rows(self) -> range:
        return range(len(self.x) - self.spec.lags, len(self.x))

    @cached_property
    def unseen(self) -> list[int]:
        """The treatment's rows for times since adoption that have no cell, though later ones do.

        Each repeats the next row, so only the sum of their slopes is known.
        """
        first = int(self.spec.time_effects)
        rows = range(first, first + self.spec.treatment_lags * self.spec.adoption)
        return [j for j in rows if self.x[j].any() and np.array_equal(self.x[j], self.x[j + 1])]

    def slope_periods(self, j: int, free: Array) -> Array:
        """The periods whose slope of regressor j is known, if only beside the units' own slopes.

        Of the slopes that a mean over the units' own replaces, one is left at zero by design.
        """
        cells = np.ma.array(self.x[j], mask=~self.used)
        varies = np.ma.ptp(cells, axis=0).filled(0) > 0
        known = free[self.index[j]]
        if j in self.own and not self.spec.time_slopes:
            return np.ones_like(known)
        return known | (varies & (j in self.own) & (np.count_nonzero(varies & ~known) == 1))

    def unit_regressors(self, x: Array) -> Array:
        """(units, periods, r): a one for the unit effect, those with unit slopes, and the basis."""
        ones = np.ones((int(self.spec.unit_effects), *x.shape[1:]))
        basis = np.reshape(self.spec.basis, (-1, 1, x.shape[2])).repeat(x.shape[1], axis=1)
        return np.concatenate([ones, x[self.own], basis]).transpose(1, 2, 0)

    @cached_property
    def z(self) -> Array:
        return self.unit_regressors(self.x) * self.used[..., None]

    @cached_property
    def own_span(self) -> Array:
        """An orthonormal basis of each unit's own terms."""
        return orthonormal(self.z)

    def predict(self, beta: Array, x: Array | None = None) -> Array:
        """The (units, periods) sum over the regressors, or over the first few if `x` has fewer."""
        x = self.x if x is None else x
        return np.einsum("jit,jt->it", x, beta[self.index[: len(x)]])

    @cached_property
    def poisson(self) -> Poisson:
        """The model for counts, on the cells that are used."""
        unit, time = np.nonzero(self.used)
        places = np.tile(np.arange(len(unit)), len(self.x)), self.index[:, time].ravel()
        x = sparse.csr_array((self.x[:, unit, time].ravel(), places), (len(unit), self.size))
        cells = self.y[unit, time], x, unit, len(self.used), self.exposure[unit, time]
        return Poisson(*cells, unit_effects=self.spec.unit_effects)

    def table(self, values: Array) -> Array:
        """From a value for each cell that is used, with zero in the others."""
        table = np.zeros(self.used.shape)
        table[self.used] = values
        return table

    def collect(self, cells: Array) -> Array:
        """(units, coefficients) sums of (regressors, units, periods) values."""
        return np.hstack(
            [
                layer if row[0] != row[-1] else layer.sum(axis=1, keepdims=True)
                for layer, row in zip(cells, self.index, strict=True)
            ]
        )

    @cached_property
    def plain_gram(self) -> Array:
        return self._gram(1.0 * self.used, self.own_span)

    def gram(self, weights: Array) -> Array:
        """The weighted cross products of the regressors, with each unit's own projected out."""
        return self._gram(weights, orthonormal(self.z * np.sqrt(weights)[..., None]))

    def _gram(self, weights: Array, span: Array) -> Array:
        periods = (self.x * weights).transpose(2, 0, 1) @ self.x.transpose(2, 1, 0)
        gram = np.zeros((self.size, self.size))
        np.add.at(gram, (self.index.T[:, :, None], self.index.T[:, None]), periods)
        for column in np.moveaxis(span, -1, 0):
            along = self.collect(self.x * (column * np.sqrt(weights)))
            gram -= along.T @ along
        return gram
