"""A unit's own terms in the logistic models, as Gaussian given its regressors and first outcomes.

Outcomes that never change would put a fixed effect at infinity, so counterfactuals need this prior
(Mundlak, 1978; Wooldridge, 2005). So do unit slopes, which no count removes. The likelihood is
integrated by Gauss-Hermite nodes that follow each unit's posterior.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.linear import independent_columns, whitened
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.equations import Solved
from datarich.counterfactual.dynamic.logit import SEPARATED

NODES = {1: 11, 2: 5, 3: 3, 4: 3}  # along each axis, by the number of a unit's own terms


@dataclass(frozen=True)
class OwnTerms:
    """Each unit's own terms as (nodes, units, r) values with (nodes, units) chances."""

    nodes: Array
    chances: Array

    @property
    def mean(self) -> Array:
        return np.einsum("qi,qir->ir", self.chances, self.nodes)


def _summaries(design: Design) -> Array:
    """A one, then the regressors' means and first values; for lagged outcomes only the latter."""
    counts, first = design.used.sum(axis=1), design.used.argmax(axis=1)
    x = design.x[int(design.spec.time_effects) :]
    means = x[: len(x) - design.spec.lags].sum(axis=2) / counts.clip(min=1)
    starts = x[:, np.arange(len(first)), first][: len(x) * bool(design.spec.lags)]
    return np.column_stack([np.ones(len(first)), whitened(np.vstack([means, starts]).T)])


def fit_mixed(design: Design, free: Array, beta: Array | None) -> tuple[Solved, OwnTerms]:
    """Maximum likelihood for the prior, and for the coefficients too unless `beta` is given."""
    z, used, features = design.z, design.used, _summaries(design)
    (n, _, r), m, lower = z.shape, design.size, np.tril_indices(z.shape[2])
    axis, weights = np.polynomial.hermite_e.hermegauss(NODES[r])
    grid = np.array(list(itertools.product(axis, repeat=r)))
    log_weights = (
        np.log(list(itertools.product(weights, repeat=r))).sum(axis=1) + (grid**2).sum(1) / 2
    )
    sign, count = 2 * design.y - 1, r * features.shape[1]
    centre, root = np.zeros((n, r)), np.tile(np.eye(r), (n, 1, 1))

    def evaluate(point: Array, latent: Array) -> tuple[Array, OwnTerms]:
        """Each unit's log-likelihood, and its posterior."""
        spread = np.zeros((r, r))
        spread[lower] = point[m + count :]
        nodes = features @ point[m : m + count].reshape(r, -1).T + latent @ spread.T
        logs, index = log_weights[:, None] - (latent**2).sum(axis=2) / 2, design.predict(point[:m])
        for row, node in zip(logs, nodes, strict=True):
            row += (
                np.log(expit(sign * (index + np.vecdot(z, node[:, None]))) + 1e-300) * used
            ).sum(1)
        total = logsumexp(logs, axis=0)
        return total, OwnTerms(nodes, np.exp(logs - total))

    point = np.r_[np.zeros(m) if beta is None else beta, np.zeros(count), 0.5 * np.eye(r)[lower]]
    moving = np.r_[free & (beta is None), np.ones(len(point) - m, bool)]
    for iteration in range(200):
        latent = centre + (root @ grid.T).transpose(2, 0, 1)
        total, own = evaluate(point, latent)
        residuals, pulls, index = (
            np.zeros(used.shape),
            np.zeros_like(latent),
            design.predict(point[:m]),
        )
        for pull, node, chance in zip(pulls, own.nodes, own.chances, strict=True):
            part = chance[:, None] * used * (design.y - expit(index + np.vecdot(z, node[:, None])))
            residuals += part
            pull[:] = np.einsum("it,itr->ir", part, z)
        by_mean = (pulls.sum(axis=0)[:, :, None] * features[:, None]).reshape(n, -1)
        by_spread = np.einsum("qir,qis->irs", pulls, latent)[:, *lower]
        scores = np.hstack([design.collect(design.x * residuals), by_mean, by_spread])
        gram = scores.T @ scores
        if iteration == 0:
            moving[moving] = independent_columns(gram[np.ix_(moving, moving)])
        # The scores in a spread vanish as it does, though its curvature does not.
        gram[m + count :, m + count :] += np.sqrt(n) * np.eye(len(lower[0]))
        bread, gradient = np.linalg.inv(gram[np.ix_(moving, moving)]), scores.sum(axis=0)[moving]
        step = np.zeros_like(point)
        step[moving] = bread @ gradient
        moved = np.einsum("qi,qir->ir", own.chances, latent) - centre
        if step[moving] @ gradient < 1e-2 and np.abs(moved).max() < 0.1:
            influence = np.zeros_like(scores)
            influence[:, moving] = scores[:, moving] @ bread
            # Errors in the prior's own parameters widen it.
            doubt = influence[:, m : m + count].reshape(n, r, -1)
            errors, spread = np.zeros((n, r, r)), np.zeros((r, r))
            errors[:, *lower], spread[lower] = influence[:, m + count :], point[m + count :]
            parts = np.concatenate([doubt, errors], axis=2)
            wider = spread @ spread.T + np.einsum("ird,isd->rs", parts, parts) + 1e-12 * np.eye(r)
            wider = np.linalg.cholesky(wider) * np.where(np.diag(spread) < 0, -1, 1)
            point[m + count :] = wider[lower]
            gram[m + count :, m + count :] -= (np.sqrt(n) - 1) * np.eye(len(lower[0]))
            influence[:, moving] = scores[:, moving] @ np.linalg.inv(gram[np.ix_(moving, moving)])
            return Solved(point[:m], free, influence[:, :m]), evaluate(point, latent)[1]
        step /= max(np.abs(step).max(), 1)
        for _ in range(8):
            after, later = evaluate(point + step, latent)
            if after.sum() >= total.sum() + 0.25 * step[moving] @ gradient:
                break
            step /= 2
        point += step
        centre = np.einsum("qi,qir->ir", later.chances, latent)
        spread = np.einsum("qi,qir,qis->irs", later.chances, latent - centre, latent - centre)
        root = np.linalg.cholesky(0.8 * spread + 0.2 * root @ root.swapaxes(1, 2))
        if np.abs(point).max() > 50:
            break
    raise EstimationError(SEPARATED)
