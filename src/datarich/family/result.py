"""A fitted exponential family, and a fitted graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_matrix, check_count
from datarich.core.errors import InputError
from datarich.core.inference import Estimates, brief
from datarich.core.seeds import Seed
from datarich.family.conditionals import Lattices, gibbs
from datarich.family.model import Family
from datarich.family.nodes import Node

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class FamilyFit:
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
        rng, basis = np.random.default_rng(seed), self.family.basis
        start = self.data[rng.integers(len(self.data), size=n)]
        return gibbs(
            basis, basis.from_theta(self.theta), start, Lattices.around(self.data), sweeps, rng
        )

    def plot(self, seed: Seed = 0) -> "Figure":
        """The data against draws from the model: each variable's distribution, and correlations."""
        from datarich.figures.samples import against_model

        return against_model(self.data, self.sample(4000, seed), self.variables)

    def __repr__(self) -> str:
        size = f", effective sample size {self.effective_sample_size:,.0f}" * (
            self.method == "screening"
        )
        return f"Fit by {self.method} to {len(self.data):,} rows{size}\n{brief(self.table())}"


@dataclass(frozen=True, repr=False)
class GraphFit:
    """`weights` is the symmetric (p, p) matrix of coefficients of x_i x_j, zero off the edges."""

    weights: Array
    variables: list[str]
    notes: tuple[str, ...]
    _nodes: list[Node]
    _centre: Array
    _scale: Array
    _columns: "pd.Index | None"

    @property
    def adjacency(self) -> Array:
        """The (p, p) matrix that is True on the edges."""
        return self.weights != 0

    def table(self) -> "pd.DataFrame":
        """A row for each edge. Edges are selected from the data, so they have no intervals."""
        import pandas as pd

        one, other = np.nonzero(np.triu(self.weights))
        names = np.array(self.variables)
        return pd.DataFrame(
            {"variable": names[one], "neighbour": names[other], "weight": self.weights[one, other]}
        )

    def predict(self, x: ArrayLike) -> Array:
        """Each variable's expected value given the row's other values; NaN counts as the mean."""
        x = as_matrix(align(x, "x", None, self._columns), "x", allow_nan=True)
        if x.shape[1] != len(self._nodes):
            raise InputError(f"x has {x.shape[1]} columns, but the graph has {len(self._nodes)}")
        z = np.nan_to_num((x - self._centre) / self._scale).T
        return self._centre + self._scale * np.column_stack(
            [node.expected(z) for node in self._nodes]
        )

    def plot(self) -> "Figure":
        """The weights, for variables scaled to unit variance."""
        from datarich.figures.samples import weight_matrix

        return weight_matrix(self.weights * np.outer(self._scale, self._scale), self.variables)

    def __repr__(self) -> str:
        table = self.table()
        head = f"Graph of {len(self.variables):,} variables with {len(table):,} edges"
        return "\n".join(
            [head, *([table.to_string(max_rows=20)] if len(table) else []), *self.notes]
        )
