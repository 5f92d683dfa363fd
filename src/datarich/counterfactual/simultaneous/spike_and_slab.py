"""Units' posteriors under a sparse prior, by expectation propagation (Minka, 2001).

Each coefficient has its usual value, the spike, or with a known chance is drawn from a Gaussian
slab. A Gaussian site stands for that prior. In each step a coefficient's cavity, which is its
posterior without its own site, is multiplied by the true prior, and the site is moved to match
the product's mean and variance. EM learns the spike and the slab meanwhile.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous.posterior import Posterior

_STEPS = 20  # Each moves the sites half way, so this leaves a millionth of the start.
# Bounds that keep every Gaussian proper. The precisions are in units of the slab's.
_LEAST_CAVITY_PRECISION = 1e-6
_LEAST_SITE_PRECISION = 0.1
_SPIKE_WIDTH = 1e-4  # as a share of the cavity's variance


@dataclass(frozen=True)
class _Prior:
    """For each coefficient. `share` is the chance of the slab."""

    share: float
    spike: Array
    slab_mean: Array
    slab_variance: Array

    def tilted(self, mean: Array, variance: Array) -> tuple[Array, Array, "_Prior"]:
        """The mean and variance of the cavities times this prior, and the prior after EM's step."""
        total = variance + self.slab_variance
        log_odds = np.log(self.share / (1 - self.share)) - np.log(total / variance) / 2
        log_odds += ((mean - self.spike) ** 2 / variance - (mean - self.slab_mean) ** 2 / total) / 2
        in_slab = (1 + np.tanh(log_odds / 2)) / 2
        gain = self.slab_variance / total
        mean_in_slab = self.slab_mean + gain * (mean - self.slab_mean)
        variance_in_slab = gain * variance
        apart = mean_in_slab - self.spike
        matched = in_slab * (variance_in_slab + (1 - in_slab) * apart**2) + _SPIKE_WIDTH * variance

        spike = np.average(mean, 0, (1 - in_slab) / variance + 1e-300)
        slab_mean = np.average(mean_in_slab, 0, in_slab + 1e-300)
        squares = (mean_in_slab - slab_mean) ** 2 + variance_in_slab
        learned = _Prior(self.share, spike, slab_mean, np.average(squares, 0, in_slab + 1e-300))
        return self.spike + in_slab * apart, matched, learned


def _likelihoods(posterior: Posterior, centre: Array, total: Array) -> tuple[Array, Array]:
    """The precisions and natural means left when the prior N(centre, total) is divided out."""
    prior = np.linalg.inv(total)
    values, vectors = np.linalg.eigh(np.linalg.inv(posterior.covariance) - prior)
    precision = vectors * values.clip(min=0)[:, None] @ vectors.mT
    return precision, np.einsum("ijk,ik->ij", precision + prior, posterior.mean) - prior @ centre


def spike_and_slab(posterior: Posterior, share: float) -> Posterior:
    """Exchange the Gaussian prior for one where each coefficient is unusual with chance `share`."""
    units, k = posterior.mean.shape
    centre = posterior.mean.mean(axis=0)
    total = np.atleast_2d(np.cov(posterior.mean.T)) + posterior.covariance.mean(axis=0)
    precision, natural = _likelihoods(posterior, centre, total)
    prior = _Prior(share, centre, centre, np.diag(total) / share)
    site_precision = np.tile(1 / np.diag(total), (units, 1))
    site_natural = site_precision * centre
    for _ in range(_STEPS):
        covariance = np.linalg.inv(precision + site_precision[..., None] * np.eye(k))
        mean = np.einsum("ijk,ik->ij", covariance, natural + site_natural)
        variance = np.diagonal(covariance, 0, 1, 2)
        slab = 1 / prior.slab_variance
        cavity_precision = (1 / variance - site_precision).clip(min=_LEAST_CAVITY_PRECISION * slab)
        cavity_natural = mean / variance - site_natural
        cavity = cavity_natural / cavity_precision, 1 / cavity_precision
        matched_mean, matched_variance, prior = prior.tilted(*cavity)
        wanted = (1 / matched_variance - cavity_precision).clip(min=_LEAST_SITE_PRECISION * slab)
        site_precision = (site_precision + wanted) / 2
        site_natural += matched_mean * (wanted + cavity_precision) - cavity_natural
        site_natural /= 2
    # Sites that may not widen a marginal leave it too narrow, so restore the matched variances.
    stretch = np.sqrt(matched_variance / variance).clip(min=1)
    covariance = covariance * stretch[:, :, None] * stretch[:, None]
    return Posterior(mean, covariance, posterior.information)
