"""The regressors of Examples 3.3 to 3.10, and which coefficient multiplies each in each period."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.data.panel import Panel
from datarich.panel_models.fixed_effects import orthonormal
from datarich.panel_models.lags import lagged

AHEAD = "next treatment"


@dataclass(frozen=True)
class Specification:
    logit: bool
    unit_effects: bool
    time_effects: bool
    unit_slopes: bool
    time_slopes: bool
    lags: int
    treatment_lags: int
    covariate_lags: int
    allow: str = ""  # what the linear estimator is made robust to
    probe: str = ""  # the name of a regressor that is there as a check, with one slope for all

    @property
    def instrumented(self) -> bool:
        """Whether least squares would be biased by what is allowed for."""
        if self.allow == "feedback":
            return self.unit_effects
        return self.allow == "serial-correlation" and self.lags > 0

    def regressors(self, panel: Panel, treatments: Array) -> tuple[list[str], Array]:
        """Names and (regressors, units, periods) values.

        The time effect comes first if there is one, and the lagged outcomes always come last.
        """
        names = ["time effect"] * self.time_effects
        layers = [np.ones_like(treatments)] * self.time_effects
        for name, values, lags in (
            ("treatment", treatments, range(self.treatment_lags + 1)),
            *(
                (str(name), layer, range(self.covariate_lags + 1))
                for name, layer in zip(panel.covariate_names, panel.covariates, strict=True)
            ),
            (AHEAD, lagged(treatments[:, ::-1], 1)[:, ::-1], range(self.probe == AHEAD)),
            ("outcome", panel.outcomes, range(1, self.lags + 1)),
        ):
            names += [f"{name} lag {lag}" if lag else name for lag in lags]
            layers += [lagged(values, lag) for lag in lags]
        return names, np.array(layers)

    def own(self, covariates: int) -> list[int]:
        """The regressors with a slope for each unit: this period's treatment and covariates."""
        first = self.time_effects + self.treatment_lags + 1
        others = range(
            first, first + covariates * (self.covariate_lags + 1), self.covariate_lags + 1
        )
        return [int(self.time_effects), *others] * self.unit_slopes


@dataclass(frozen=True)
class Design:
    """`x` holds the regressors less `centre` over `scale`, and zeros in cells that are not `used`.

    `index[j, t]` numbers the coefficient of regressor j in period t.
    """

    spec: Specification
    names: list[str]
    y: Array
    x: Array
    used: Array
    centre: Array
    scale: Array
    index: Array
    own: list[int]

    @classmethod
    def of(cls, panel: Panel, spec: Specification) -> "Design":
        names, x = spec.regressors(panel, panel.treatments)
        used = ~np.isnan(panel.outcomes + x.sum(axis=0))
        if spec.logit and spec.time_effects:  # A period's effect is finite only if outcomes differ.
            y = np.where(used, panel.outcomes, np.nan)
            moving = ((y == 0).any(axis=1) & (y == 1).any(axis=1)) | (not spec.unit_effects)
            used &= (y[moving] == 0).any(axis=0) & (y[moving] == 1).any(axis=0)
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
        varying &= np.array(names) != spec.probe
        starts = np.r_[0, np.cumsum(np.where(varying, periods, 1))][:-1]
        index = starts[:, None] + varying[:, None] * np.arange(periods)
        own = spec.own(len(panel.covariates))
        design = cls(spec, names, np.nan_to_num(panel.outcomes), x, used, centre, scale, index, own)
        return replace(design, x=np.where(used, design.standardized(x), 0))

    def standardized(self, x: Array) -> Array:
        return (x - self.centre[:, None, None]) / self.scale[:, None, None]

    @property
    def size(self) -> int:
        return int(self.index.max()) + 1

    @property
    def lag_rows(self) -> range:
        return range(len(self.x) - self.spec.lags, len(self.x))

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
        """(units, periods, r): a one if there are unit effects, then those with unit slopes."""
        ones = np.ones((int(self.spec.unit_effects), *x.shape[1:]))
        return np.concatenate([ones, x[self.own]]).transpose(1, 2, 0)

    @cached_property
    def z(self) -> Array:
        return self.unit_regressors(self.x) * self.used[..., None]

    def predict(self, beta: Array, x: Array | None = None) -> Array:
        """The (units, periods) sum over the regressors, or over the first few if `x` has fewer."""
        x = self.x if x is None else x
        return np.einsum("jit,jt->it", x, beta[self.index[: len(x)]])

    def collect(self, cells: Array) -> Array:
        """(units, coefficients) sums of (regressors, units, periods) values."""
        return np.hstack(
            [
                layer if row[0] != row[-1] else layer.sum(axis=1, keepdims=True)
                for layer, row in zip(cells, self.index, strict=True)
            ]
        )

    def gram(self, weights: Array) -> Array:
        """The weighted cross products of the regressors, with each unit's own projected out."""
        periods = np.einsum("jit,kit->tjk", self.x * weights, self.x)
        gram = np.zeros((self.size, self.size))
        np.add.at(gram, (self.index.T[:, :, None], self.index.T[:, None]), periods)
        for column in np.moveaxis(orthonormal(self.z * np.sqrt(weights)[..., None]), -1, 0):
            along = self.collect(self.x * (column * np.sqrt(weights)))
            gram -= along.T @ along
        return gram
