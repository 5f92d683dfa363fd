"""Covariates corrected for measurement error."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from datarich.core.arrays import Array

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Imputation:
    """`covariates` is observed less `errors`, both (units, p_v); clean units' errors are zero.

    A missing value's error is NaN. The two-stage method also gives `fields` (units, p_y) and
    `interactions` (p_y, p_y + p_a + p_v), which are theta and Theta of eq. 3.35.
    """

    covariates: Array
    errors: Array
    clean: Array
    fields: Array | None = None
    interactions: Array | None = None
    gap: float = 0.0
    converged: bool = True

    def table(self) -> "pd.DataFrame":
        """One row a unit, with its corrected covariates and their estimated errors."""
        import pandas as pd

        parts = pd.DataFrame(self.covariates).add_prefix("v"), pd.DataFrame(self.errors)
        table = parts[0].join(parts[1].add_prefix("error"))
        return table.assign(clean=self.clean).rename_axis("unit")

    def plot(self) -> "Figure":
        """The estimated errors of each covariate."""
        from datarich.plotting.estimates import distributions

        return distributions(self.errors[~self.clean], "Covariate", "Estimated measurement error")

    @property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the result."""
        return () if self.converged else ("The solver has not converged.",)

    def __repr__(self) -> str:
        head = f"Covariates of {(~self.clean).sum():,} units corrected"
        return "\n".join([head, str(self.table()), *self.notes])
