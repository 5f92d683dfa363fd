"""Unbiased estimates of the units' factors, and the covariances of their errors."""

from collections.abc import Iterator

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.panel_models.factors import FactorModel, autocorrelation

_RIDGE = 0.02  # bounds the proxies of a unit whose cells say nothing about a factor


def chunks(units: int, measurements: int) -> Iterator[slice]:
    """Ranges of columns that are small enough for the processor's cache."""
    step = max(1, 12_000 // units)
    return (slice(j, min(j + step, measurements)) for j in range(0, measurements, step))


class Proxies:
    """For each measurement, generalised least squares on a unit's other cells.

    `errors` holds the (units, rank * rank) covariances of the errors. They come from each unit's
    own residuals, so noise may differ from cell to cell. With `ordered` measurements they allow
    for first-order autocorrelation too.
    """

    def __init__(self, model: FactorModel, ordered: bool = False) -> None:
        precision, sums = model.evidence()
        n, self.rank = sums.shape
        inverse = np.linalg.inv(precision + _RIDGE * np.eye(self.rank))
        self._whole = (inverse @ sums[..., None])[..., 0]
        shape = model.layers, len(model.noise) // model.layers
        self._inverse = np.ascontiguousarray(inverse.transpose(1, 2, 0))
        self._loadings = (model.loadings / np.sqrt(model.noise)[:, None]).reshape(*shape, self.rank)
        self._mask = model.mask.reshape(*shape, n) > 0
        self._residuals = model.residuals(self._whole).reshape(*shape, n).sum(axis=0)
        layers = list(zip(map(pairs_of, self._loadings), self._mask, strict=True))
        self._kept = np.ones(self._residuals.shape)  # one less each cell's leverage
        for pairs, mask in layers:
            self._kept -= pairs @ inverse.reshape(n, self.rank**2).T * mask
        self._kept.clip(min=1e-3, out=self._kept)
        squares = self._residuals**2 / self._kept
        middle = np.sum([(squares * mask).T @ pairs for pairs, mask in layers], axis=0)
        errors = inverse @ middle.reshape(inverse.shape) @ inverse
        self._variance = squares.sum(axis=0) / model.mask.sum(axis=0).clip(min=1)
        self.noise_sd = np.nan_to_num(model.scale * np.sqrt(model.noise), posinf=0).reshape(shape)
        serial = autocorrelation(self._residuals) if ordered else 0
        self.serial = serial if serial > 0.05 else 0
        for columns in chunks(n, shape[1]) if self.serial else ():
            errors += self._pull(columns).T @ self.echo(columns).transpose(2, 0, 1)
        self.errors = errors.reshape(n, self.rank**2)

    def _pull(self, columns: slice) -> Array:
        """How far a unit of each cell's noise moves the proxies: (columns, rank, units)."""
        pull = np.zeros((columns.stop - columns.start, *self._inverse.shape[1:]))
        for loadings, mask in zip(self._loadings[:, columns], self._mask[:, columns], strict=True):
            pull += np.tensordot(loadings, self._inverse, 1) * mask[:, None]
        return pull

    def without(self, columns: slice) -> tuple[Array, Array]:
        """The (columns, rank, units) proxies that leave out each column, by Sherman-Morrison.

        The second array's outer products are what leaving it out adds to `errors`.
        """
        pull, kept = self._pull(columns), self._kept[columns]
        proxies = self._whole.T - pull * (self._residuals[columns] / kept)[:, None]
        return proxies, pull * np.sqrt(self._variance / kept)[:, None]

    def echo(self, columns: slice) -> Array:
        """The covariance of each cell's standardised noise with the proxies that leave it out."""
        reach = int(np.log(0.02) / np.log(self.serial)) + 1
        near = np.arange(max(columns.start - reach, 0), min(columns.stop + reach, len(self._kept)))
        lags = np.abs(np.arange(columns.start, columns.stop)[:, None] - near)
        kernel = np.where(lags > 0, self.serial**lags, 0)
        filtered = sum(
            np.tensordot(kernel[:, None] * loadings[near].T, mask[near], 1)
            for loadings, mask in zip(self._loadings, self._mask, strict=True)
        )
        return np.einsum("rsn,csn->crn", self._inverse, filtered * self._variance)
