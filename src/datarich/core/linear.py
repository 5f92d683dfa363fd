"""Linear algebra for matrices that may be singular, or whose rows are in different units."""

import numpy as np

from datarich.core.arrays import Array


def power(matrix: Array, exponent: float) -> Array:
    """Of a symmetric matrix with no negative eigenvalue."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(min=1e-14 * values.max() + 1e-300) ** exponent @ vectors.T


def whitened(columns: Array, most: int | None = None) -> Array:
    """The principal components of centred columns, each with variance one."""
    centred = columns - columns.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = np.flatnonzero(values > 1e-9 * values.max(initial=0))[::-1][:most]
    return centred @ (vectors[:, kept] / np.sqrt(values[kept]))


def independent_columns(gram: Array, least: float = 0.0) -> Array:
    """Which columns are no combination of those before them, from their Gram matrix.

    What is left of a column must also have a squared length above `least`.
    """
    root = np.zeros_like(gram)
    free = np.zeros(len(gram), bool)
    for j in range(len(gram)):
        rest = gram[j:, j] - root[j:, :j] @ root[j, :j]
        if rest[0] > max(1e-9 * gram[j, j], least):
            root[j:, j] = rest / np.sqrt(rest[0])
            free[j] = True
    return free


def inverse(matrix: Array) -> Array:
    """Of a positive definite matrix whose rows may be in very different units."""
    size = np.sqrt(np.diag(matrix).clip(min=1e-300))
    scale = np.outer(size, size)
    return np.linalg.inv(matrix / scale + 1e-14 * np.eye(len(matrix))) / scale
