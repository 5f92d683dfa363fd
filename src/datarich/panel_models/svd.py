"""The leading singular vectors of a dense matrix."""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from datarich.core.arrays import Array

# Lanczos beats the direct method from about this size, and this many times the rank.
_LANCZOS_SIZE = 320
_LANCZOS_RATIO = 12


def leading_singular(matrix: Array, rank: int) -> tuple[Array, Array]:
    """Up to `rank` singular values above zero, falling, and their right vectors as columns.

    They come from the smaller Gram matrix. A randomized SVD would be another estimator: the
    thesis's ranks reach into the noise, where singular values are too close for it to separate.
    """
    wide = matrix.shape[0] < matrix.shape[1]
    values, vectors = _leading_eigenpairs(matrix @ matrix.T if wide else matrix.T @ matrix, rank)
    present = np.flatnonzero(values > 10 * np.finfo(matrix.dtype).eps * values.max())[::-1]
    values = np.sqrt(values[present])
    vectors = vectors[:, present]
    return values, matrix.T @ (vectors / values) if wide else vectors


def _leading_eigenpairs(gram: Array, rank: int) -> tuple[Array, Array]:
    size = len(gram)
    if size >= max(_LANCZOS_SIZE, _LANCZOS_RATIO * rank):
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
