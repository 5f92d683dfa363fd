"""A fitted graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_matrix, check_choice
from datarich.core.errors import InputError, listing
from datarich.core.inference import Estimates
from datarich.core.results import Check, Fit, checks_table
from datarich.family.graph.nodes import Node
from datarich.family.graph.scales import Scale

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class GraphFit(Fit):
    """`weights` is the symmetric (p, p) matrix of coefficients of x_i x_j, zero off the edges."""

    weights: Array
    variables: list[str]
    notes: tuple[str, ...]
    _nodes: list[Node]
    _scales: list[Scale]
    _columns: "pd.Index | None"

    @property
    def adjacency(self) -> Array:
        """The (p, p) matrix that is True on the edges."""
        return self.weights != 0

    def table(self) -> "pd.DataFrame":
        """Tabulate the edges.

        Returns:
            A row for each, whose `weight` is its `estimate`. Being selected, it has no standard
            error.
        """
        import pandas as pd

        one, other = np.nonzero(np.triu(self.weights))
        names = np.array(self.variables)
        weights = self.weights[one, other]
        edges = pd.DataFrame({"variable": names[one], "neighbour": names[other], "weight": weights})
        interval = Estimates(weights, np.full(len(weights), np.nan)).interval(0.95)
        return edges.assign(**interval, note="no interval: the edge was selected from the data")

    def checks(self) -> "pd.DataFrame":
        """Check whether every variable could have had an edge.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`.
        """
        nodes = zip(self.variables, self._nodes, strict=True)
        idle = listing(name for name, node in nodes if len(node.grid) == 1)
        meaning = "some are constant or rarely seen, so their lack of edges says nothing"
        return checks_table([Check("variables", meaning, not idle, note=idle)])

    def predict(self, x: ArrayLike) -> Array:
        """Predict each variable from the row's other values.

        Args:
            x: Rows with the fitted columns. NaN counts as the mean.

        Returns:
            The expected values, in the shape of `x`.
        """
        x = as_matrix(align(x, "x", None, self._columns), "x", allow_nan=True)
        if x.shape[1] != len(self._nodes):
            raise InputError(f"x has {x.shape[1]} columns, but the graph has {len(self._nodes)}")
        z = np.array(list(map(Scale.standardised, self._scales, x.T)))
        pairs = zip(self._nodes, self._scales, strict=True)
        return np.column_stack(
            [scale.natural(node.grid) @ node.chances(z) for node, scale in pairs]
        )

    def plot(self, kind: Literal["weights", "graph"] = "weights") -> "Figure":
        """Draw the weights, for variables scaled to unit variance.

        Args:
            kind: "weights" draws them as a matrix, and "graph" as lines between the variables.

        Returns:
            A Matplotlib figure.
        """
        from datarich.family.graph.plots import network, weight_matrix

        check_choice(kind, "kind", ["weights", "graph"])
        draw = network if kind == "graph" else weight_matrix
        units = [scale.unit for scale in self._scales]
        return draw(self.weights * np.outer(units, units), self.variables)

    def summary(self) -> str:
        """Describe the edges, with the notes.

        Returns:
            The text that printing the fit shows.
        """
        table = self.table()[["variable", "neighbour", "weight"]]
        head = f"Graph of {len(self.variables):,} variables with {len(table):,} edges"
        return "\n".join(
            [head, *([table.to_string(max_rows=20)] if len(table) else []), *self.notes]
        )
