"""The likelihood, with its normaliser as a sum over points. It has the screening loss's form."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.core.sandwich import cluster_sums, sandwich
from datarich.family.losses.screening import Screening
from datarich.family.quadrature import REPLICATES, Nodes


class Likelihood(Screening):
    """From the statistics at some points, and their moments in n rows of data.

    The points are the whole of a finite support, or are the `nodes` of a quadrature.
    """

    def __init__(
        self,
        statistics: Array,
        mean: Array,
        covariance: Array,
        n: int,
        nodes: Nodes | None = None,
        log_base: Array | float = 0.0,
    ) -> None:
        super().__init__(
            mean[:, None] - statistics, log_base + (0.0 if nodes is None else nodes.log_weights)
        )
        self._of_mean = covariance / n
        self._nodes = nodes

    def integration_error(self) -> Array:
        """The covariance that the quadrature adds to the estimate."""
        if self._nodes is None:
            return np.zeros_like(self._of_mean)
        totals = cluster_sums((self._statistics * self.weights).T, self._nodes.replicate)
        return sandwich(inverse(self.hessian()), totals.T @ totals * REPLICATES / (REPLICATES - 1))

    def covariance(self) -> Array:
        return sandwich(inverse(self.hessian()), self._of_mean) + self.integration_error()
