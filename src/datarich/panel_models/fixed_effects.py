"""Taking each unit's own terms out of its cells."""

import numpy as np

from datarich.core.arrays import Array


def orthonormal(z: Array) -> Array:
    """For each unit, an orthonormal basis of its (periods, r) columns, padded with zeros."""
    if not z.shape[-1]:
        return z
    vectors, values, _ = np.linalg.svd(z, full_matrices=False)
    return vectors * (values > 1e-7 * values[:, :1])[:, None]


def unit_solver(z: Array, weights: Array) -> Array:
    """(units, r, periods) matrices that regress a unit's cells on its own regressors."""
    root = np.sqrt(weights)
    return np.linalg.pinv(z * root[..., None], rtol=1e-7) * root[:, None]
