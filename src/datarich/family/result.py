"""A fitted exponential family."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_columns, check_count
from datarich.core.errors import InputError, listing
from datarich.core.inference import Estimates
from datarich.core.results import Check, Fit, brief, checks_table
from datarich.core.seeds import Seed
from datarich.family.conditionals import log_scores, misfit
from datarich.family.default import FALSE_ALARMS
from datarich.family.estimation import methods
from datarich.family.lattices import Lattices, gibbs, softmax
from datarich.family.model import Family
from datarich.family.quadrature import nodes
from datarich.family.rounding import coarse_rounding

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


_PLOTTED_DRAWS = 4000
_MOST_POINTS = 10_000  # of the lattice on which a far row is scored


@dataclass(frozen=True, repr=False)
class FamilyFit(Fit):
    """`theta` and `se` have the shape of the statistics; `notes` say why `se` is NaN, if it is,
    and what was allowed for.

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
    _covariance: Array

    def table(self, *, level: float = 0.95) -> "pd.DataFrame":
        """Tabulate theta.

        Args:
            level: That of the intervals.

        Returns:
            One row for each distinct statistic.
        """
        import pandas as pd

        basis = self.family.basis
        entries = (basis.from_theta(array) / basis.scale for array in (self.theta, self.se))
        index = pd.Index(self.names, name="statistic")
        return pd.DataFrame(Estimates(*entries).columns(level), index).assign(
            note=self.notes[0] if np.isnan(self.se).any() else ""
        )

    def covariance(self) -> "pd.DataFrame":
        """Give the parameters' covariance.

        Returns:
            That of the estimates in `table()`, with its labels.
        """
        import pandas as pd

        index = pd.Index(self.names, name="statistic")
        return pd.DataFrame(self._covariance, index, index)

    @property
    def _point(self) -> Array:
        return self.family.basis.from_theta(self.theta)

    def log_scores(self, x: ArrayLike) -> Array:
        """Score new rows.

        A larger mean on rows that were held out is a better model, so it can choose a degree.
        Densities are taken within the range of the fitted and the new rows. A row far beyond the
        fitted ones is scored apart, so that it changes no other's score.

        Args:
            x: Rows with the fitted columns.

        Returns:
            For each row, the sum over its variables of their log densities given the others.
        """
        support = self.family.support
        rows = as_columns(align(x, "x", None, support.labels), "x")
        if rows.shape[1] != support.dim:
            raise InputError(f"x has {rows.shape[1]} columns, but the support has {support.dim}")
        outside = np.flatnonzero(~self._reaching(rows)[0].support.contains(rows))
        if outside.size:
            raise InputError(f"x is outside {support!r} in rows {listing(outside)}")
        own = Lattices.around(self.data)
        beyond = np.maximum(own.lower - rows, rows - own.upper) / (own.upper - own.lower + 1e-300)
        shells = np.ceil(np.log2(1 + beyond.max(axis=1).clip(0, 1e6)))
        scores = np.empty(len(rows))
        for shell in np.unique(shells):
            family, lattices = self._reaching(rows[shells == shell])
            points = (lattices.points.max() * 2**shell).clip(max=_MOST_POINTS) if shell else 0
            lattices = lattices._replace(points=lattices.points.clip(min=int(points)))
            found = log_scores(family.basis, self._point, rows[shells == shell], lattices)
            scores[shells == shell] = found
        return scores

    def _reaching(self, rows: Array) -> tuple[Family, Lattices]:
        both = np.vstack([self.data, rows])
        return self.family.within(both.min(axis=0), both.max(axis=0)), Lattices.around(both)

    def sample(self, n: int, seed: Seed = None, *, sweeps: int = 30) -> Array:
        """Draw from the fitted model, exactly on a support that can be listed.

        Otherwise draws end Gibbs chains over the whole support. These start from a quadrature's
        points, drawn by their weights in the model, or with many variables from rows of the data.

        Args:
            n: The number of draws.
            seed: A whole number or a random generator.
            sweeps: The length of each chain.

        Returns:
            The (n, dim) draws.
        """
        if self.family.points is not None:
            return self.family.sample(self.theta, n, seed)
        check_count(n, "n")
        check_count(sweeps, "sweeps")
        rng = np.random.default_rng(seed)
        basis = self.family.basis
        start = self.data[rng.integers(len(self.data), size=n)]
        if "likelihood" in methods(self.family):
            points, log_weights, _ = nodes(self.family.support, self.data)
            weights = softmax(log_weights + basis.log_density(self._point, points))[0]
            start = rng.choice(points, n, p=weights)
        return gibbs(basis, self._point, start, Lattices.around(self.data), sweeps, rng)

    def plot(self, seed: Seed = 0) -> "Figure":
        """Draw the data against a sample from the model: each variable, and the correlations.

        Args:
            seed: A whole number or a random generator.

        Returns:
            A Matplotlib figure.
        """
        from datarich.family.plots import against_model

        return against_model(self.data, self.sample(_PLOTTED_DRAWS, seed), self.variables)

    @cached_property
    def _checks(self) -> list[Check]:
        p_value, worst = misfit(self.family.basis, self._point, self.data)
        passed = p_value >= FALSE_ALARMS
        meaning = (
            "the data's shape is not the family's, so theta describes only its closest member; "
            "add statistics, such as a higher degree"
        )
        if not self.family.support.bounded:
            meaning += ". If the data have modes far apart, give finite limits instead"
        gap = f"the gap is {self.gap:.1g} after {self.iterations} steps"
        fit = Check(
            "fit",
            meaning,
            passed,
            p_value,
            f"most in {self.variables[worst]}" if not passed else "",
        )
        if coarse_rounding(self.family.support, self.data)[0].any():
            fit = Check("fit", meaning, None, note="the values are coarsely rounded")
        return [Check("solver", "theta is not the minimiser", self.converged, note=gap), fit]

    def checks(self) -> "pd.DataFrame":
        """Check the solver's convergence, and each variable's distribution given the others.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`.
        """
        return checks_table(self._checks)

    def summary(self) -> str:
        """Describe the method, with the table.

        Returns:
            The text that printing the fit shows.
        """
        size = ""
        if self.method == "screening":
            size = f", effective sample size {self.effective_sample_size:,.0f}"
        method = "score matching" if self.method == "stein" else self.method
        head = f"Fit by {method} to {len(self.data):,} rows{size}"
        return "\n".join([head, brief(self.table()), *self.remarks])

    @property
    def remarks(self) -> list[str]:
        """The notes that the table does not have, and any check that fails."""
        notes = self.notes[bool(np.isnan(self.se).any()) :]
        return [*notes, *filter(None, (check.warning for check in self._checks))]
