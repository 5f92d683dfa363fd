"""A fitted exponential family."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from datarich.core.arrays import Array, check_count
from datarich.core.inference import Estimates
from datarich.core.results import Check, Fit, brief, checks_table
from datarich.core.seeds import Seed
from datarich.family.lattices import Lattices, gibbs
from datarich.family.model import Family

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


_PLOTTED_DRAWS = 4000


@dataclass(frozen=True, repr=False)
class FamilyFit(Fit):
    """`theta` and `se` have the shape of the statistics; `notes` say why `se` is NaN, if it is.

    `penalty` is the weight of a `Penalty`. The effective sample size is n but for screening.
    """

    family: Family
    method: str
    theta: Array
    se: Array
    notes: tuple[str, ...]
    names: list[str]
    variables: list[str]
    data: Array
    effective_sample_size: float
    penalty: float | None
    gap: float
    converged: bool
    iterations: int

    def table(self, *, level: float = 0.95) -> "pd.DataFrame":
        """One row for each distinct statistic, with its entry of theta."""
        import pandas as pd

        basis = self.family.basis
        entries = (basis.from_theta(array) / basis.scale for array in (self.theta, self.se))
        index = pd.Index(self.names, name="statistic")
        return pd.DataFrame(Estimates(*entries).columns(level), index).assign(
            note="; ".join(self.notes)
        )

    def sample(self, n: int, seed: Seed = None, *, sweeps: int = 30) -> Array:
        """Draws from the fitted model, which are exact on a support that can be listed.

        Otherwise they end Gibbs chains that start at rows of the data, and that stay within a
        quarter of the data's range beyond them.
        """
        if self.family.points is not None:
            return self.family.sample(self.theta, n, seed)
        check_count(n, "n")
        check_count(sweeps, "sweeps")
        rng = np.random.default_rng(seed)
        basis = self.family.basis
        start = self.data[rng.integers(len(self.data), size=n)]
        return gibbs(
            basis, basis.from_theta(self.theta), start, Lattices.around(self.data), sweeps, rng
        )

    def plot(self, seed: Seed = 0) -> "Figure":
        """The data against draws from the model: each variable's distribution, and correlations."""
        from datarich.family.plots import against_model

        return against_model(self.data, self.sample(_PLOTTED_DRAWS, seed), self.variables)

    def checks(self) -> "pd.DataFrame":
        """A row for the solver's convergence."""
        note = f"the gap is {self.gap:.1g} after {self.iterations} steps"
        return checks_table(
            [Check("solver", "theta is not the minimiser", self.converged, note=note)]
        )

    def summary(self) -> str:
        """The method and the table, as text."""
        size = f", effective sample size {self.effective_sample_size:,.0f}" * (
            self.method == "screening"
        )
        return f"Fit by {self.method} to {len(self.data):,} rows{size}\n{brief(self.table())}"
