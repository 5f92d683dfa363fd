"""The effect summed over the treated cells up to each period, where units adopt together."""

import numpy as np
import pandas as pd

from datarich.core.errors import EstimationError
from datarich.core.inference import Estimates
from datarich.effects.estimates import Request
from datarich.effects.estimator import Estimator
from datarich.effects.scales import treated_sums


def running_total(estimator: Estimator, total: pd.Series, level: float) -> pd.DataFrame:
    """The last row is the overall `total`, whose degrees of freedom all rows take."""
    adoption = estimator.adoption
    problem = estimator.problem
    if adoption is None or len(adoption.cohorts) != 1:
        raise EstimationError("a running total is for units that adopt together")
    if np.isnan(total["estimate"]):
        raise EstimationError(f"there is no total: {total['note']}")
    last = int(adoption.event_times[-1])
    request = Request("event_time", "att", clusters=problem.clusters, last_event=last)
    rows = estimator.rows(request)
    doses = treated_sums(problem.rows, estimator, request)[1] * problem.step
    se = np.full(len(doses), np.nan)
    if rows.shares is not None:
        se = np.linalg.norm(np.cumsum(np.nan_to_num(rows.shares) * doses, axis=1), axis=0)
    seen = np.flatnonzero(doses)
    estimates = np.cumsum(rows.known * doses)[seen]
    se = np.where(np.cumsum(~rows.usable[seen]) > 0, np.nan, se[seen])
    estimates[-1], se[-1] = total[["estimate", "se"]]
    columns = Estimates(estimates, se, np.full(len(se), total["df"])).interval(level)
    times = np.searchsorted(problem.positions, problem.positions[adoption.cohorts[0]] + seen)
    notes = np.where(np.isnan(se), "some of these periods have no standard error", "")
    table = pd.DataFrame(columns, problem.panel.measurements[times])
    return table.assign(in_period=(rows.known * doses)[seen], note=notes)
