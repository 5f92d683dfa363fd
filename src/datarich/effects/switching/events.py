"""Outcomes around the times at which treatment switches on and off.

One regression has unit effects, period effects, factors, and an indicator for each of

    the e-th period of a spell of treatment,      the k-th untreated period before one,
    the e-th untreated period after a spell,      the k-th treated period before its end.

Those before a switch should be zero. With an indicator of its own, a cell does not inform the
untreated outcome that it is measured from.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.data.observations import Observations
from datarich.effects.estimates import MIN_CLUSTERS, Request, Rows, count_clusters, error_shares
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.effects.switching.overlap import Overlap
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.interactive import Regressors, fit_interactive

_MOST_PERIODS = 5  # after a switch, which get a row each
_MOST_LEADS = 3  # by default
_LEAST_SHARE = 0.25  # of an arm's cells, which must be far enough from a switch to measure from


def _since_switch(rows: Observations, positions: Array, step: int, most: int) -> Array:
    """The periods back, or with a `step` of -1 ahead, to each row's nearest other treatment.

    It is zero if none is seen in an unbroken run of `most`.
    """
    distance = np.zeros(len(rows), int)
    running = ~np.isnan(rows.treatments)
    for lag in range(1, most + 1):
        other = rows.earlier(positions, step * lag)
        treatments = np.where(other >= 0, rows.treatments[other], np.nan)
        distance[running & (treatments == 1 - rows.treatments)] = lag
        running &= treatments == rows.treatments
    return distance


def _affordable(distance: Array, rows: Observations, most: int) -> int:
    """The most periods that leave enough cells of each arm further from a switch."""
    for count in range(most, 1, -1):
        far = (distance == 0) | (distance > count)
        if min(far[rows.treatments == arm].mean() for arm in (0, 1)) >= _LEAST_SHARE:
            return count
    return 1


def switches(
    history: LaggedPanel, leads: int | None, rank: int | None, clusters: Array | None
) -> tuple[Rows, int]:
    """A row for each event time from -leads on: first around switching on, and then off."""
    rows = history.rows
    length = int(rows.typical_periods)
    most = int(np.clip(length // 4, 1, _MOST_PERIODS))
    since = _since_switch(rows, history.positions, 1, most)
    until = _since_switch(rows, history.positions, -1, leads or _MOST_LEADS)
    leads = leads or _affordable(until, rows, min(most, _MOST_LEADS))
    after = _affordable(since, rows, most)
    marks = []
    for arm in (1, 0):
        marks += [(rows.treatments == 1 - arm) & (until == k) for k in range(leads, 0, -1)]
        marks += [(rows.treatments == arm) & (since == e) for e in range(1, after + 1)]
    usable = rows.complete
    indicators = np.array(marks)[:, usable]
    rows = rows.only(usable)
    values = np.vstack(
        [rows.treatments, indicators, rows.covariates, history.arm_terms[:, usable]]
    ).T
    fit = fit_interactive(rows, history.positions, Regressors.present(values), rank)

    contrasts = np.eye(values.shape[1])[1 : 1 + len(marks)]
    contrasts[leads : leads + after, 0] = 1
    influence = fit.influence @ contrasts.T
    request = Request("overall", "att", clusters=clusters)
    estimates = Overlap(fit).estimates(contrasts @ fit.slopes[OUTCOME], influence, request)
    members = np.column_stack([rows.by_unit(mark) > 0 for mark in indicators])
    refusals = np.select(
        [count_clusters(members, clusters) < MIN_CLUSTERS, contrasts @ ~fit.free > 0],
        ["too few units are seen at this time", "other times and the effects already cover it"],
        "",
    )
    shares = error_shares(influence, clusters, np.zeros((len(marks),) * 2), estimates.se)
    counts = {"cells": indicators.sum(axis=1)}
    return Rows(estimates, refusals.astype(object), counts, shares=shares), leads
