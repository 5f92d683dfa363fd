"""Tall-Wide matrix completion (Bai and Ng, 2021; section 4.5.2.1)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from datarich.core.arrays import Array, as_matrix, check_count
from datarich.core.errors import InputError


def leading_singular(matrix: Array, rank: int) -> tuple[Array, Array]:
    """Up to `rank` singular values above zero, falling, and their right vectors as columns.

    They come from the smaller Gram matrix. A randomized SVD would be another estimator: the
    thesis's ranks reach into the noise, where singular values are too close for it to separate.
    """
    wide = matrix.shape[0] < matrix.shape[1]
    values, vectors = _leading_eigenpairs(matrix @ matrix.T if wide else matrix.T @ matrix, rank)
    present = np.flatnonzero(values > 10 * np.finfo(matrix.dtype).eps * values.max())[::-1]
    values, vectors = np.sqrt(values[present]), vectors[:, present]
    return values, matrix.T @ (vectors / values) if wide else vectors


def _leading_eigenpairs(gram: Array, rank: int) -> tuple[Array, Array]:
    size = len(gram)
    if size >= max(320, 12 * rank):
        symv = linalg.get_blas_funcs("symv", [gram])
        operator = LinearOperator(gram.shape, lambda x: symv(1, gram.T, x), dtype=gram.dtype)
        try:
            return eigsh(
                operator,
                rank,
                which="LA",
                v0=np.random.default_rng(0).standard_normal(size).astype(gram.dtype),
                ncv=max(40, 2 * rank + 1),
                tol=1e-5 if gram.dtype == np.float32 else 1e-8,
            )
        except ArpackError:
            pass  # Lanczos breaks down on a zero matrix, which the direct method takes.
    return linalg.eigh(gram, subset_by_index=(size - rank, size - 1), check_finite=False)


def extend(known: Array, tall: Array, wide_known: Array, wide_wanted: Array) -> Array:
    """Tall-Wide's estimate of the wanted columns, from the same rows' fully observed ones.

    `tall` holds the tall block's right singular vectors. `wide_known` and `wide_wanted` hold the
    wide block's, in the fully observed and in the wanted columns.
    """
    rotation = np.linalg.lstsq(wide_known, tall)[0].T
    return known @ tall @ rotation @ wide_wanted.T


def tall_wide(matrix: ArrayLike, rank: int) -> Array:
    """The rank-`rank` estimate of a matrix with NaN in its missing cells.

    It uses only the columns and the rows that have no missing cell.
    """
    matrix = as_matrix(matrix, "matrix", allow_nan=True)
    check_count(rank, "rank")
    observed = ~np.isnan(matrix)
    rows, columns = observed.all(axis=1), observed.all(axis=0)
    if rank > min(rows.sum(), columns.sum()):
        raise InputError(
            f"rank {rank} needs as many complete rows and columns, but the matrix has "
            f"{rows.sum()} complete rows and {columns.sum()} complete columns"
        )
    tall = leading_singular(matrix[:, columns], rank)[1]
    wide = leading_singular(matrix[rows], rank)[1]
    return extend(matrix[:, columns], tall, wide[columns], wide)
