"""Every decision that looks at the data, from a stated specification to a complete one."""

from dataclasses import replace
from typing import Any

import numpy as np

from datarich.core.choices import as_stated, explained, filled
from datarich.core.errors import InputError, listing, suggestion
from datarich.data.adoption import after_leaving, is_adopted_once, is_staggered
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.specification import DESIGNS, FIELDS, Design, FactorAdjustment
from datarich.effects.staggered.choose import choose_staggered
from datarich.effects.staggered.endings import later_cells_serve, usable_rows
from datarich.effects.switching.choose import choose_switching
from datarich.effects.switching.models import Models
from datarich.effects.switching.pooled import PAST_MODIFIERS, PROPENSITY
from datarich.panel_models.rank import largest_rank


def design_of(panel: Panel, rows: Observations, stated: FactorAdjustment) -> Design:
    """It follows from the pattern of treatment. Stated lags ask for spells to count as switches."""
    if stated.estimator is not None:
        return DESIGNS[stated.estimator]
    if not panel.ordered:
        return "switching"
    adopted = is_adopted_once(rows) if stated.lags is None else is_staggered(rows)
    return "staggered" if adopted else "switching"


def require_adoption(panel: Panel, rows: Observations) -> None:
    left = after_leaving(rows)
    if left.any() and not is_adopted_once(rows):
        leavers = listing(panel.units[np.unique(rows.unit[left])])
        raise InputError(
            f"adoption is not staggered: {leavers} left treatment, and too many of them had it "
            "from the start, again, or for only one period; use treatment_effects"
        )


def check_rank(rank: int | None, panel: Panel) -> None:
    limit = largest_rank(min(panel.shape))
    if rank is not None and rank > limit:
        raise InputError(f"rank {rank} is above {limit}, the most that this panel supports")


def choose(
    panel: Panel, models: Models, design: Design, stated: FactorAdjustment
) -> FactorAdjustment:
    """With every field that its estimator uses, and no other."""
    if stated.estimator is not None and DESIGNS[stated.estimator] != design:
        raise InputError(f'the estimator "{stated.estimator}" is not for {design} treatments')
    if models.rows.sparse and stated.estimator in ("cohorts", "by-period"):
        raise InputError(f'the panel is too sparse for the estimator "{stated.estimator}"')
    if design == "staggered":
        spec = _staggered(panel, models.rows, as_stated(stated))
    else:
        spec = _switching(panel, models, as_stated(stated))
    assert spec.estimator is not None
    unused = set(spec.values()) - {"estimator", *FIELDS[spec.estimator]}
    cleared: dict[str, Any] = dict.fromkeys(unused)
    return replace(spec, **cleared)


def _staggered(panel: Panel, rows: Observations, spec: FactorAdjustment) -> FactorAdjustment:
    require_adoption(panel, rows)
    if spec.estimator == "cohorts" and spec.later_cells:
        raise InputError('later_cells needs the estimator "imputation"')
    if spec.estimator == "cohorts":
        spec = filled(spec, "cohorts are compared with units not yet treated", later_cells=False)
    if spec.later_cells is None:
        serve, reason = later_cells_serve(rows, panel.positions)
        spec = explained(spec, reason, later_cells=serve)
    if spec.later_cells:
        spec = filled(spec, "cells after a treatment serve as controls", estimator="imputation")
    rows = usable_rows(rows, bool(spec.later_cells))
    if rows.sparse:
        spec = filled(spec, "units share too few periods to show factors", estimator="imputation")
    spec = filled(spec, "units adopt the treatment at most once", estimator="cohorts")
    return choose_staggered(rows, panel.positions, panel.clusters, spec)


def _switching(panel: Panel, models: Models, spec: FactorAdjustment) -> FactorAdjustment:
    if spec.anticipation:
        raise InputError(
            "anticipation is for staggered adoption, and this treatment is taken as switching"
        )
    known = [PROPENSITY, *PAST_MODIFIERS, *models.covariate_names]
    for name in spec.modifiers or ():
        if name not in known:
            raise InputError(f"the modifier {name!r} is unknown; {suggestion(name, known)}")
    for rank in (spec.rank, spec.assignment_rank, *(spec.ranks_by_unit or ())):
        check_rank(rank, panel)
    if spec.lags:
        panel.gaps()  # which is an error if the periods have no order
    return choose_switching(models, spec)
