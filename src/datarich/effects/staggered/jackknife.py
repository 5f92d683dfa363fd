"""The adopters' part of a jackknife that leaves out one unit, or one cluster, at a time."""

import numpy as np

from datarich.core.arrays import Array, ratio

# Of the squares left by a common effect. With more left, a common share has not clearly won.
_CLEARLY_BETTER = 0.5


def _from_others(
    effects: Array, weights: Array, groups: Array, clusters: Array, levels: Array
) -> Array:
    """(e - l times the share of its group) / (1 - h) * sqrt((G - 1) / G), or NaN if G = 1.

    The share is the group's total effect over its total of the `levels` l. G counts its clusters,
    and h is the part of its weight that the cell's cluster has.
    """
    totals = np.bincount(groups, weights)[groups]
    shares = ratio(np.bincount(groups, weights * effects), np.bincount(groups, weights * levels))
    pairs, member = np.unique(groups * (clusters.max() + 1) + clusters, return_inverse=True)
    count = np.bincount(pairs // (clusters.max() + 1))[groups]
    others = 1 - np.bincount(member, weights)[member] / totals
    left = effects - levels * shares[groups]
    return ratio(left, others * (count > 1)) * np.sqrt((count - 1) / count)


def _follow_levels(effects: Array, weights: Array, clusters: Array, levels: Array) -> bool:
    """Whether the other clusters' share predicts each one's effect much better than their mean."""
    totals = np.bincount(clusters, weights * effects)
    squares = []
    for sizes in (np.bincount(clusters, weights * each) for each in (levels, 1)):
        predicted = sizes * ratio(totals.sum() - totals, sizes.sum() - sizes)
        squares.append(np.sum((totals - predicted) ** 2))
    return bool(squares[0] < _CLEARLY_BETTER * squares[1])


def deviations(
    effects: Array, weights: Array, events: Array, clusters: Array, untreated: Array
) -> Array:
    """Each treated cell's effect less that of the other clusters at its event time.

    Where there are none, the mean is that of all event times. The arguments have a value for each
    cell, and the weights are positive.

    A large unit's larger effect is no noise. So if effects are clearly nearer to a common share of
    the imputed `untreated` outcomes than to a common size, they are measured from that share.
    """
    if not len(effects):
        return np.zeros(0)
    levels = untreated.clip(min=0)
    if not _follow_levels(effects, weights, clusters, levels):
        levels = np.ones(len(effects))
    at_event_time = _from_others(effects, weights, events, clusters, levels)
    overall = _from_others(effects, weights, np.zeros_like(events), clusters, levels)
    return np.nan_to_num(np.where(np.isnan(at_event_time), overall, at_event_time))
