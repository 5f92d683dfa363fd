"""The likelihood on a finite support, which has the form of the screening loss."""

from datarich.core.arrays import Array
from datarich.core.linear import inverse
from datarich.core.sandwich import sandwich
from datarich.family.losses.screening import Screening


class Likelihood(Screening):
    """From the statistics at every point of the support, and their moments in n rows of data."""

    def __init__(self, statistics: Array, mean: Array, covariance: Array, n: int) -> None:
        super().__init__(mean[:, None] - statistics)
        self._covariance = covariance
        self._n = n

    def covariance(self) -> Array:
        return sandwich(inverse(self.hessian()), self._covariance / self._n)
