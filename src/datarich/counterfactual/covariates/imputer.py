"""The default imputation: continuous covariates first, and then binary ones given those."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.covariates.binary import BinaryCovariates
from datarich.counterfactual.covariates.calibration import Calibration


def _is_binary(v: Array, clean: Array) -> Array:
    """Whether each covariate takes just two values among the clean units."""
    return np.array([len(np.unique(column)) == 2 for column in v[clean].T])


@dataclass(frozen=True)
class Imputer:
    """`binary` marks the columns of `v` that `flags` has. `calibration` has the others."""

    v: Array
    binary: Array
    calibration: Calibration
    flags: BinaryCovariates

    @classmethod
    def of(cls, features: Array, v: Array, clean: Array) -> "Imputer":
        binary = _is_binary(v, clean)
        calibration = Calibration.of(features, v[:, ~binary], clean)
        return cls(v, binary, calibration, BinaryCovariates.of(v[:, binary], clean))

    def _features(self, filled: Array) -> Array:
        return np.hstack([self.calibration.features, filled[:, ~self.binary]])

    def _cells(self, columns: Array) -> tuple[Array, ...]:
        return np.ix_(~self.flags.clean, columns)

    def best(self) -> tuple[Array, Array]:
        """Every unit's best guess, and the standard deviation of its error."""
        guesses = self.v.copy()
        se = np.zeros_like(guesses)
        if not self.binary.all():
            cells = self._cells(~self.binary)
            guesses[cells], se[cells] = self.calibration.best()
        cells = self._cells(self.binary)
        guesses[cells], se[cells] = self.flags.best(self._features(guesses))
        return guesses, se

    def binary_intervals(self, guesses: Array, level: float) -> Array:
        """(2, units, p): one value if it is as likely as `level`, or both. NaN if continuous."""
        low, high = self.flags.values
        chances = (guesses[:, self.binary] - low) / (high - low)
        ends = np.full((2, *guesses.shape), np.nan)
        ends[0][:, self.binary] = np.where(chances >= level, high, low)
        ends[1][:, self.binary] = np.where(1 - chances >= level, low, high)
        return ends

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        imputations = np.tile(self.v, (count, 1, 1))
        if not self.binary.all():
            units, columns = self._cells(~self.binary)
            imputations[:, units, columns] = self.calibration.draws(count, rng)
        for filled in imputations:
            filled[self._cells(self.binary)] = self.flags.draw(self._features(filled), rng)
        return imputations
