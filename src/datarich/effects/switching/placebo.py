"""The "effect" of the next period's treatment, which cannot cause this period's outcome."""

from dataclasses import replace

import numpy as np

from datarich.core.errors import InputError
from datarich.effects.averages import ColumnRows
from datarich.effects.cells import Cells
from datarich.effects.estimates import Request, Rows
from datarich.effects.switching.adjustment import adjuster
from datarich.effects.switching.history import History
from datarich.effects.switching.overlap import Overlap
from datarich.panel_models.autoregression import OUTCOME


def among_untreated(cells: Cells, rank: int | None, request: Request) -> Rows:
    """The estimator by period, on the untreated cells, each given its unit's next treatment."""
    treated, control = (
        cells.control & np.pad(arm[:, 1:], ((0, 0), (0, 1)))
        for arm in (cells.treated, cells.control)
    )
    later = replace(cells, treated=treated, control=control)
    columns = adjuster(later, rank)
    return ColumnRows(later, columns, columns).rows(request)


def next_treatment(history: History, lags: int, rank: int | None, request: Request) -> Rows:
    """Its slope in the pooled regression."""
    try:
        fit = history.fit(lags, rank, lead=True)
    except InputError as error:
        return Rows.refused(1, str(error))
    if not fit.free[-1]:
        return Rows.refused(1, "too few cells have a next treatment that varies by itself")
    overlap = Overlap(fit)
    estimates = overlap.estimates(fit.slopes[OUTCOME, -1:], fit.influence[:, -1:], request)
    return overlap.without_thin_errors(Rows(estimates, np.array([""], object)), request)
