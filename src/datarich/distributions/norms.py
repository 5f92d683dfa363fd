"""Norm balls of parameters: projections, and the dual norms that certify an optimum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from datarich.core.arrays import Array, check_positive, ratio


def project_l1(rows: Array, radius: float, cap: float = np.inf) -> Array:
    """The nearest rows with l1 norm at most `radius` and no entry above `cap` in size."""
    size = np.abs(rows)
    if cap >= min(radius, size.max(initial=0)):
        ranked = -np.sort(-size, axis=-1)
        levels = (ranked.cumsum(axis=-1) - radius) / np.arange(1, size.shape[-1] + 1)
        threshold = np.maximum(levels.max(axis=-1, keepdims=True), 0)
    else:
        # The norm after thresholding is piecewise linear, with knots where an entry meets a limit.
        threshold = np.empty((*size.shape[:-1], 1))
        for index in np.ndindex(size.shape[:-1]):
            knots = np.unique(np.r_[0, size[index], (size[index] - cap).clip(min=0)])[::-1]
            norms = (size[index] - knots[:, None]).clip(0, cap).sum(axis=1)
            threshold[index] = np.interp(radius, norms, knots)
    return np.copysign(np.minimum(np.maximum(size - threshold, 0), cap), rows)


def l1_support(rows: Array, radius: float, cap: float = np.inf) -> Array:
    """The largest inner product of each row with a point of the set of `project_l1`."""
    cap = min(cap, radius)
    budget = (radius - cap * np.arange(rows.shape[-1])).clip(0, cap)
    return -np.sort(-np.abs(rows), axis=-1) @ budget


@dataclass(frozen=True)
class NormBall(ABC):
    """The parameters whose norm is at most `radius`."""

    radius: float
    keeps_symmetry: ClassVar[bool] = True  # whether a symmetric matrix's projection is symmetric

    def __post_init__(self) -> None:
        check_positive(self.radius, "radius")

    @staticmethod
    @abstractmethod
    def norm(theta: Array) -> float: ...

    @staticmethod
    @abstractmethod
    def dual_norm(gradient: Array) -> float: ...

    @abstractmethod
    def project(self, theta: Array) -> Array:
        """The nearest point of the ball in the Frobenius norm."""


class FrobeniusBall(NormBall):
    """Bounds the root of the sum of squared entries.

    Args:
        radius: The bound, above zero.
    """

    @staticmethod
    def norm(theta: Array) -> float:
        return float(np.linalg.norm(theta))

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return float(np.linalg.norm(gradient))

    def project(self, theta: Array) -> Array:
        return theta * (self.radius / max(self.norm(theta), self.radius))


class MaxNormBall(NormBall):
    """Bounds every entry's absolute value.

    Args:
        radius: The bound, above zero.
    """

    @staticmethod
    def norm(theta: Array) -> float:
        return float(np.abs(theta).max())

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return float(np.abs(gradient).sum())

    def project(self, theta: Array) -> Array:
        return np.minimum(np.maximum(theta, -self.radius), self.radius)


class L1NormBall(NormBall):
    """Bounds the sum of the entries' absolute values, which favours zeros.

    Args:
        radius: The bound, above zero.
    """

    @staticmethod
    def norm(theta: Array) -> float:
        return float(np.abs(theta).sum())

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return float(np.abs(gradient).max())

    def project(self, theta: Array) -> Array:
        return project_l1(theta.ravel(), self.radius).reshape(theta.shape)


class NuclearNormBall(NormBall):
    """Bounds the sum of the singular values, which favours a low rank.

    Args:
        radius: The bound, above zero.
    """

    @staticmethod
    def norm(theta: Array) -> float:
        return float(np.linalg.svd(np.atleast_2d(theta), compute_uv=False).sum())

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return float(np.linalg.svd(np.atleast_2d(gradient), compute_uv=False)[0])

    def project(self, theta: Array) -> Array:
        left, values, right = np.linalg.svd(np.atleast_2d(theta), full_matrices=False)
        return ((left * project_l1(values, self.radius)) @ right).reshape(theta.shape)


class SpectralNormBall(NormBall):
    """Bounds the largest singular value, which is the operator norm.

    Args:
        radius: The bound, above zero.
    """

    @staticmethod
    def norm(theta: Array) -> float:
        return NuclearNormBall.dual_norm(theta)

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return NuclearNormBall.norm(gradient)

    def project(self, theta: Array) -> Array:
        left, values, right = np.linalg.svd(np.atleast_2d(theta), full_matrices=False)
        return ((left * values.clip(max=self.radius)) @ right).reshape(theta.shape)


class GroupNormBall(NormBall):
    """Bounds the sum of the columns' lengths, the L(2,1) norm, which favours columns of zeros.

    Args:
        radius: The bound, above zero.
    """

    keeps_symmetry = False

    @staticmethod
    def norm(theta: Array) -> float:
        return float(np.linalg.norm(theta, axis=0).sum())

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return float(np.linalg.norm(gradient, axis=0).max())

    def project(self, theta: Array) -> Array:
        lengths = np.atleast_1d(np.linalg.norm(theta, axis=0))
        return theta * ratio(project_l1(lengths, self.radius), lengths, empty=0)


class ColumnSumBall(NormBall):
    """Bounds each column's sum of absolute values, which is the operator norm of order 1.

    Args:
        radius: The bound, above zero.
    """

    keeps_symmetry = False

    @staticmethod
    def norm(theta: Array) -> float:
        return float(np.abs(theta).sum(axis=0).max())

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return float(np.abs(gradient).max(axis=0).sum())

    def project(self, theta: Array) -> Array:
        return project_l1(theta.T, self.radius).T


class RowSumBall(NormBall):
    """Bounds each row's sum of absolute values, which is the operator norm of order infinity.

    Args:
        radius: The bound, above zero.
    """

    keeps_symmetry = False

    @staticmethod
    def norm(theta: Array) -> float:
        return ColumnSumBall.norm(np.atleast_2d(theta.T))

    @staticmethod
    def dual_norm(gradient: Array) -> float:
        return ColumnSumBall.dual_norm(np.atleast_2d(gradient.T))

    def project(self, theta: Array) -> Array:
        return project_l1(theta.reshape(len(theta), -1), self.radius).reshape(theta.shape)
