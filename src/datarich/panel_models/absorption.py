"""Taking fixed effects and factors out of variables that are observed in any pattern of cells.

Near a fit with unit factors g_i and loadings l_t, the model's mean can move along

    c_i + u_i' l_t    and    d_t + g_i' v_t,

for any c, u, d and v. Slopes are estimated from what is orthogonal to both, so that errors in the
fitted factors move them only to second order (Bai, 2009).
"""

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio

_TOLERANCE = 1e-7  # of a variable's size, for the part of it that is still to be taken out
_ROUNDING = 1e-14  # of a variable's size. A step from so small a residual would only magnify noise.
_COLLINEAR = 1e-9  # an eigenvalue's share of its group's largest


def summing(groups: Array, count: int, weights: Array | float = 1.0) -> sparse.csr_array:
    """The matrix that adds up weighted rows by their groups."""
    entries = np.broadcast_to(weights, len(groups)), (groups, np.arange(len(groups)))
    return sparse.csr_array(entries, shape=(count, len(groups)))


class GroupBasis:
    """For each group of rows, an orthonormal basis of a `constant` and the (rows, r) `features`.

    Each row is first multiplied by its `scale`.
    """

    def __init__(
        self,
        groups: Array,
        count: int,
        features: Array,
        scale: Array | float = 1,
        constant: float = 1,
    ) -> None:
        design = np.column_stack([np.full(len(groups), constant), features])
        design = design * np.reshape(scale, (-1, 1))
        rows, k = design.shape
        self.columns = groups[:, None] * k + np.arange(k)

        def blocks(entries: Array) -> sparse.csr_array:
            layout = entries.ravel(), self.columns.ravel(), k * np.arange(rows + 1)
            return sparse.csr_array(layout, shape=(rows, count * k))

        spread = blocks(design)
        values, vectors = np.linalg.eigh((spread.T @ design).reshape(count, k, k))
        values = np.where(values > _COLLINEAR * values[:, -1:], values, np.inf)
        self.values = spread @ (vectors / np.sqrt(values)[:, None]).reshape(count * k, k)
        self.matrix = blocks(self.values)
        self.leverage = np.vecdot(self.values, self.values)

    def residuals(self, variables: Array) -> Array:
        fitted = self.matrix @ (self.matrix.T @ variables)
        return np.subtract(variables, fitted, out=fitted)


def absorb(variables: Array, by_unit: GroupBasis, by_period: GroupBasis) -> Array:
    """The (rows, k) residuals on both bases, by conjugate gradients in the periods' coefficients.

    A complete panel takes one step.
    """
    periods = by_period.matrix
    residuals = by_unit.residuals(variables)
    enough = _TOLERANCE**2 * np.einsum("nk,nk->k", residuals, residuals)
    enough += _ROUNDING**2 * np.einsum("nk,nk->k", variables, variables)
    gradient = periods.T @ residuals
    direction = gradient
    size = np.einsum("jk,jk->k", gradient, gradient)
    for _ in range(2 * periods.shape[1]):
        going = size > enough
        if not going.any():
            break
        move = by_unit.residuals(periods @ direction)
        move *= ratio(going * size, np.einsum("nk,nk->k", move, move), empty=0)
        residuals -= move
        gradient = periods.T @ residuals
        previous = size
        size = np.einsum("jk,jk->k", gradient, gradient)
        direction = gradient + ratio(size, previous, empty=0) * direction
    return residuals
