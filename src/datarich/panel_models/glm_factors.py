"""The factors of a generalised linear model, by EM on its working outcomes.

    z_it - x_it' b = c_i + d_t + g_i' l_t + e_it,    with g_i standard normal.

The noise e has its unit's dispersion over the derivative of the cell's mean, as in penalised
quasi-likelihood (Breslow and Clayton, 1993). Least squares for g would have no finite solution in a
unit with few counts. The slopes b are from Newton's step, which shrinks nothing.
"""

import numpy as np

from datarich.core.arrays import Array, pairs_of, ratio
from datarich.panel_models.factors import shown_directions
from datarich.panel_models.glm import Model
from datarich.panel_models.unit_noise import moderated

_ROUNDS = 3  # of factors and slopes in turn
_EM_STEPS = 6  # in each


def _with_constant(columns: Array) -> Array:
    return np.column_stack([np.ones(len(columns)), columns])


class Factors:
    """With the `rank` that is stated, or as many as the residuals show, up to the `most`.

    `index` has the posterior means, and `pair` is the units' g and the periods' l.
    """

    def __init__(self, model: Model, rank: int | None, most: int) -> None:
        self._model = model
        self.index, self.slopes = model.fit()
        self.pair: tuple[Array, Array] | None = None
        limit = most if rank is None else min(rank, most)
        if not limit:
            return
        rows = model.rows
        self._seen = rows.wide(model.telling, 0) > 0
        scores = np.zeros((rows.shape[0], 0))
        while scores.shape[1] < limit:
            z, precision = self._noise()
            pearson = (z - rows.wide(self.index, 0)) * np.sqrt(precision)
            directions, shown = shown_directions(pearson.T[None], self._seen.T[None])
            added = directions[:, : min(max(shown, 1), limit - self.rank)]
            if not added.size or (rank is None and not shown):
                break
            scores = np.hstack([scores, added])
            for _ in range(_ROUNDS):
                scores = self._improve(scores)

    @property
    def rank(self) -> int:
        return 0 if self.pair is None else self.pair[0].shape[1]

    def _noise(self) -> tuple[Array, Array]:
        """(units, periods): the working outcomes and their precision, or zero if not seen."""
        model = self._model
        rows = model.rows
        z, derivatives = model.working(self.index)
        squares = model.telling * derivatives * (z - self.index) ** 2
        df = (self._seen.sum(axis=1) - 1 - self.rank).clip(min=0)
        dispersion = moderated(ratio(rows.by_unit(squares), df, empty=0), df)[0][rows.unit]
        dispersion *= np.sum(squares / dispersion) / max(df.sum(), 1) + 1e-30
        return rows.wide(z, 0), rows.wide(model.telling * derivatives / dispersion, 0)

    def _improve(self, scores: Array) -> Array:
        """Steps of EM with the slopes held fixed, and then one of the slopes."""
        model = self._model
        rows = model.rows
        offset = model.x @ self.slopes
        counts = np.bincount(rows.unit, minlength=rows.shape[0])
        levels = ratio(rows.by_unit(self.index - offset), counts, empty=0)
        seen: Array = np.count_nonzero(self._seen, axis=1) > 0
        prior = np.diag(np.r_[1e-12, np.ones(scores.shape[1])])
        spread: Array = np.zeros((len(scores), *prior.shape))
        for _ in range(_EM_STEPS):
            z, precision = self._noise()
            z -= rows.wide(offset, 0)

            design = _with_constant(scores)
            moments = pairs_of(design).reshape(spread.shape)
            moments[:, 1:, 1:] += spread[:, 1:, 1:]
            gram = (precision.T @ moments.reshape(len(scores), -1)).reshape(-1, *prior.shape)
            right = (precision * (z - levels[:, None])).T @ design
            right[:, 1:] -= precision.T @ spread[:, 0, 1:]
            periods = np.linalg.solve(gram + prior / np.nanvar(self.index), right[..., None])[
                ..., 0
            ]

            design = _with_constant(periods[:, 1:])
            gram = (precision @ pairs_of(design)).reshape(spread.shape)
            spread = np.linalg.inv(gram + prior) * seen[:, None, None]
            units = np.vecdot(spread, ((precision * (z - periods[:, 0])) @ design)[:, None])
            levels = units[:, 0]
            scores = units[:, 1:]

            fitted = (units @ design.T + periods[:, 0])[rows.unit, rows.time] + offset
            self.index = np.where(seen[rows.unit], model.toward(self.index, fitted), self.index)
        self.pair = scores, periods[:, 1:]
        if len(self.slopes):
            slopes = model.step(self.index, self.pair)[1]
            self.index = self.index + model.x @ (slopes - self.slopes)
            self.slopes = slopes
        return scores
