"""A panel's cells as arrays, by the arm that each is in."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from datarich.core.arrays import Array

if TYPE_CHECKING:  # The thesis's simulations need no panel, and do not run again when that changes.
    from datarich.data.observations import Observations

Estimand = Literal["ate", "att", "switchers"]


def always_treated(rows: "Observations") -> Array:
    return (rows.by_unit(rows.treated) > 0) & (rows.by_unit(rows.treatments == 0) == 0)


@dataclass(frozen=True)
class Cells:
    """A panel's arrays, (units, measurements) with zeros where a cell is missing.

    `covariates` is (k, units, measurements), and standardised. Adopters may each have their own
    `doses`, and cells their `arms`.
    """

    outcomes: Array
    treated: Array
    control: Array
    covariates: Array
    weights: Array | None = None
    clusters: Array | None = None
    doses: Array | None = None
    arms: Array | None = None
    unadjusted: Array | None = None  # the outcomes, if covariates' effects were taken out

    @classmethod
    def of_rows(cls, rows: "Observations") -> "Cells":
        """A cell of weight zero is missing."""
        outcomes = np.where(rows.complete, rows.outcomes, np.nan)
        cells = cls.of(*map(rows.wide, (outcomes, rows.treatments, rows.covariates)))
        return replace(cells, weights=None if rows.weights is None else rows.wide(rows.weights, 0))

    @classmethod
    def of(cls, outcomes: Array, treatments: Array, covariates: Array | None = None) -> "Cells":
        """From arrays with NaN. A cell is missing if anything about it is."""
        covariates = np.empty((0, *outcomes.shape)) if covariates is None else covariates
        known = ~np.isnan(outcomes) & ~np.isnan(covariates).any(axis=0)
        treated = known & (np.abs(treatments) > 0)
        control = known & (treatments == 0)
        known = treated | control
        if len(covariates) and known.any():
            spread = covariates[:, known].std(axis=1)[:, None, None]
            covariates = covariates - covariates[:, known].mean(axis=1)[:, None, None]
            covariates /= np.where(spread > 0, spread, np.inf)
        if not known.all():
            outcomes = np.where(known, outcomes, 0)
            covariates = np.where(known, covariates, 0)
        return cls(outcomes, treated, control, covariates)

    @property
    def observed(self) -> Array:
        return self.treated | self.control

    def varying_covariates(self) -> tuple[bool, ...]:
        """Whether each differs between units in some period, so that it has a slope there."""
        cells = np.ma.array(
            self.covariates, mask=np.broadcast_to(~self.observed, self.covariates.shape)
        )
        return tuple(bool(np.ma.ptp(layer, axis=0).max() > 1e-9) for layer in cells)

    def transposed(self) -> "Cells":
        weights = None if self.weights is None else self.weights.T
        return Cells(self.outcomes.T, self.treated.T, self.control.T, self.covariates.mT, weights)

    def only(self, units: Array) -> "Cells":
        """With every other unit's cells missing."""
        kept = units[:, None]
        return replace(self, treated=self.treated & kept, control=self.control & kept)

    def clusters_of(self, units: Array) -> Array | None:
        return None if self.clusters is None else self.clusters[units]

    def target(self, estimand: Estimand, units: Array | None) -> Array:
        """The cells that an effect averages over."""
        cells = self.treated if estimand == "att" else self.observed
        return cells if units is None else cells & units[:, None]

    def weighted(self, marks: Array) -> Array:
        """The weights of the marked cells, and zero for the others."""
        return marks * (1.0 if self.weights is None else self.weights)
