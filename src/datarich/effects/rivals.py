"""The overall effect by simpler methods, which show what the adjustment did."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.linear import independent_columns
from datarich.core.sandwich import cluster_sums, standard_errors
from datarich.data.adoption import Adoption
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS
from datarich.data.observations import Observations
from datarich.effects.doses.estimator import Doses
from datarich.effects.estimates import MIN_CLUSTERS, Request, Rows, count_clusters
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.imputation import TwoWayImputation
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.panel_models.generalised import MAX_SERIAL
from datarich.panel_models.two_way import TwoWay

NAMES = ("plain difference", "two-way fixed effects", "imputation")
FOR_DOSES = ("plain slope", "two-way fixed effects", "first differences")
_DIFFERENCES = FactorAdjustment(0, 0, serial_correlation=MAX_SERIAL)


def _slope(rows: Observations, within: Array, clusters: Array | None) -> Rows:
    """Of the last column on the one before, beside the others, by weighted least squares.

    Errors are clustered, with the usual factor G / (G - 1).
    """
    weights = rows.weighted(rows.complete)
    x = within[:, :-1]
    sizes = np.vstack([rows.covariates[: x.shape[1] - 1], rows.treatments]).std(axis=1)
    x = ratio(x, sizes, empty=0)
    free = independent_columns(x.T * weights @ x, 1e-10 * weights.sum())
    if not free[-1]:
        return Rows.refused(1, "the treatment does not vary beside the other terms")
    x = x[:, free]
    solver = np.linalg.solve(x.T * weights @ x, x.T * weights)
    slopes = solver @ within[:, -1]
    scores = rows.by_unit(solver[-1] * (within[:, -1] - x @ slopes))[:, None]
    count = count_clusters(rows.by_unit(weights)[:, None] > 0, clusters).item()
    se = standard_errors(cluster_sums(scores, clusters)) * np.sqrt(count / max(count - 1, 1))
    estimates = Estimates(slopes[-1:] / sizes[-1], se / sizes[-1], np.array([max(count - 1, 1)]))
    treated = count_clusters(rows.by_unit(rows.treated)[:, None] > 0, clusters)
    return Rows(estimates, np.array([""], object)).without_errors(treated < MIN_CLUSTERS)


def rivals(rows: Observations, positions: Array, staggered: bool, clusters: Array | None) -> Rows:
    """A row for each of the `NAMES` or, for a dose that is not adopted once, of `FOR_DOSES`."""
    adoption = Adoption(rows, positions) if staggered else None
    weighted = rows.only(rows.complete)
    values = np.vstack([weighted.covariates, weighted.treatments, weighted.outcomes]).T
    pair = values[:, -2:]
    centred = pair - np.average(pair, axis=0, weights=weighted.weights)
    plain = _slope(weighted, centred, clusters)
    if rows.shape[1] > MAX_SPARSE_MEASUREMENTS or not np.ptp(weighted.treatments):
        reason = (
            "there are too many measurements" if np.ptp(weighted.treatments) else "one arm is empty"
        )
        return plain.followed_by(Rows.refused(2, reason))
    within = TwoWay(weighted, weighted.weights).residuals(values)
    request = Request("overall", "att", clusters=clusters)
    if staggered or rows.on_off:
        third = TwoWayImputation(rows, positions, adoption).rows(request)
    else:
        third = Doses(LaggedPanel(rows, positions, ordered=True), _DIFFERENCES).rows(request)
    return plain.followed_by(_slope(weighted, within, clusters)).followed_by(
        replace(third, counts={})
    )
