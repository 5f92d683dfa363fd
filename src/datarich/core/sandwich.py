"""The sandwich: from observations' shares of an error to its covariance and degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array

MIN_CLUSTERS = 5  # With fewer, a variance from their totals is mostly chance.
_MOST_LEVERAGE = 0.99  # A cluster that is nearly the whole sample has almost no residual.
_MATCHED_LEVEL = 0.95  # at which a Student distribution is matched to the exact one
_NODES = 16  # of the midpoint rule, whose integrand is smooth and periodic
_MATCHING_STEPS = 4  # each of which gains about a digit


def sandwich(bread: Array, meat: Array) -> Array:
    """B M B': the covariance of an estimate whose error is B times a sum with covariance M.

    For a minimiser, B is the inverse Hessian and M the sum of the scores' outer products.
    """
    return bread @ meat @ bread.mT


def standard_errors(totals: Array) -> Array:
    """The root of the sandwich's diagonal, from independent rows that each hold B times a score."""
    return np.sqrt((totals**2).sum(axis=0, dtype=float))


def cluster_sums(values: Array, clusters: Array | None) -> Array:
    """The sums of the rows in each cluster. With no `clusters`, each row is its own."""
    if clusters is None:
        return values
    sums = np.zeros((clusters.max() + 1, *values.shape[1:]))
    np.add.at(sums, clusters, values)
    return sums


def leverages(weights: Array, clusters: Array | None) -> Array:
    """Each cluster's share h of each column of the observations' `weights`."""
    sums = cluster_sums(weights, clusters)
    total = sums.sum(axis=0)
    return (sums / np.where(total > 0, total, 1)).clip(max=_MOST_LEVERAGE)


def adjusted_totals(scores: Array, clusters: Array | None, leverage: Array) -> Array:
    """Each cluster's total score over sqrt(1 - h), as in Bell and McCaffrey (2002).

    Scores are residuals, so a cluster pulls the estimate toward itself and hides a share h of its
    own variance. With G equal clusters this is the usual factor G / (G - 1).
    """
    return cluster_sums(scores, clusters) / np.sqrt(1 - leverage)


def cluster_df(leverage: Array) -> Array:
    """Degrees of freedom for each column of (clusters, k) leverages h. Equal clusters give G - 1.

    With independent Gaussian noise of equal variance, the t statistic is Z / sqrt(e'Me), where

        M = diag(h / (1 - h)) - u u',    u = h / sqrt(1 - h).

    Its tail is exactly, by Craig's (1991) form of the normal tail,

        P(|T| > c) = (2 / pi) * integral over (0, pi / 2) of det(I + c^2 M / sin^2 x)^(-1/2) dx.

    The result is the Student distribution with the same 95% point. Matching two moments instead
    would make intervals far too wide beside one large cluster.
    """
    from scipy.special import stdtridf, stdtrit

    diagonal = leverage / (1 - leverage)
    most = np.maximum(np.count_nonzero(leverage, axis=0) - 1, 1)
    df = most.astype(float)
    for _ in range(_MATCHING_STEPS):
        critical = stdtrit(df, 0.5 + _MATCHED_LEVEL / 2)
        tail = 0.0
        for x in (np.arange(_NODES) + 0.5) * np.pi / (2 * _NODES):
            t = (critical / np.sin(x)) ** 2
            rank_one = 1 - t * (diagonal * leverage / (1 + t * diagonal)).sum(axis=0)
            log_det = np.log1p(t * diagonal).sum(axis=0) + np.log(rank_one.clip(min=1e-300))
            tail += np.exp(-log_det / 2) / _NODES
        df = np.clip(
            np.nan_to_num(stdtridf(1 - np.minimum(tail, 0.9) / 2, critical), nan=1), 1, most
        )
    return df


@dataclass(frozen=True)
class Clustering:
    """One adjustment and one number of degrees of freedom, for every answer of a fit.

    A linear combination of coefficients then has the same interval by every route.
    """

    clusters: Array | None
    leverage: Array
    df: float

    @classmethod
    def of(cls, weights: Array, clusters: Array | None) -> "Clustering":
        """`weights` are the units' shares of the information, up to a factor."""
        leverage = leverages(weights[:, None], clusters)
        # Units that are their own clusters keep the plain sandwich.
        return cls(clusters, leverage * (clusters is not None), float(cluster_df(leverage)[0]))

    def totals(self, scores: Array, rows: Array | slice = slice(None)) -> Array:
        """(clusters, k) rows whose outer products add up to the covariance.

        The scores may be those of only some `rows` of the sample.
        """
        units = len(self.leverage if self.clusters is None else self.clusters)
        whole = np.zeros((units, scores.shape[1]))
        whole[rows] = scores
        return adjusted_totals(whole, self.clusters, self.leverage)
