"""Factor analysis of partly observed variables, with the number of factors chosen from the data.

Arrays are (layers, measurements, units). Outcomes have a layer for each arm, so that a variable is
one measurement under one treatment and is observed for the units that received it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datarich.core.arrays import Array, pairs_of, ratio
from datarich.panel_models.rank import largest_rank, noise_edge
from datarich.panel_models.svd import leading_singular
from datarich.panel_models.unit_noise import moderated

MIN_OBSERVED = 8  # units, for a variable to enter
_PRIOR_OBSERVATIONS = 4  # that shrink a variable's noise toward the typical one
_LOADING_PRECISION = 0.5  # of the prior on the loadings of a standardised variable
_MOST_SERIAL = 0.9  # Nearer 1, the edge of the noise's spectrum would hide every factor.
_EM_STEPS = 12  # Later steps refine the loadings, but hardly move the space that they span.
_SPARE_STEPS = 4  # for a factor that the data do not show, and that would never settle
_SETTLED = 5e-4  # the mean change in the log noise variances at which EM stops
_OUTLIER = 4  # standard deviations, at which residuals are clipped while factors are counted
_EIGENVALUES = 8  # examined at a time: Onatski's test has three candidates and five for the slope
_SINGLE_PRECISION_CELLS = 4_000_000


def autocorrelation(residuals: Array) -> float:
    """Between neighbouring rows, where both are nonzero, and bounded in size."""
    earlier = residuals[:-1]
    later = residuals[1:]
    size = np.einsum("ij,ij,ij->", earlier, earlier, later != 0, dtype=float)
    products = np.einsum("ij,ij->", earlier, later, dtype=float)
    return float(np.clip(products / max(size, 1e-30), -_MOST_SERIAL, _MOST_SERIAL))


@dataclass(frozen=True)
class FactorModel:
    """Standardised `values` (zero where `mask` is), as intercepts + loadings @ scores' + noise.

    Variables are rows here, layer after layer. `scores` and `spread` are the posterior means and
    covariances of the units' factors.
    """

    values: Array
    mask: Array
    scale: Array
    layers: int
    intercepts: Array
    loadings: Array
    noise: Array
    scores: Array
    spread: Array

    @property
    def rank(self) -> int:
        return self.loadings.shape[1]

    def residuals(self, scores: Array | None = None) -> Array:
        """In units of each variable's noise, and zero where nothing is observed."""
        scores = self.scores if scores is None else scores
        coefficients = np.column_stack([self.loadings, self.intercepts])
        residuals = coefficients @ np.vstack([scores.T, np.ones(len(scores))])
        residuals *= self.mask
        np.subtract(self.values, residuals, out=residuals)
        residuals /= np.sqrt(self.noise)[:, None]
        return residuals

    def evidence(self) -> tuple[Array, Array]:
        """For each unit, the precision that its cells give its factors, and their weighted sum."""
        weighted = self.loadings / self.noise[:, None]
        pairs = pairs_of(self.loadings) / self.noise[:, None]
        sums = self.mask.T @ np.hstack([pairs, weighted * self.intercepts[:, None]])
        precision = sums[:, : self.rank**2].reshape(len(sums), self.rank, self.rank)
        return precision, self.values.T @ weighted - sums[:, self.rank**2 :]


def _start(values: Array, observed: Array) -> FactorModel:
    """The model with no factor. Variables that are constant or rarely observed are left out."""
    mask = observed.reshape(-1, observed.shape[-1]).astype(float)
    values = np.where(observed, values, 0.0).reshape(mask.shape)
    counts = mask.sum(axis=1)
    means = values.sum(axis=1) / counts.clip(min=1)
    values -= means[:, None]
    values *= mask
    scale = np.sqrt(np.vecdot(values, values) / counts.clip(min=1))
    unused = (counts < MIN_OBSERVED) | (scale <= 1e-13 * np.abs(means))
    mask[unused] = 0
    scale[unused] = np.inf
    values /= scale[:, None]
    k, n = mask.shape
    empty = np.zeros(k), np.zeros((k, 0)), np.ones(k), np.zeros((n, 0)), np.zeros((n, 0, 0))
    return FactorModel(values, mask, scale, len(observed), *empty)


