"""Whether errors come from the rows within cells, as they must where the controls are few."""

import numpy as np
from scipy.special import chdtrc

from datarich.core.choices import filled
from datarich.core.sandwich import MIN_CLUSTERS
from datarich.data.observations import Observations
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.panel_models.two_way import TwoWay

_FALSE_ALARMS = 0.05


def most_controls(rows: Observations) -> int:
    """In any period that has a treated cell."""
    controls = rows.by_time(rows.complete & (rows.treatments == 0))
    return int(controls[rows.time[rows.treated]].max(initial=0))


def dispersion(rows: Observations) -> tuple[float, float]:
    """The untreated cells' squared residuals over what their rows explain, and its degrees of
    freedom. Those are infinite, and the ratio is 1, unless it is clearly more.
    """
    assert rows.variances is not None
    rows = rows.only(rows.complete & (rows.treatments == 0) & (rows.variances > 0))
    assert rows.variances is not None
    df = len(rows) - len(set(rows.unit)) - len(set(rows.by_group().time)) + 1
    df -= sum(groups.max() for groups in rows.crossed) * (len(set(rows.time)) - 1)
    if df < 1:
        return 1.0, np.inf
    residuals = TwoWay(rows, 1 / rows.variances).residuals(rows.outcomes[:, None])[:, 0]
    squares = float(np.sum(residuals**2 / rows.variances))
    return (squares / df, df) if chdtrc(df, squares) < _FALSE_ALARMS else (1.0, np.inf)


def with_source_of_error(problem: Problem, spec: FactorAdjustment) -> FactorAdjustment:
    rows = problem.rows
    sampling = problem.panel.sampling
    if sampling is not None and sampling.spans_units:
        return filled(spec, "the sampling units are shared between units", errors_from_rows=True)
    if rows.variances is None or most_controls(rows) >= MIN_CLUSTERS:
        return spec
    if most_controls(rows) == 1:
        return filled(spec, "there is one control", errors_from_rows=True)
    excess, df = dispersion(rows)
    reason = f"the untreated cells vary {excess:.1f} times as much as their rows explain"
    return filled(spec, reason, errors_from_rows=bool(np.isinf(df)))
