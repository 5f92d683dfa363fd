"""Sparse pairwise Markov random fields, node by node (Remark 2.3)."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_matrix, as_pandas, check_choice
from datarich.core.errors import InputError, listing
from datarich.distributions.supports import Box
from datarich.family.graph.nodes import Node, NodeLikelihood, own_terms
from datarich.family.graph.result import GraphFit
from datarich.family.graph.scales import MAX_LEVELS, Scale
from datarich.family.graph.screening import screen
from datarich.family.lattices import Lattices, alternatives

MAX_VARIABLES = 5000  # Their correlations take 200 MB.
MIN_ROWS = 30  # Fewer could show no edge at the threshold.
_POINTS = (24, 400)  # the fewest and the most of a continuous node's lattice
_POINTS_PER_SD = 1.5  # of the node given its closest neighbour
_EXTENDED_BIC = 4  # times log p in an edge's threshold: gamma = 1 for p^2 candidate edges
_WILD = 10  # standard deviations, past which one value would decide the edges


def _node(
    z: Array, node: int, rows: Array, correlation: Array, threshold: float, method: str
) -> Node:
    z = z if rows.all() else z[:, rows]
    values = z[node]
    levels = np.unique(z[node])
    if len(levels) < 2 or len(values) < MIN_ROWS:
        return Node(np.zeros(1), np.zeros(1), [], np.zeros(0))
    discrete = levels if len(levels) <= MAX_LEVELS else None
    if discrete is None:
        # Given that it lies in the range seen, so that no bounds need be known.
        closest = np.delete(np.abs(correlation[node]), node).max()
        points = int(
            np.clip(_POINTS_PER_SD * np.ptp(levels) / np.sqrt(max(1 - closest**2, 1e-9)), *_POINTS)
        )
        span = Box(levels[0], levels[-1])
        site = slice(0, 1)
        lattices = Lattices(span.lower, span.upper, np.array([points]))
        choices = alternatives(values[:, None], (site, site, span), lattices)[0][..., 0]
        grid = levels[0] + (np.arange(_POINTS[1]) + 0.5) / _POINTS[1] * (levels[-1] - levels[0])
    else:
        choices = levels[:, None]
        grid = levels
    own = own_terms(grid, discrete)
    observed = own_terms(values, discrete)
    if method == "screening":
        neighbours, point = screen(observed - own.mean(axis=1, keepdims=True), z, node, threshold)
    else:
        likelihood = NodeLikelihood(own_terms(choices, discrete), observed, z)
        neighbours, point = likelihood.select(node, correlation, threshold)
    return Node(grid, point[: len(own)] @ own, neighbours, point[len(own) :])


def fit_graph(
    x: ArrayLike,
    *,
    missing: Literal["refuse", "mean"] = "refuse",
    ranks: bool | None = None,
    method: Literal["likelihood", "screening"] = "likelihood",
) -> GraphFit:
    """Find which columns of a sample depend on each other, given all the others.

    The model has a term x_i x_j for each edge, so write an unordered category as 0/1 columns. An
    edge is kept if it passes an extended BIC for either of its ends.

    Args:
        x: The (n, dim) sample. Its columns lend their names, if they have any.
        missing: With "mean", a NaN is skipped as an outcome and counts as the mean as a neighbour,
            which can add false edges.
        ranks: Whether continuous columns are replaced by the normal scores of their ranks. By
            default those with a heavy tail are, as in skewed data.
        method: "screening" is the thesis's loss for each node (Remark 2.3). It needs more rows,
            and far more for continuous columns.

    Returns:
        The fit, whose `table` lists the edges.
    """
    check_choice(missing, "missing", ["refuse", "mean"])
    check_choice(method, "method", ["likelihood", "screening"])
    x = as_pandas(x)
    columns = getattr(x, "columns", None)
    x = as_matrix(x, "x", allow_nan=missing == "mean")
    (n, p) = x.shape
    known = ~np.isnan(x)
    names = [f"x{i}" for i in range(p)] if columns is None else list(map(str, columns))
    if n < MIN_ROWS or not 2 <= p <= MAX_VARIABLES:
        raise InputError(
            f"a graph needs {MIN_ROWS} rows and 2 to {MAX_VARIABLES:,} columns; x is {n} by {p}"
        )
    scales = [Scale.of(column, ranks) for column in x.T]
    z = np.array(list(map(Scale.standardised, scales, x.T)))

    correlation = z @ z.T / n
    threshold = np.log(n) + _EXTENDED_BIC * np.log(p)
    nodes = [_node(z, i, known[:, i], correlation, threshold, method) for i in range(p)]
    directed = np.zeros((p, p))
    for row, node in zip(directed, nodes, strict=True):
        row[node.neighbours] = node.weights
    ends = 1 * (directed != 0) + (directed.T != 0)
    units = [scale.unit for scale in scales]
    weights = (directed + directed.T) / ends.clip(min=1) / np.outer(units, units)

    notes = []
    if not known.all():
        notes.append(f"{(~known).sum():,} missing values count as their column's mean.")
    ranked = [n for n, scale in zip(names, scales, strict=True) if scale.levels is not None]
    if ranked:
        notes.append(f"The normal scores of their ranks stand for {listing(ranked)}.")
    wild = [
        len(node.grid) > MAX_LEVELS and np.abs(row).max() > _WILD
        for row, node in zip(z, nodes, strict=True)
    ]
    if any(wild):
        raise InputError(
            f"{listing(np.array(names)[wild])}: a value is over {_WILD} standard deviations out, "
            "and would decide the edges alone; correct it, or leave `ranks` unset"
        )
    idle = [name for name, node in zip(names, nodes, strict=True) if len(node.grid) == 1]
    if idle:
        notes.append(f"Constant, or seen in fewer than {MIN_ROWS} rows: {listing(idle)}.")
    return GraphFit(weights, names, tuple(notes), nodes, scales, columns)
