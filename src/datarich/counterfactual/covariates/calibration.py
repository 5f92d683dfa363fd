"""The default for mismeasured or missing covariates: their distribution given all else.

Among clean units, the covariates are regressed on the outcomes and interventions. In the others,
what the residuals gain in mean and covariance is the measurement error's. This is regression
calibration, and is not the thesis's.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.linear import power
from datarich.core.results import Check

_RIDGES = np.logspace(-5, 3, 17)  # for each unit: from least squares to the mean, in half decades
MIN_UNITS = 10  # of each kind, to estimate a covariance from
_UNITS_PER_FEATURE = 2  # from which draws use least squares; a ridge would weaken every slope
_FALSE_ALARMS = 0.01
_MATERIAL = 0.1  # a standardised difference, the usual limit for balance between two groups


def _given_seen(residuals: Array, spread: Array, sample: Array) -> tuple[Array, Array, Array]:
    """The true residuals' means, their covariance for each pattern of NaN, and each row's pattern.

    With S the clean residuals' covariance and T the others', a residual r seen in the columns k
    predicts S_.k T_kk^-1 r, with the error covariance S - S_.k T_kk^-1 S_k.. The rows numbered
    `sample` give T and the errors' mean.
    """
    seen = ~np.isnan(residuals)
    residuals = np.nan_to_num(residuals)
    residuals -= seen * residuals[sample].sum(axis=0) / seen[sample].sum(axis=0).clip(min=1)
    pairs = (1.0 * seen[sample].T) @ seen[sample]
    products = residuals[sample].T @ residuals[sample]
    values, vectors = np.linalg.eigh(np.where(pairs > 0, products / pairs.clip(min=1) - spread, 0))
    total = spread + (vectors * values.clip(min=0)) @ vectors.T
    patterns, which = np.unique(seen, axis=0, return_inverse=True)
    covariances = []
    for number, known in enumerate(patterns):
        units = which.ravel() == number
        gain = np.linalg.lstsq(total[np.ix_(known, known)], spread[known])[0]
        residuals[units] = residuals[np.ix_(units, known)] @ gain
        covariances.append(spread - spread[:, known] @ gain)
    return residuals, np.array(covariances), which.ravel()


@dataclass(frozen=True)
class Calibration:
    """`z` is the covariates less `centre` over `size`. Among clean units, all are standardised."""

    features: Array
    z: Array
    clean: Array
    centre: Array
    size: Array

    @classmethod
    def of(cls, features: Array, v: Array, clean: Array) -> "Calibration":
        if min(clean.sum(), (~clean).sum()) < MIN_UNITS:
            raise EstimationError(f"calibration needs {MIN_UNITS} clean units and as many others")
        features = features - features[clean].mean(axis=0)
        features /= features[clean].std(axis=0).clip(min=1e-100)
        centre = v[clean].mean(axis=0)
        size = v[clean].std(axis=0).clip(min=1e-100)
        return cls(features, (v - centre) / size, clean, centre, size)

    def _regression(self, ridges: Array) -> tuple[Array, Array, Array]:
        """With the best ridge by leave-one-out: slopes, a root of their spread, and residuals."""
        left, values, right = np.linalg.svd(self.features[self.clean], full_matrices=False)
        z = self.z[self.clean]
        n = len(z)
        fits = []
        for ridge in n * ridges:
            kept = values**2 / (values**2 + ridge)
            residuals = z - left @ (kept[:, None] * (left.T @ z))
            residuals /= (1 - 1 / n - left**2 @ kept).clip(min=1e-6)[:, None]
            fits.append((residuals.var(axis=0).sum(), ridge, residuals))
        _, ridge, residuals = min(fits, key=lambda fit: fit[0])
        slopes = right.T @ ((values / (values**2 + ridge))[:, None] * (left.T @ z))
        return slopes, right.T * (values > 1e-7 * values[0]) / np.sqrt(values**2 + ridge), residuals

    def best(self) -> tuple[Array, Array]:
        """The others' best linear predictions, within the clean range, and their errors' sd."""
        slopes, _, held_out = self._regression(_RIDGES)
        expected = self.features[~self.clean] @ slopes
        spread = held_out.T @ held_out / len(held_out)
        rest, covariances, which = _given_seen(
            self.z[~self.clean] - expected, spread, np.arange(len(expected))
        )
        z = (expected + rest).clip(self.z[self.clean].min(axis=0), self.z[self.clean].max(axis=0))
        variances = np.diagonal(covariances, axis1=1, axis2=2)[which].clip(min=0)
        return self.centre + self.size * z, self.size * np.sqrt(variances)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Of the other units' covariates. Each has its own draw of the regression and of the
        errors' distribution, as Rubin's rules need.
        """
        z = self.z[self.clean]
        n, p = z.shape
        ample = n >= _UNITS_PER_FEATURE * (self.features.shape[1] + p + 1)
        slopes, root, residuals = self._regression(_RIDGES[:1] if ample else _RIDGES)
        df = n - 1 - self.features.shape[1] * ample
        residuals = z - self.features[self.clean] @ slopes if ample else residuals
        squares = power(residuals.T @ residuals, 0.5)
        others = self.features[~self.clean]
        found = []
        for _ in range(count):
            noise = rng.standard_normal((max(df, p), p))
            spread = squares @ np.linalg.inv(noise.T @ noise) @ squares  # inverse Wishart
            error = np.vstack(
                [root @ rng.standard_normal((root.shape[1], p)), rng.normal(0, n**-0.5, p)]
            )
            error = error @ power(spread, 0.5)
            expected = others @ (slopes + error[:-1]) + error[-1]
            resampled = rng.integers(len(others), size=len(others))
            rest, covariances, which = _given_seen(
                self.z[~self.clean] - expected, spread, resampled
            )
            roots = np.array([power(c + 1e-12 * np.eye(p), 0.5) for c in covariances])
            found.append(
                expected + rest + np.vecdot(roots[which], rng.normal(size=(len(rest), 1, p)))
            )
        return self.centre + self.size * np.array(found)

    def balance(self) -> Check:
        """Do the clean units have the others' outcomes and interventions, in mean and spread?"""
        varying = self.features[:, self.features[self.clean].any(axis=0)]
        predicted = self.features @ self._regression(_RIDGES)[0]
        values = np.hstack([predicted, varying, np.abs(varying - varying.mean(axis=0))])
        difference = np.abs(values[self.clean].mean(axis=0) - values[~self.clean].mean(axis=0))
        difference /= values.std(axis=0).clip(min=1e-100)
        z = difference.max() / np.sqrt(1 / self.clean.sum() + 1 / (~self.clean).sum())
        p_value = min(2 * len(difference) * NormalDist().cdf(-z), 1)
        failed = bool(p_value < _FALSE_ALARMS and difference.max() > _MATERIAL)
        meaning = (
            "they differ from the rest in outcomes or interventions. If they were chosen by the "
            "covariates' own values, a correction does harm; if only by outcomes and "
            "interventions, pass ignore_checks=True"
        )
        note = f"by {difference.max():.2f} standard deviations" if failed else ""
        return Check("clean units", meaning, not failed, p_value, note)
