"""Which estimator the default is, for each design."""

from collections.abc import Container

import numpy as np

from datarich.core.choices import explained, filled
from datarich.effects.design import misfit
from datarich.effects.doses.adopted import DoseResponse
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.comparison import MIN_GROUP
from datarich.effects.staggered.endings import usable_rows, with_later_cells
from datarich.effects.staggered.sampling import most_controls, with_source_of_error
from datarich.effects.switching.choose import by_period_or_pooled


def with_estimator(
    problem: Problem, stated: FactorAdjustment, able: Container[str]
) -> FactorAdjustment:
    """The estimators that are `able` honour all of the stated fields."""
    if problem.design == "doses":
        return explained(
            stated, "the treatment is a number that changes", estimator="distributed-lag"
        )
    if problem.design == "switching":
        return _switching(problem, stated, able)
    return _staggered(problem, stated, able)


def _switching(problem: Problem, spec: FactorAdjustment, able: Container[str]) -> FactorAdjustment:
    if spec.link == "log":
        return explained(spec, "it has the log link", estimator="pooled")
    if problem.panel.groups is not None:
        return explained(spec, "groups have their own period effects", estimator="pooled")
    if len(problem.panel.arm_names) > 1 and "pooled" in able:
        return explained(spec, "the arms share one regression", estimator="pooled")
    if ("pooled" in able) != ("by-period" in able):
        name = "pooled" if "pooled" in able else "by-period"
        reason = "there are lags" if spec.lags else "only it has the stated fields"
        return explained(spec, reason, estimator=name)
    return by_period_or_pooled(problem.models, spec)


def _staggered(problem: Problem, spec: FactorAdjustment, able: Container[str]) -> FactorAdjustment:
    if misfit(problem.panel, problem.rows, "staggered"):
        return explained(spec, "adoption was asked for", estimator="cohorts")
    rows = problem.rows
    dosed = np.count_nonzero(rows.by_unit(rows.treated) * rows.by_unit(rows.treatments == 0))
    if (
        not rows.on_off
        and dosed >= MIN_GROUP
        and "dose-response" in able
        and not DoseResponse.obstacle(problem, spec)
    ):
        return explained(spec, "units adopt doses of different sizes", estimator="dose-response")
    if "imputation" not in able and not spec.later_cells:
        spec = filled(spec, "the stated fields need cohorts, which take none", later_cells=False)
    spec = with_later_cells(problem, spec)
    if "imputation" in able:
        spec = with_source_of_error(problem, spec)
    rows = usable_rows(problem.rows, bool(spec.later_cells))
    against_cohorts = {
        "cells after a treatment serve as controls": spec.later_cells,
        "units share too few periods to show factors": rows.sparse,
        "groups have their own period effects": rows.groups is not None,
        "there is one control": most_controls(rows) == 1,
        "the errors are those of the cells' rows": spec.errors_from_rows,
    }
    for reason, holds in against_cohorts.items():
        if holds:
            return explained(spec, reason, estimator="imputation")
    return explained(spec, "units adopt the treatment at most once", estimator="cohorts")
