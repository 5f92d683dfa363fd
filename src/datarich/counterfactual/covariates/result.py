"""Covariates corrected for measurement error."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.core.results import Check, Fit, brief, checks_table
from datarich.data.indexes import cell_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Imputation(Fit):
    """`covariates` is observed less `errors`, both (units, p_v); clean units' errors are zero.

    A missing value's error is NaN. The two-stage method has no `se`, and also gives `fields`
    (units, p_y) and `interactions` (p_y, p_y + p_a + p_v), which are theta and Theta of eq. 3.35.
    """

    covariates: Array
    errors: Array
    clean: Array
    se: Array
    units: pd.Index
    names: pd.Index
    fields: Array | None = None
    interactions: Array | None = None
    gap: float = 0.0
    converged: bool = True

    def table(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each unit's covariate, with an interval for its true value, and its `error`."""
        columns = Estimates(self.covariates.ravel(), self.se.ravel()).interval(level)
        return pd.DataFrame(columns, cell_labels(self.units, self.names)).assign(
            error=self.errors.ravel(),
            clean=self.clean.repeat(len(self.names)),
            note=np.where(np.isnan(self.se.ravel()), "the two-stage method has no intervals", ""),
        )

    def plot(self) -> "Figure":
        """The estimated errors of each covariate."""
        from datarich.plotting.estimates import distributions

        errors = pd.DataFrame(self.errors[~self.clean], columns=self.names)
        return distributions(errors, "Estimated measurement error")

    def checks(self) -> pd.DataFrame:
        """A row for the solver's convergence."""
        return checks_table(
            [Check("solver", "the estimates are not the minimiser", self.converged)]
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the result."""
        return () if self.converged else ("The solver has not converged.",)

    def summary(self) -> str:
        """The corrected covariates and the notes, as text."""
        head = f"Covariates of {(~self.clean).sum():,} units corrected"
        return "\n".join([head, brief(self.table().query("not clean")), *self.notes])
