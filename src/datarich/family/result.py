"""A fitted exponential family."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.core.statistics import monomial_name
from datarich.family.model import Family

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class FamilyFit:
    """`theta` and `se` have the shape of the statistics; `note` says why `se` is NaN, if it is."""

    family: Family
    theta: Array
    se: Array
    note: str
    n: int
    effective_sample_size: float
    gap: float
    converged: bool
    iterations: int

    def table(self, level: float = 0.95) -> "pd.DataFrame":
        """One row for each distinct statistic, with its entry of theta."""
        import pandas as pd

        exponents = self.family.statistics.exponents(self.family.support.dim)
        names = pd.Index(map(monomial_name, exponents.reshape(self.theta.size, -1)))
        columns = Estimates(np.ravel(self.theta), np.ravel(self.se)).columns(level)
        table = pd.DataFrame(columns, index=names.rename("statistic")).assign(note=self.note)
        return table[~names.duplicated()]

    def plot(self) -> "Figure":
        """The parameters with their intervals."""
        from datarich.figures.results import intervals

        return intervals(self.table(), "Parameter")

    def __repr__(self) -> str:
        return (
            f"Screening fit to {self.n:,} points "
            f"(effective sample size {self.effective_sample_size:,.0f})\n{self.table()}"
        )
