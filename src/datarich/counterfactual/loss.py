"""The loss of eq. 3.11."""

import numpy as np

from datarich.core.arrays import Array


def exponents(
    x: Array, fields: Array | float, interactions: Array, mean: Array | float, square: Array | float
) -> Array:
    """The (n, p_y) logarithms of the loss's terms, for rows x = (y, a, v).

    `fields` and `interactions` are the thesis's theta and Theta. `mean` and `square` are the means
    of y and of its square under the uniform distribution (section 3.5.2).
    """
    y = x[:, : len(interactions)]
    own = np.diag(interactions)
    others = x @ interactions.T - own * y
    return -(fields + 2 * others) * (y - mean) - own * (y**2 - square)
