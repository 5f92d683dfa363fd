"""Tall-Wide matrix completion (Bai and Ng, 2021; section 4.5.2.1)."""

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_matrix, check_count
from datarich.core.errors import InputError
from datarich.panel_models.svd import leading_singular


def extend(known: Array, tall: Array, wide_known: Array, wide_wanted: Array) -> Array:
    """Tall-Wide's estimate of the wanted columns, from the same rows' fully observed ones.

    `tall` holds the tall block's right singular vectors. `wide_known` and `wide_wanted` hold the
    wide block's, in the fully observed and in the wanted columns.
    """
    rotation = np.linalg.lstsq(wide_known, tall)[0].T
    return known @ tall @ rotation @ wide_wanted.T


def tall_wide(matrix: ArrayLike, rank: int) -> Array:
    """Complete a matrix from those of its columns and rows that have no missing cell.

    Args:
        matrix: The values, with NaN in missing cells.
        rank: That of the estimate.

    Returns:
        The estimate of every cell.
    """
    matrix = as_matrix(matrix, "matrix", allow_nan=True)
    check_count(rank, "rank")
    observed = ~np.isnan(matrix)
    rows = observed.all(axis=1)
    columns = observed.all(axis=0)
    if rank > min(rows.sum(), columns.sum()):
        raise InputError(
            f"rank {rank} needs as many complete rows and columns, but the matrix has "
            f"{rows.sum()} complete rows and {columns.sum()} complete columns"
        )
    tall = leading_singular(matrix[:, columns], rank)[1]
    wide = leading_singular(matrix[rows], rank)[1]
    return extend(matrix[:, columns], tall, wide[columns], wide)
