"""The multivariate Gaussian truncated to a box."""

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align, first_labels
from datarich.core.arrays import Array, as_matrix, as_rows, check_count
from datarich.core.errors import InputError
from datarich.core.seeds import Seed
from datarich.distributions.rejection import rejection_sample
from datarich.distributions.supports import Box

_CHAINS = 8192  # at a time, to stay in the processor's cache


def truncated_normal(
    mean: Array, sd: float, lower: float, upper: float, rng: np.random.Generator
) -> Array:
    """One draw for each mean: a plain normal draw if it falls inside, as is cheap and common."""
    draws = mean + sd * rng.standard_normal(len(mean))
    outside = np.flatnonzero((draws < lower) | (draws > upper))
    draws[outside] = _by_inversion(mean[outside], sd, lower, upper, rng)
    return draws


def _by_inversion(
    mean: Array, sd: float, lower: float, upper: float, rng: np.random.Generator
) -> Array:
    from scipy import special  # Slow to import, and rejection does without it.

    # Mirror the interval into the left tail, where probabilities keep their precision.
    centre = (lower + upper) / 2
    half = (upper - lower) / (2 * sd)
    offset = mean - centre
    middle = np.abs(offset) / -sd
    share = 1 - rng.random(len(mean))
    low = special.ndtr(middle - half)
    high = special.ndtr(middle + half)
    z = special.ndtri(low + share * (high - low))
    far = np.flatnonzero(high < 1e-280)
    if far.size:
        low = special.log_ndtr(middle[far] - half)
        high = special.log_ndtr(middle[far] + half)
        ratio = share[far] + (1 - share[far]) * np.exp(low - high)
        z[far] = special.ndtri_exp(high + np.log(ratio))
    return (mean + np.copysign(sd, offset) * z).clip(lower, upper)


class TruncatedGaussian:
    """A Gaussian, given that it lies in a box.

    Args:
        mean: That before truncation.
        precision: The inverse of its covariance.
        box: The support.
    """

    def __init__(self, mean: ArrayLike, precision: ArrayLike, box: Box) -> None:
        labels = first_labels((mean, precision), 0) if box.labels is None else box.labels
        mean = align(mean, "mean", labels)
        precision = align(precision, "precision", labels, labels)
        self.mean = as_rows(mean, "mean").ravel()
        self.precision = as_matrix(precision, "precision")
        self.box = box
        if self.mean.shape != (box.dim,) or self.precision.shape != (box.dim, box.dim):
            raise InputError(
                f"the box has {box.dim} coordinates, but the mean has shape {self.mean.shape} "
                f"and the precision {self.precision.shape}"
            )
        symmetric = np.allclose(self.precision, self.precision.T)
        if not symmetric or np.linalg.eigvalsh(self.precision)[0] <= 0:
            raise InputError("precision must be symmetric and positive definite")

    def _energy(self, x: Array) -> Array:
        deviation = (x - self.mean).T
        return (deviation * (self.precision @ deviation)).sum(axis=0) / 2

    def _least_energy(self) -> float:
        """A lower bound on the energy in the box: coordinate descent, less its Frank-Wolfe gap."""
        lower = self.box.lower
        upper = self.box.upper
        point = self.mean.clip(lower, upper)
        for _ in range(100):
            for t, row in enumerate(self.precision):
                best = point[t] - row @ (point - self.mean) / row[t]
                point[t] = min(max(best, lower[t]), upper[t])
            gradient = self.precision @ (point - self.mean)
            gap = gradient @ (point - np.where(gradient > 0, lower, upper))
            if gap < 1e-3:
                break
        return max(float(self._energy(point[None])[0] - gap), 0.0)

    def rejection(self, n: int, seed: Seed = None) -> Array:
        """Draw exactly, from the uniform or the Gaussian proposal, whichever accepts more.

        Args:
            n: The number of draws.
            seed: A whole number or a random generator.

        Returns:
            The (n, dim) draws.
        """
        check_count(n, "n")
        rng = np.random.default_rng(seed)
        box = self.box
        floor = self._least_energy()
        root = np.linalg.cholesky(np.linalg.inv(self.precision))
        uniform_envelope = np.log(box.upper - box.lower).sum() - floor
        if uniform_envelope < np.log(np.sqrt(2 * np.pi) * np.diag(root)).sum():
            return rejection_sample(box.uniform, lambda x: floor - self._energy(x), n, rng)
        return rejection_sample(
            lambda size, rng: (root @ rng.standard_normal((box.dim, size))).T + self.mean,
            lambda x: np.where(((x >= box.lower) & (x <= box.upper)).all(axis=1), 0, -np.inf),
            n,
            rng,
        )

    def gibbs(self, n: int, seed: Seed = None, *, sweeps: int) -> Array:
        """Draw independently, each as the end of its own chain from a uniform start.

        Args:
            n: The number of draws.
            seed: A whole number or a random generator.
            sweeps: The length of each chain. Stronger correlations need more; ten suffice for
                section 3.7.2.

        Returns:
            The (n, dim) draws.
        """
        check_count(n, "n")
        check_count(sweeps, "sweeps")
        rng = np.random.default_rng(seed)
        box = self.box
        diagonal = np.diag(self.precision)
        weights = np.eye(box.dim) - self.precision / diagonal[:, None]
        intercepts = self.mean - weights @ self.mean
        sd = diagonal**-0.5
        # Rows of a sparse precision touch few coordinates, and a dense row is used in place.
        neighbours = [
            np.flatnonzero(row) if np.count_nonzero(row) < box.dim / 4 else slice(None)
            for row in weights
        ]
        draws = np.empty((n, box.dim))
        for start in range(0, n, _CHAINS):
            state = np.ascontiguousarray(box.uniform(min(_CHAINS, n - start), rng).T)
            for _ in range(sweeps):
                for t, near in enumerate(neighbours):
                    mean = intercepts[t] + weights[t, near] @ state[near]
                    state[t] = truncated_normal(mean, sd[t], box.lower[t], box.upper[t], rng)
            draws[start : start + _CHAINS] = state.T
        return draws
