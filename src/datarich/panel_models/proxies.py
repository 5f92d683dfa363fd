"""Unbiased estimates of the units' factors, and the covariances of their errors.

In units of each variable's noise, a unit's cells are y_t = l_t' f + e_t. Generalised least
squares gives the proxy (Bartlett's score)

    g = A^-1 sum_t l_t y_t,    A = sum_t l_t l_t'.

With the residual r_t = y_t - l_t' g, the cell's influence d_t = A^-1 l_t and its leverage
h_t = l_t' d_t, the proxy that leaves out cell t is g - d_t r_t / (1 - h_t) (Sherman-Morrison).
"""

from collections.abc import Iterator

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.core.sandwich import sandwich
from datarich.panel_models.factors import FactorModel, autocorrelation

_RIDGE = 0.02  # on A, which bounds the proxy of a unit whose cells say nothing about a factor
_LEAST_RESIDUAL_SHARE = 1e-3  # of 1 - h, for a cell that alone shows a factor
_LEAST_SERIAL = 0.05  # A smaller autocorrelation moves nothing, and is costly to allow for.
_NEGLIGIBLE_CORRELATION = 0.02  # past which more distant cells are left out
_CACHED_CELLS = 12_000
_BLOCK_CELLS = 1_000_000


def chunks(units: int, measurements: int, cells: int = _CACHED_CELLS) -> Iterator[slice]:
    """Ranges of columns of about so many cells, by default few enough for the processor's cache."""
    step = max(1, cells // units)
    return (slice(j, min(j + step, measurements)) for j in range(0, measurements, step))


class Proxies:
    """`errors` holds the (units, rank * rank) covariances of the proxies' errors,

        A^-1 (sum_t l_t l_t' r_t^2 / (1 - h_t)) A^-1,

    so noise may differ from cell to cell. With `ordered` measurements, first-order autocorrelation
    adds sum_t d_t c_t', where c_t is `noise_covariance`.
    """

    def __init__(self, model: FactorModel, ordered: bool = False) -> None:
        precision, weighted_sums = model.evidence()
        units, self.rank = weighted_sums.shape
        shape = model.layers, len(model.noise) // model.layers
        inverse = np.linalg.inv(precision + _RIDGE * np.eye(self.rank))
        self._inverse = np.ascontiguousarray(inverse.transpose(1, 2, 0))
        self._proxies = (inverse @ weighted_sums[..., None])[..., 0]
        self._loadings = (model.loadings / np.sqrt(model.noise)[:, None]).reshape(*shape, self.rank)
        self._observed = model.mask.reshape(*shape, units) > 0
        self.residuals = model.residuals(self._proxies).reshape(*shape, units).sum(axis=0)
        self.noise_sd = np.nan_to_num(model.scale * np.sqrt(model.noise), posinf=0).reshape(shape)

        squares = np.zeros(units)
        meat = np.zeros((units, self.rank**2))
        for columns in chunks(units, shape[1], _BLOCK_CELLS):
            unbiased = self.residuals[columns] ** 2 / self._residual_share(columns)
            squares += unbiased.sum(axis=0)
            for loadings, observed in zip(self._loadings, self._observed, strict=True):
                meat += (unbiased * observed[columns]).T @ pairs_of(loadings[columns])
        self._noise_variance = squares / model.mask.sum(axis=0).clip(min=1)
        errors = sandwich(inverse, meat.reshape(inverse.shape))

        serial = autocorrelation(self.residuals) if ordered else 0
        self.serial = serial if serial > _LEAST_SERIAL else 0
        if self.serial:
            for columns in chunks(units, shape[1]):
                covariance = self.noise_covariance(columns).transpose(2, 0, 1)
                errors += self._influence(columns).T @ covariance
        self.errors = errors.reshape(units, self.rank**2)

    def _residual_share(self, columns: slice) -> Array:
        """The (columns, units) 1 - h_t."""
        inverse = self._inverse.reshape(self.rank**2, self._inverse.shape[2])
        share = np.ones(self.residuals[columns].shape)
        for loadings, observed in zip(self._loadings, self._observed, strict=True):
            share -= pairs_of(loadings[columns]) @ inverse * observed[columns]
        return share.clip(min=_LEAST_RESIDUAL_SHARE)

    def _influence(self, columns: slice) -> Array:
        """The (columns, rank, units) d_t."""
        influence = np.zeros((columns.stop - columns.start, *self._inverse.shape[1:]))
        for loadings, observed in zip(self._loadings, self._observed, strict=True):
            influence += np.tensordot(loadings[columns], self._inverse, 1) * observed[columns, None]
        return influence

    def without(self, columns: slice) -> tuple[Array, Array]:
        """The (columns, rank, units) proxies that leave out each column.

        The second array's outer products, s^2 d_t d_t' / (1 - h_t) for a unit with noise variance
        s^2, are what leaving it out adds to `errors`.
        """
        influence = self._influence(columns)
        share = self._residual_share(columns)
        proxies = self._proxies.T - influence * (self.residuals[columns] / share)[:, None]
        return proxies, influence * np.sqrt(self._noise_variance / share)[:, None]

    def noise_covariance(self, columns: slice) -> Array:
        """Of each cell's noise with the proxy that leaves it out: s^2 sum_u rho^|t - u| d_u."""
        longest = int(np.log(_NEGLIGIBLE_CORRELATION) / np.log(self.serial)) + 1
        first = max(columns.start - longest, 0)
        near = np.arange(first, min(columns.stop + longest, len(self.residuals)))
        lags = np.abs(np.arange(columns.start, columns.stop)[:, None] - near)
        correlations = np.where(lags > 0, self.serial**lags, 0)
        filtered = sum(
            np.tensordot(correlations[:, None] * loadings[near].T, observed[near], 1)
            for loadings, observed in zip(self._loadings, self._observed, strict=True)
        )
        return np.einsum("rsn,csn->crn", self._inverse, filtered * self._noise_variance)
