"""Cross-fitting: each block of a matrix is estimated from the other three (section 4.5.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_matrix, check_choice, check_count, row_blocks
from datarich.core.errors import InputError
from datarich.effects.cells import Cells
from datarich.effects.thesis.doubly_robust import Nuisances, Settings, check_clip
from datarich.effects.thesis.tall_wide import extend
from datarich.panel_models.svd import leading_singular

Completion = Callable[[Array], Array]
_SINGLE_PRECISION_CELLS = 500_000  # A smaller panel is quick in double precision.


@dataclass(frozen=True)
class Partition:
    """The two groups of rows, and of columns, for cross-fitting.

    Args:
        rows: True for each row of the first group.
        columns: True for each column of the first group.
    """

    rows: ArrayLike
    columns: ArrayLike


def _groups(partition: Partition | None, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The partition's masks, checked; with no partition, the first halves in the order given."""
    if partition is None:
        partition = Partition(*(np.arange(size) < size // 2 for size in shape))
    rows = np.asarray(partition.rows)
    columns = np.asarray(partition.columns)
    for name, mask, size in (("rows", rows, shape[0]), ("columns", columns, shape[1])):
        if mask.dtype != bool or mask.shape != (size,) or mask.all() or not mask.any():
            raise InputError(
                f"the partition must mark all {size} {name} True or False, with some of each"
            )
    return rows, columns


def cross_fitted_mc(
    complete: Completion, matrix: ArrayLike, partition: Partition | None = None
) -> Array:
    """Cross-Fitted-MC: hide each block in turn, and keep the completion's estimate of it.

    Args:
        complete: A function from a matrix with NaN in its missing cells to a full one.
        matrix: The values, with NaN in missing cells.
        partition: The two groups of rows and of columns. By default they are the first and the
            second halves.

    Returns:
        The estimate of every cell.
    """
    matrix = as_matrix(matrix, "matrix", allow_nan=True)
    rows, columns = _groups(partition, matrix.shape)
    estimate = np.empty_like(matrix)
    for block in (np.ix_(r, c) for r in (rows, ~rows) for c in (columns, ~columns)):
        hidden = matrix.copy()
        hidden[block] = np.nan
        completed = np.asarray(complete(hidden), dtype=float)
        if completed.shape != matrix.shape or not np.isfinite(completed[block]).all():
            raise InputError(f"the completion must return a finite matrix of shape {matrix.shape}")
        estimate[block] = completed[block]
    return estimate


def _cross_fitted_tall_wide(matrix: Array, rank: int, n_first: int, m_first: int) -> Array:
    """`cross_fitted_mc` of `tall_wide`, when the first groups are the leading rows and columns.

    The four blocks share two tall and two wide decompositions.
    """
    rows = slice(n_first), slice(n_first, None)
    columns = slice(m_first), slice(m_first, None)
    talls = [leading_singular(matrix[:, group], rank)[1] for group in columns]
    estimate = np.empty_like(matrix)
    for hidden_rows, other_rows in (rows, rows[::-1]):
        wide = leading_singular(matrix[other_rows], rank)[1]
        for hidden, other, tall in zip(columns, columns[::-1], talls[::-1], strict=True):
            estimate[hidden_rows, hidden] = extend(
                matrix[hidden_rows, other], tall, wide[other], wide[hidden]
            )
    return estimate


def chosen_ranks(matrices: list[Array], most: int) -> tuple[int, ...]:
    """For each, the rank whose cross-fitted completion is nearest to it (Owen and Perry, 2009).

    The search stops when two more ranks in a row do no better.
    """
    ranks = []
    for matrix in matrices:
        halves = np.array(matrix.shape) // 2
        errors: list[float] = []
        for rank in range(1, max(min(*halves, most), 1) + 1):
            errors.append(np.sum((matrix - _cross_fitted_tall_wide(matrix, rank, *halves)) ** 2))
            if np.argmin(errors) < rank - 2:
                break
        ranks.append(int(np.argmin(errors)) + 1)
    return tuple(ranks)


@dataclass(frozen=True)
class CrossFittedSVD(Settings):
    """The nuisance estimator of section 4.5.2.2.

    Args:
        ranks: Those of the propensities, the zero-filled control outcomes and the zero-filled
            treated outcomes. By default they are chosen from the data.
        clip: Propensities are clipped to [clip, 1 - clip].
        partition: The two groups of rows and of columns. By default they are the first and the
            second halves.
        precision: Single precision is faster, and moves estimates by under 0.001 standard errors.
            By default it is used from 500,000 cells.
    """

    estimator = "cross-fitted-svd"
    ranks: tuple[int, int, int] | None = None
    clip: float = 0.05
    partition: Partition | None = None
    precision: Literal["double", "single"] | None = None

    def __post_init__(self) -> None:
        if self.ranks is not None and np.shape(self.ranks) != (3,):
            raise InputError(f"ranks must be three whole numbers, not {self.ranks!r}")
        for rank in () if self.ranks is None else self.ranks:
            check_count(rank, "each rank")
        check_clip(self.clip)
        check_choice(self.precision, "precision", ["double", "single", None])

    def nuisances(self, cells: Cells) -> Nuisances:
        outcomes = cells.outcomes
        treatments = cells.treated
        assert self.ranks is not None
        rows, columns = _groups(self.partition, outcomes.shape)
        smallest = min(rows.sum(), (~rows).sum(), columns.sum(), (~columns).sum())
        if max(self.ranks) > smallest:
            raise InputError(
                f"rank {max(self.ranks)} is above {smallest}, the shortest side of a block"
            )
        order = np.ix_(np.argsort(~rows, kind="stable"), np.argsort(~columns, kind="stable"))

        def complete(matrix: Array, rank: int) -> Array:
            if self.partition is None:
                return _cross_fitted_tall_wide(matrix, rank, rows.sum(), columns.sum())
            estimate = np.empty_like(matrix)
            estimate[order] = _cross_fitted_tall_wide(
                matrix[order], rank, rows.sum(), columns.sum()
            )
            return estimate

        single = (
            self.precision == "single"
            if self.precision
            else outcomes.size >= _SINGLE_PRECISION_CELLS
        )
        dtype: Any = np.float32 if single else np.float64
        y = outcomes.astype(dtype, copy=False)
        a = treatments.astype(dtype, copy=False)
        treated = y * a
        matrices = a, y - treated, treated
        propensity, control, treated = map(complete, matrices, self.ranks)
        for block in row_blocks(y.shape):
            chances = propensity[block].clip(self.clip, 1 - self.clip, out=propensity[block])
            control[block] /= 1 - chances
            treated[block] /= chances
        return Nuisances(propensity, control, treated)


@dataclass(frozen=True)
class CrossFittedMC(Settings):
    """Eq. 4.8 with your own `complete`, cross-fitted as in `cross_fitted_mc`.

    It is applied to the treatments, and to each arm's outcomes with the other arm's missing.

    Args:
        complete: A function from a matrix with NaN in its missing cells to a full one.
        clip: Propensities are clipped to [clip, 1 - clip].
        partition: The two groups of rows and of columns. By default they are the first and the
            second halves.
    """

    estimator = "cross-fitted-mc"
    complete: Completion
    clip: float = 0.05
    partition: Partition | None = None

    def __post_init__(self) -> None:
        check_clip(self.clip)

    def nuisances(self, cells: Cells) -> Nuisances:
        def fill(values: Array, known: Array) -> Array:
            return cross_fitted_mc(self.complete, np.where(known, values, np.nan), self.partition)

        return Nuisances(
            propensity=fill(cells.treated, cells.observed).clip(self.clip, 1 - self.clip),
            control=fill(cells.outcomes, cells.control),
            treated=fill(cells.outcomes, cells.treated),
        )
