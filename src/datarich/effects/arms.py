"""Each of several named treatments against the control.

Section 4.2 says that the thesis's results extend to them. Each arm then has its own propensity and
its own doubly robust mean (eq. 4.11), and an effect is the difference of two such means.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import Cells
from datarich.effects.estimates import NO_WEIGHT, Request, Rows
from datarich.effects.thesis.doubly_robust import DoublyRobust, Nuisances
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.interactive import Regressors, fit_interactive
from datarich.panel_models.regression import shares


def one_arm(panel: Panel, arm: int) -> Panel:
    """The panel of that arm and the control. Cells in other arms are missing."""
    rows = panel.observations()
    assert rows.arms is not None
    return panel.with_observations(rows.only(~rows.treated | (rows.arms == arm)))


def fixed_effects(rows: Observations, positions: Array, count: int) -> Array:
    """The slopes on the arms' indicators, from one regression with unit and period effects."""
    rows = rows.only(rows.complete)
    indicators = rows.arms == np.arange(1, count + 1)[:, None]
    regressors = Regressors.present(np.vstack([indicators, rows.covariates]).T)
    fit = fit_interactive(rows, positions, regressors, 0)
    return np.where(fit.free, fit.slopes[OUTCOME], np.nan)[:count]


def doubly_robust(
    panel: Panel, nuisances_of: Callable[[Cells], Nuisances], request: Request
) -> Rows:
    """The ATE of each arm, over all of the cells wanted."""
    assert panel.arms is not None
    count = len(panel.arm_names)
    if request.estimand == "att":
        return Rows.refused(count, "the thesis's estimator gives the ate of each arm")
    means = []
    scores = []
    notes = []
    for arm in range(count + 1):
        cells = Cells.of(panel.outcomes, np.where(np.isnan(panel.arms), np.nan, panel.arms == arm))
        wanted = cells.target("ate", request.units).sum(axis=0)
        weights = shares(
            1.0 * (wanted if request.measurements is None else wanted * request.measurements)
        )
        columns = DoublyRobust(cells, nuisances_of(cells)).effects("ate", request.units)
        means.append(weights @ columns.means[1])
        scores.append((columns.scores * cells.treated) @ weights)
        notes.append(
            next(filter(None, columns.notes[weights > 0]), "") if weights.any() else NO_WEIGHT
        )
    effects = np.array(means[1:]) - means[0]
    differences = (np.array(scores[1:]) - scores[0]).T
    estimates = Estimates.from_scores(effects, differences, clusters=request.clusters)
    return Rows(estimates, np.array([note or notes[0] for note in notes[1:]], object))


def stacked(tables: list[Rows], slopes: Array) -> Rows:
    """One row for each arm, with its slope under fixed effects."""
    rows = tables[0]
    for table in tables[1:]:
        rows = rows.followed_by(table)
    return replace(rows, details={"fixed_effects": slopes})
