"""The named parts of an effect's variance, and what a paper should say of each."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import score_totals
from datarich.core.sandwich import cluster_sums

ADOPTERS = "units that adopt"
CONTROLS = "units that never adopt"
PLACEBOS = "adopters' noise, from placebos"
STAND_INS = "controls in the adopters' places"
ROWS = "rows within each cell"
SAMPLING = "variation between units"
FACTORS = "error in the factors' mean"
NONLINEARITY = "distance from the outcome model's own estimate"


def by_adoption(scores: Array, adopts: Array, clusters: Array | None) -> dict[str, Array]:
    """The scores' variance, from the clusters in which some unit `adopts` and from the others."""
    squares = score_totals(scores, clusters)[0] ** 2
    adopting = cluster_sums(1.0 * adopts, clusters) > 0
    return {ADOPTERS: squares[adopting].sum(axis=0), CONTROLS: squares[~adopting].sum(axis=0)}


def with_sampling(se: Array, others: dict[str, float]) -> dict[str, Array]:
    """The `others`, after the part that the clusters' scores make up."""
    parts = {name: np.full(len(se), part) for name, part in others.items()}
    return {SAMPLING: se**2 - sum(others.values())} | parts
