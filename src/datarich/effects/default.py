"""Which estimator the default is, for each design."""

from collections.abc import Container

from datarich.core.choices import explained, filled
from datarich.effects.design import misfit
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.endings import usable_rows, with_later_cells
from datarich.effects.staggered.imputation import has_one_control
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
    if problem.panel.groups is not None:
        return explained(spec, "groups have their own period effects", estimator="pooled")
    if ("pooled" in able) != ("by-period" in able):
        name = "pooled" if "pooled" in able else "by-period"
        reason = "there are lags" if spec.lags else "only it has the stated fields"
        return explained(spec, reason, estimator=name)
    return by_period_or_pooled(problem.models, spec)


def _staggered(problem: Problem, spec: FactorAdjustment, able: Container[str]) -> FactorAdjustment:
    if misfit(problem.panel, "staggered"):
        return explained(spec, "adoption was asked for", estimator="cohorts")
    if "imputation" not in able and not spec.later_cells:
        spec = filled(spec, "the stated fields need cohorts, which take none", later_cells=False)
    spec = with_later_cells(problem, spec)
    rows = usable_rows(problem.rows, bool(spec.later_cells))
    against_cohorts = {
        "cells after a treatment serve as controls": spec.later_cells,
        "units share too few periods to show factors": rows.sparse,
        "groups have their own period effects": rows.groups is not None,
        "there is one control": has_one_control(rows),
    }
    for reason, holds in against_cohorts.items():
        if holds:
            return explained(spec, reason, estimator="imputation")
    return explained(spec, "units adopt the treatment at most once", estimator="cohorts")
