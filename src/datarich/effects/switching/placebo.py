"""The "effect" of the next period's treatment, which cannot cause this period's outcome."""

from dataclasses import replace

import numpy as np

from datarich.core.errors import InputError
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.estimates import Request, Rows
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.adjustment import Adjuster, too_small
from datarich.effects.switching.lagged_panel import LaggedPanel, effect_varies, lags_of
from datarich.effects.switching.overlap import Overlap
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.interactive import Regression


def among_untreated(cells: Cells, spec: FactorAdjustment, request: Request) -> Rows:
    """The estimator by period, on the untreated cells, each given its unit's next treatment."""
    treated, control = (
        cells.control & np.pad(arm[:, 1:], ((0, 0), (0, 1)))
        for arm in (cells.treated, cells.control)
    )
    later = replace(cells, treated=treated, control=control)
    reason = too_small(later.outcomes.shape, later.observed.sum(axis=1))
    if reason:
        return Rows.refused(1, reason)
    columns = Adjuster(
        later, spec.rank, spec.assignment_rank, correct_noise=bool(spec.correct_noise)
    )
    return ColumnRows(later, columns, columns).rows(request)


def next_treatment(
    history: LaggedPanel, fit: Regression, rank: int | None, request: Request
) -> Rows:
    """Its slope, beside the terms of a pooled regression."""
    try:
        fit = history.fit(lags_of(fit), rank, leads=1, varying=effect_varies(fit))
    except InputError as error:
        return Rows.refused(1, str(error))
    lead = fit.regressors.terms.lag < 0
    if not fit.free[lead].all():
        return Rows.refused(1, "too few cells have a next treatment that varies by itself")
    overlap = Overlap(fit)
    estimates = overlap.estimates(fit.slopes[OUTCOME, lead], fit.influence[:, lead], request)
    return overlap.without_thin_errors(Rows(estimates, np.array([""], object)), request)
