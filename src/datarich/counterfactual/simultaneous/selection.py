"""Which entries of Theta to try, by score tests, and which to keep, by Wald tests.

Masks have a row for each outcome, and a column for each variable and then one for the units'
predicted effect, whose entries correct the basis. A band is the entries at one lag of one variable.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import chdtri

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous.patterns import Pattern
from datarich.counterfactual.simultaneous.shared_terms import Coefficients
from datarich.counterfactual.simultaneous.terms import ONE

FALSE_FINDS = 0.01  # the chance of any, among entries and among bands
_BANDS_TRIED = 3  # in a round; each costs a term for every outcome
_PROMISING_BAND = 3  # its pooled z
_WHOLE_BAND = 0.9  # the share of a band's entries that must be present to be judged together
_SMALLEST_GROUP = 3  # entries that are judged together
_DROPPED = 0.6  # of the weak entries at a time, since the rest may then become significant


def threshold(tests: int) -> float:
    """Bonferroni's two-sided z."""
    return -NormalDist().inv_cdf(FALSE_FINDS / (2 * max(tests, 1)))


@dataclass(frozen=True)
class Candidates:
    """The entries that are `open` to the search, and their `bands`, numbered from 1.

    The first `p_y` columns are the outcomes, and the interventions run up to `stop`.
    """

    pattern: Pattern
    open: Array
    bands: Array
    p_y: int
    stop: int

    def z_scores(self, fit: Coefficients, values: Array, found: Array) -> Array:
        """Each absent entry's score over its standard deviation, and zero for the others.

        The score of y_t x_u is sum_i r_ti x_ui. An entry between two outcomes has one from each.
        """
        p = self.p_y
        gradient = fit.residuals @ values.T
        gradient[:, :p] += gradient[:, :p].T + fit.cross
        variance = fit.residuals**2 @ (values**2).T
        own = fit.residuals * values[:p]
        variance[:, :p] += variance[:, :p].T + 2 * own @ own.T
        return (self.open & ~found) * gradient / np.sqrt(variance.clip(min=1e-300))

    def excess(self, fit: Coefficients, values: Array, found: Array, basis: Array) -> float:
        """sum (z^2 - 1) / sqrt(2 m) over the m absent entries of a block, in the worst block."""
        p = self.p_y
        values = values.copy()
        for layer in values[: p if self.stop % p else self.stop].reshape(-1, p, values.shape[1]):
            layer -= basis @ (np.linalg.pinv(basis) @ layer)  # or the z's move together
        blocks = np.split(self.z_scores(fit, values, found)[:, : self.stop], [p], axis=1)
        absent = [block[block != 0] for block in blocks]
        return max((z**2 - 1).sum() / np.sqrt(2 * z.size + 1) for z in absent)

    def promising(self, fit: Coefficients, values: Array, found: Array) -> Array:
        """Each outcome's best entry of each block, and the best or the nearest whole bands."""
        absent = self.open & ~found
        z = self.z_scores(fit, values, found)
        trial = np.zeros_like(absent)
        trial[:, -1] = True
        for block in np.split(np.arange(trial.shape[1] - 1), [self.p_y, self.stop]):
            if block.size:
                trial[np.arange(self.p_y), block[np.abs(z[:, block]).argmax(axis=1)]] = True
        bands = self.bands * absent
        counts = np.bincount(bands.ravel())
        pooled = np.abs(np.bincount(bands.ravel(), z.ravel())) / np.sqrt(counts.clip(min=1))
        pooled[0] = 0
        best = np.argsort(-pooled)[:_BANDS_TRIED]
        own_period = self.pattern.bands[self.pattern.kept & (self.pattern.bands > 0)]
        chosen = np.r_[best[pooled[best] > _PROMISING_BAND], own_period + 1]
        return absent & (trial | np.isin(bands, chosen[chosen > 0]))

    def significant(self, fit: Coefficients, least_z: float) -> Array:
        """Drop the weakest open entries until each is significant, or is in a group that is."""
        outcome, variable, third = np.array(fit.terms).T
        optional = (third == ONE) & (variable != ONE) & self.open[outcome, variable]
        bands = self.bands[outcome, variable] * optional
        corrections = optional & (variable == self.open.shape[1] - 1)
        kept = fit.free.copy()
        while True:
            theta, covariance = fit.restricted(kept)
            z = np.abs(theta) / np.sqrt(np.diag(covariance).clip(min=1e-300))
            weak = kept & optional & (z < least_z)
            group = weak & corrections
            if group.sum() >= _SMALLEST_GROUP:
                wald = (
                    theta[group] @ np.linalg.pinv(covariance[np.ix_(group, group)]) @ theta[group]
                )
                weak[group] = wald <= chdtri(group.sum(), FALSE_FINDS)
                z[group] = np.sqrt(abs(wald) / group.sum())
            for band in self._whole_bands(bands * kept, weak):
                members = kept & (bands == band)
                group = members & weak
                if 2 * group.sum() < members.sum() or self._sum_stands_out(
                    theta, covariance, group
                ):
                    weak[group] = False
                else:
                    z[group] = np.sqrt(np.mean(z[group] ** 2))  # so that a band goes as a whole
            if not weak.any():
                break
            kept &= ~(weak & (z <= np.quantile(z[weak], _DROPPED)))
        found = np.zeros_like(self.open)
        found[outcome[kept & optional], variable[kept & optional]] = True
        return found

    @property
    def _band_sizes(self) -> Array:
        return np.bincount((self.bands * self.open).ravel())

    def _whole_bands(self, bands: Array, weak: Array) -> list[int]:
        """Of the terms' `bands`, those that are present nearly whole and have a weak entry."""
        needed = np.maximum(_WHOLE_BAND * self._band_sizes, _SMALLEST_GROUP)
        return [b for b in np.unique(bands[weak & (bands > 0)]) if (bands == b).sum() >= needed[b]]

    def _sum_stands_out(self, theta: Array, covariance: Array, group: Array) -> bool:
        least_z = threshold(int(np.count_nonzero(self._band_sizes)))
        return theta[group].sum() ** 2 > least_z**2 * covariance[np.ix_(group, group)].sum()
