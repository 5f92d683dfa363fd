"""The adopters' part of the jackknife, which both staggered estimators share."""

import numpy as np

from datarich.core.arrays import Array, ratio


def _from_others(effects: Array, weights: Array, groups: Array, clusters: Array) -> Array:
    """(e - the mean of its group) / (1 - h) * sqrt((G - 1) / G), or NaN in a group with G = 1.

    G counts the group's clusters, and h is the share of its weight that the cell's cluster has.
    """
    totals = np.bincount(groups, weights)[groups]
    means = np.bincount(groups, weights * effects)[groups] / totals
    pairs, member = np.unique(groups * (clusters.max() + 1) + clusters, return_inverse=True)
    count = np.bincount(pairs // (clusters.max() + 1))[groups]
    others = 1 - np.bincount(member, weights)[member] / totals
    return ratio(effects - means, others * (count > 1)) * np.sqrt((count - 1) / count)


def deviations(effects: Array, weights: Array, events: Array, clusters: Array) -> Array:
    """Each treated cell's effect less that of the other clusters at its event time.

    Where there are none, the mean is that of all event times. The arguments have a value for each
    cell, and the weights are positive.
    """
    if not len(effects):
        return np.zeros(0)
    at_event_time = _from_others(effects, weights, events, clusters)
    overall = _from_others(effects, weights, np.zeros_like(events), clusters)
    return np.nan_to_num(np.where(np.isnan(at_event_time), overall, at_event_time))
