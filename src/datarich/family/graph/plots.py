"""A fitted graph, as a matrix of weights or as a network."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.sparse.csgraph import shortest_path

from datarich.core.arrays import Array, ratio
from datarich.core.errors import listing
from datarich.core.words import counted
from datarich.plotting import style
from datarich.plotting.estimates import label_ticks

_MOST_NODES = 80  # whose names fit on a page
_LONGEST = 24  # letters of a name
_STEPS = 200


def weight_matrix(weights: Array, variables: list[str]) -> Figure:
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, 5.2, 6.2)
        largest = max(np.abs(weights).max(), 1e-9)
        image = axes.imshow(
            weights, cmap="RdBu", vmin=-largest, vmax=largest, interpolation="nearest"
        )
        label_ticks(axes, pd.Index(variables, name=""))
        axes.set_yticks(axes.get_xticks(), [label.get_text() for label in axes.get_xticklabels()])
        figure.colorbar(image, label="Weight, for standardised variables", shrink=0.7)
    return figure


def _layout(joined: Array) -> Array:
    """(nodes, 2) places whose distances are near those along the edges.

    It is stress majorization (Gansner, Koren and North, 2004), from classical scaling. Separate
    parts of the graph are set just further apart than any two nodes of one part.
    """
    distances = shortest_path(joined, unweighted=True)
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() + 1
    count = len(distances)
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    angles = 2 * np.pi * np.arange(count) / count  # Nodes with the same neighbours must part.
    places = vectors[:, -2:] * np.sqrt(values[-2:].clip(min=0))
    places += np.column_stack([np.cos(angles), np.sin(angles)]) / 10
    weights = ratio(1, distances**2, empty=0)
    solver = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(_STEPS):
        pulls = ratio(weights * distances, np.linalg.norm(places[:, None] - places, axis=2), 0)
        places = solver @ (np.diag(pulls.sum(axis=1)) - pulls) @ places
    return places @ np.linalg.svd(places, full_matrices=False)[2].T


def network(weights: Array, variables: list[str]) -> Figure:
    """Of the variables with the strongest edges, if there are many."""
    weights = weights - np.diag(np.diag(weights))
    strength = np.abs(weights).max(axis=1)
    shown = np.sort(np.argsort(-strength, kind="stable")[:_MOST_NODES])
    shown = shown[strength[shown] > 0]
    alone = [name for name, size in zip(variables, strength, strict=True) if not size]
    notes = [f"With no edge: {listing(alone, 5)}"] * bool(alone)
    hidden = len(variables) - len(shown) - len(alone)
    notes += [f"Not shown: {counted(hidden, 'variable')} with weaker edges"] * bool(hidden)
    with style.styled():
        figure, ((axes,),) = style.grid(1, 1, np.clip(2 + len(shown) / 6, 2, 6.2), 6.2)
        axes.set_axis_off()
        figure.supxlabel(style.plain("\n".join(notes)), size="small", color=style.GREY)
        if not len(shown):
            return figure
        weights = weights[np.ix_(shown, shown)]
        places = _layout(weights != 0)
        ends = np.argwhere(np.triu(weights))
        sizes = weights[ends[:, 0], ends[:, 1]]
        look = {
            "linewidths": 0.5 + 3.5 * np.abs(sizes) / strength.max(),
            "colors": np.where(sizes > 0, style.BLUE, style.ORANGE),
        }
        axes.add_collection(LineCollection(list(places[ends]), **look))
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": style.GREY, "lw": 0.6}
        for number, place in zip(shown, places, strict=True):
            name = str(variables[number])
            name = style.plain(name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1]}…")
            axes.text(*place, name, ha="center", va="center", size="small", bbox=box)
        axes.margins(0.1)
        axes.autoscale_view()
        signs = {"Positive weight": style.BLUE, "Negative weight": style.ORANGE}
        keys = [Line2D([], [], color=colour, lw=2, label=name) for name, colour in signs.items()]
        figure.legend(handles=keys, loc="outside upper center", ncols=2)
    return figure