def _improve(
    model: FactorModel, scores: Array, steps: int = _EM_STEPS, spread: Array | None = None
) -> FactorModel:
    """Steps of EM from these scores. Whitening them at each step speeds it up greatly."""
    n, rank = scores.shape
    counts = model.mask.sum(axis=1)
    spread = np.zeros((n, rank, rank)) if spread is None else spread
    used = counts > 0
    if not used.any():
        return model
    for _ in range(steps):
        scores = scores - scores.mean(axis=0)
        moment = scores.T @ scores / n + spread.mean(axis=0) + 1e-12 * np.eye(rank)
        whiten = np.linalg.inv(np.linalg.cholesky(moment))
        design = np.column_stack([scores @ whiten.T, np.ones(n)])
        moments = pairs_of(design).reshape(n, rank + 1, rank + 1)
        moments[:, :rank, :rank] += whiten @ spread @ whiten.T
        gram = (model.mask @ moments.reshape(n, -1)).reshape(-1, rank + 1, rank + 1)
        right = model.values @ design
        ridge = _LOADING_PRECISION * model.noise
        penalised = gram + ridge[:, None, None] * np.eye(rank + 1)
        fitted = np.linalg.solve(penalised, right[..., None])[..., 0]
        squares = counts - np.vecdot(fitted, right) - ridge * np.vecdot(fitted, fitted)
        freedom = (counts - rank - 1).clip(min=0)
        typical = np.median(squares[used] / freedom[used].clip(min=1))
        noise = (squares + _PRIOR_OBSERVATIONS * typical) / (freedom + _PRIOR_OBSERVATIONS)
        noise = noise.clip(min=1e-10)
        change = np.abs(np.log(noise / model.noise))[used].mean()
        model = replace(model, intercepts=fitted[:, -1], loadings=fitted[:, :-1], noise=noise)
        precision, sums = model.evidence()
        spread = np.linalg.inv(precision + np.eye(rank))
        scores = (spread @ sums[..., None])[..., 0]
        if change < _SETTLED:
            break
    return replace(model, scores=scores, spread=spread)


def _candidates(model: FactorModel, time_axis: int) -> tuple[Array, int]:
    """The residuals' leading directions over units, and how many of them stand out from noise."""
    # Single precision halves a large panel's memory, and moves estimates in the sixth digit.
    dtype: Any = np.float32 if model.mask.size > _SINGLE_PRECISION_CELLS else np.float64
    residuals = model.residuals().astype(dtype, copy=False)
    counts = model.mask.sum(axis=1)
    cells = model.mask.sum(axis=0)
    # Noisy units and outliers would pass for factors, so even them out.
    squares = np.einsum("kn,kn->n", residuals, residuals)
    df = (cells - model.rank).clip(min=0)
    own = ratio(squares, df, empty=0)
    spread = moderated(own, df)[0]
    spread *= ratio(np.sum(squares / spread), df.sum(), empty=1) or 1
    residuals /= np.sqrt(spread, dtype=dtype)
    residuals.clip(-_OUTLIER, _OUTLIER, out=residuals)
    weights = np.sqrt(counts.clip(min=1), dtype=dtype)[:, None]
    residuals /= weights
    n = len(cells)
    m = max(int(np.count_nonzero(counts)), 1)
    values, directions = leading_singular(residuals, min(_EIGENVALUES, n, len(counts)))
    eigenvalues = values.astype(float) ** 2
    edge = noise_edge(n, m)

    # Serial correlation widens it further. A smooth factor looks like that too, so the noise is
    # judged without the leading direction of each layer.
    leading = directions[:, : model.layers]
    residuals -= (residuals @ leading) @ leading.T
    residuals *= weights * (model.mask > 0)
    merged = residuals.reshape(model.layers, -1, n).sum(axis=0)
    serial = abs(autocorrelation(np.moveaxis(merged, time_axis, 0)))
    share = 1 - (eigenvalues[: model.layers] - edge).clip(min=0).sum() / m
    standing = eigenvalues > edge * max(share * (1 + serial) / (1 - serial), 1)
    if len(eigenvalues) == _EIGENVALUES and eigenvalues[0] > edge:
        # Onatski's (2010) test: a gap twice as wide as the later eigenvalues' spacing predicts.
        spacing = -np.polyfit(np.arange(3, _EIGENVALUES) ** (2 / 3), eigenvalues[3:], 1)[0]
        standing[0] |= -np.diff(eigenvalues[:4]).min() > 2 * spacing
    # A much weaker direction may be an artefact of the strongest, and vanish once that is fitted.
    strong = eigenvalues > eigenvalues.max(initial=0) / 2
    return directions * np.sqrt(n), int((standing & strong).sum())


def shown_directions(values: Array, observed: Array) -> tuple[Array, int]:
    """The leading directions over units, and how many of them stand out from noise."""
    return _candidates(_start(values, observed), 0)


def fit_factors(
    values: Array,
    observed: Array,
    *,
    rank: int | None = None,
    time_axis: int = 0,
    most: int | None = None,
) -> FactorModel:
    """Add factors while the residuals show any, then one to spare; or fit exactly `rank`.

    `time_axis` is 0 if noise may be correlated between neighbouring measurements, 1 if units.
    """
    model = _start(values, observed)
    limit = largest_rank(min(observed.shape[1:])) if rank is None else rank
    limit = limit if most is None else min(limit, most)
    while model.rank < limit:
        directions, shown = _candidates(model, time_axis)
        added = directions[:, : min(max(shown, 1), limit - model.rank)]
        if not added.size:
            break
        steps = _EM_STEPS if shown else _SPARE_STEPS
        model = _improve(model, np.hstack([model.scores, added]), steps)
        if rank is None and not shown:
            break
    return model


def refit(model: FactorModel, values: Array, observed: Array) -> FactorModel:
    """The same number of factors for slightly different values."""
    return _improve(_start(values, observed), model.scores, spread=model.spread)
